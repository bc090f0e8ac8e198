// SPDX-License-Identifier: MIT
// Very many channels, one after another or all at once, through lowlatd.
#include "tests/faults/attached.hpp"
#include "tests/faults/programs.hpp"
#include "tools/ctl/daemon_client.hpp"

#include <algorithm>
#include <fstream>

namespace lowlat::test {
namespace {

using namespace std::chrono_literals;

Words small_channel(const std::string &engine, const std::string &wire) {
    Words words = {{"wire", wire}, {"engine", engine}, {"slots", "16"},
                   {"cpu", "1"},   {"idle", "0"},      {"slot_size", "64"}};
    if (wire != "loop")
        words.insert({{"device", guest_device()}, {"peer", "192.0.2.9"}, {"qpn", "2"}});
    return words;
}

// The sum of those fields, in a file of /proc that gives kB.
int64_t kib_in(const std::string &path, std::initializer_list<std::string_view> fields) {
    std::ifstream file(path);
    int64_t sum = 0;
    for (std::string word; file >> word;)
        if (int64_t kib = 0; std::ranges::count(fields, word) != 0 && file >> kib)
            sum += kib;
    return sum;
}

class Meter {
public:
    explicit Meter(pid_t daemon) : status_(fmt::format("/proc/{}/status", daemon)) {
        require(clock_getcpuclockid(daemon, &clock_) == 0, "there is no such process");
    }

    // With what it does a moment later, in answer to events.
    void print_cost(const char *what, const auto &job) const {
        const int64_t before = cpu_ns();
        job();
        std::this_thread::sleep_for(600ms);
        fmt::print("{} {}\n", what, cpu_ns() - before);
    }

    [[nodiscard]] int64_t memory_kib() const {
        return kib_in("/proc/meminfo", {"SUnreclaim:", "Shmem:", "VmallocUsed:"}) +
               kib_in(status_, {"RssAnon:"});
    }

private:
    [[nodiscard]] int64_t cpu_ns() const {
        timespec time{};
        check_call(clock_gettime(clock_, &time), "reading lowlatd's clock");
        return time.tv_sec * 1'000'000'000 + time.tv_nsec;
    }

    std::string status_;
    clockid_t clock_{};
};

} // namespace

// Half of the channels are removed under their client.
void cycles(const Arguments &arguments) {
    static const std::array<std::string, 4> wires = {"loop", "hsb", "rc", "ud"};
    DaemonClient daemon;
    const std::string name = "cycle";
    for (size_t cycle = 0; cycle < std::stoul(arguments.at(1)); cycle++) {
        daemon.call<ChannelInfo>("AddChannel", name,
                                 small_channel(arguments.at(0), wires.at(cycle % 4)), false);
        Attached channel = attach(name, LOWLAT_SLEEP);
        lowlat_buffer buffer{};
        require(lowlat_claim(channel.get(), nullptr, &buffer, 0) == 0 &&
                    lowlat_send(channel.get(), &buffer, 1) == 0,
                "{}", lowlat_error());
        if (cycle / 4 % 2 == 0)
            channel.reset();
        daemon.call<std::string>("RemoveChannel", name, false);

        lowlat_message message{};
        for (int received = 1; channel && received != -ENODEV;) {
            received = lowlat_receive(channel.get(), &message, 1, 0);
            require(received == 1 || received == -ENODEV, "the client was not told of the removal");
        }
    }
}

// Prints lowlatd's CPU time in ns for each job, and the host's memory for the channels in KiB.
void scale(const Arguments &arguments) {
    DaemonClient daemon;
    const Meter meter(std::stoi(arguments.at(2)));
    const auto for_each = [&](const auto &action) {
        for (size_t number = 0; number < std::stoul(arguments.at(1)); number++)
            action(fmt::format("scale{}", number));
    };

    const int64_t memory_before = meter.memory_kib();
    meter.print_cost("add", [&] {
        for_each([&](const std::string &name) {
            daemon.call<ChannelInfo>("AddChannel", name, small_channel(arguments.at(0), "hsb"),
                                     false);
        });
    });
    fmt::print("memory {}\n", meter.memory_kib() - memory_before);
    meter.print_cost("attach", [&] { for_each([](const std::string &name) { attach(name, 0); }); });
    meter.print_cost("stats", [&] {
        for (int turn = 0; turn < 5; turn++)
            daemon.call<std::vector<ChannelStats>>("GetStats", std::string());
    });
    meter.print_cost("remove", [&] {
        for_each([&](const std::string &name) {
            daemon.call<std::string>("RemoveChannel", name, false);
        });
    });
}

} // namespace lowlat::test
