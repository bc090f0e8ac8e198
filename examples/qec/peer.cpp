// SPDX-License-Identifier: MIT
// lowlat-qec-peer: plays the FPGA of some noisy logical qubits, and judges the corrections.
#include "common/util/command_line.hpp"
#include "common/util/units.hpp"
#include "experiment.hpp"
#include "tools/fpga/host.hpp"
#include "tools/fpga/link.hpp"

#include <charconv>
#include <cstring>

namespace qec {
namespace {

using namespace lowlat;
using Clock = std::chrono::steady_clock;
using std::chrono::nanoseconds;

struct Options {
    std::string channel;
    std::string device;
    std::string via;
    uint64_t qubits = 2;
    uint64_t shots = 10'000;
    uint64_t seed = 1;
    uint64_t budget_ns = 4'000;
    uint64_t timeout_ns = 1'000'000'000;
    double noise = 0.01;
    double most_errors = 0.03;
    bool sleep = false;
    bool json = false;
};

struct Tally {
    uint64_t asked = 0;
    uint64_t incomplete = 0;
    uint64_t mismatches = 0; // with the brute-force decoder
    uint64_t strays = 0;
    uint64_t logical_errors = 0;
    uint64_t uncorrected_errors = 0; // had there been no decoder
    uint64_t over_budget = 0;
    std::vector<uint64_t> round_trips_ns;

    [[nodiscard]] uint64_t unanswered() const { return asked - round_trips_ns.size(); }
    [[nodiscard]] double rate(uint64_t errors) const {
        return static_cast<double>(errors) / static_cast<double>(asked);
    }
};

class Experiment {
public:
    Experiment(fpga::Link &link, uint32_t pages, const Options &options)
        : link_(link), pages_(pages), options_(options), generator_(options.seed) {
        tally_.round_trips_ns.resize(options.shots * options.qubits); // so that it is in memory
        tally_.round_trips_ns.clear();
    }

    // It ends at the first shot that is not answered.
    Tally run(const std::atomic<bool> &stop) && {
        for (uint64_t shot = 0; shot < options_.shots && tally_.unanswered() == 0; shot++) {
            if (stop)
                throw Failure(Cause::failed, "stopped after {} shots", shot);
            run_shot(shot);
        }
        std::ranges::sort(tally_.round_trips_ns);
        return std::move(tally_);
    }

private:
    struct Qubit {
        uint64_t address = 0;
        Outcome outcome;
        Clock::time_point asked_at;
        bool awaited = false;
    };

    void run_shot(uint64_t shot) {
        for (uint64_t index = 0; Qubit & qubit : qubits_) {
            qubit = {shot | index++ << qubit_shift,
                     simulate(draw_faults(generator_, options_.noise)),
                     {},
                     false};
            tally_.uncorrected_errors += flips_logical_value(qubit.outcome.flips) ? 1U : 0U;
        }
        for (uint32_t round = 0; round < rounds; round++)
            for (Qubit &qubit : qubits_)
                send(qubit, round);
        tally_.asked += qubits_.size();
        await([&] { return tally_.unanswered() == 0; });
    }

    void send(Qubit &qubit, uint32_t round) {
        if (!await([&] { return !link_.next_frame().empty(); }))
            throw Failure(Cause::failed, "frames are not leaving; see: rdma link");
        const uint64_t frame = frame_of(qubit.address, round, qubit.outcome.history);
        std::memcpy(link_.next_frame().data(), &frame, sizeof(frame));
        qubit.awaited = round == rounds - 1;
        qubit.asked_at = Clock::now();
        link_.stage_frame(static_cast<uint32_t>(frames_ % pages_), frames_);
        link_.write_staged();
        frames_++;
    }

    bool await(const auto &is_done) {
        const auto deadline = Clock::now() + nanoseconds(options_.timeout_ns);
        while (!is_done()) {
            if (link_.poll(reader_))
                continue;
            if (Clock::now() > deadline)
                return false;
            if (options_.sleep)
                link_.sleep(std::chrono::milliseconds(10));
        }
        return true;
    }

    void judge(std::span<const std::byte> bytes) {
        const auto now = Clock::now();
        uint64_t reply = 0;
        std::memcpy(&reply, bytes.data(), std::min(bytes.size(), sizeof(reply)));
        const auto qubit = std::ranges::find(qubits_, reply & address_mask, &Qubit::address);
        if (bytes.size() != message_size || qubit == qubits_.end() ||
            !std::exchange(qubit->awaited, false)) {
            tally_.strays++;
            return;
        }

        const auto ns = static_cast<uint64_t>(nanoseconds(now - qubit->asked_at).count());
        tally_.round_trips_ns.push_back(ns);
        tally_.over_budget += ns > options_.budget_ns ? 1U : 0U;
        const auto correction = static_cast<uint32_t>(reply >> value_shift);
        if ((reply & ~address_mask) == incomplete)
            tally_.incomplete++;
        else if (reply !=
                 (qubit->address | uint64_t{expected_[qubit->outcome.history]} << value_shift))
            tally_.mismatches++;
        tally_.logical_errors += is_logical_error(qubit->outcome.flips ^ correction) ? 1U : 0U;
    }

    fpga::Link &link_;
    uint32_t pages_;
    const Options &options_;
    std::mt19937_64 generator_;
    std::vector<uint16_t> expected_ = decode_all_by_brute_force();
    fpga::Link::ReplyReader reader_ = std::bind_front(&Experiment::judge, this);
    std::vector<Qubit> qubits_{options_.qubits};
    uint64_t frames_ = 0;
    Tally tally_;
};

std::optional<double> parse_fraction(const std::string &text) {
    double value = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
    if (error != std::errc() || end != text.data() + text.size() || !(value >= 0 && value <= 1))
        return std::nullopt;
    return value;
}

template <uint64_t most> std::optional<uint64_t> parse_count(const std::string &text) {
    const uint64_t count = parse_number(text).value_or(0);
    return count >= 1 && count <= most ? std::optional(count) : std::nullopt;
}

std::optional<uint64_t> parse_time(const std::string &text) {
    const uint64_t ns = parse_duration_ns(text).value_or(0);
    return ns >= 1 && ns <= 3'600'000'000'000 ? std::optional(ns) : std::nullopt;
}

std::optional<Options> parse_options(int argc, char **argv) {
    Options options;
    CLI::App app("Sends the syndromes of noisy logical qubits to an hsb channel, and checks "
                 "the corrections that come back.",
                 "lowlat-qec-peer");
    const auto add = [&](const std::string &flag, auto &value, auto parse, const char *valid,
                         const std::string &shown, const char *help) {
        const auto set = [=, &value](const std::string &text) {
            const auto parsed = parse(text);
            if (!parsed)
                throw Failure(Cause::invalid, "{}: {} is not valid; use {}", flag, quote(text),
                              valid);
            value = *parsed;
        };
        app.add_option_function<std::string>(flag, set, help)->type_name("")->default_str(shown);
    };
    app.add_option("CHANNEL", options.channel, "The channel")->required()->type_name("");
    app.add_option("--device", options.device, "RDMA device to send from (default: the channel's)");
    app.add_option("--via", options.via, "Run lowlatctl through this, such as 'ssh root@host'");
    add("--qubits", options.qubits, parse_count<most_logical_qubits>, "1 to 8",
        fmt::to_string(options.qubits), "How many logical qubits");
    add("--shots", options.shots, parse_count<10'000'000>, "1 to 10000000",
        fmt::to_string(options.shots), "How many shots of each qubit");
    add("--noise", options.noise, parse_fraction, "0 to 1", fmt::to_string(options.noise),
        "The chance of each flip and each misreading");
    add("--seed", options.seed, parse_number, "a whole number", fmt::to_string(options.seed),
        "Chooses the faults");
    add("--max-error-rate", options.most_errors, parse_fraction, "0 to 1",
        fmt::to_string(options.most_errors), "Fail above this logical error rate");
    add("--budget", options.budget_ns, parse_time, "1ns to 3600s",
        write_duration(options.budget_ns), "Fail if a round trip takes longer");
    add("--timeout", options.timeout_ns, parse_time, "1ns to 3600s",
        write_duration(options.timeout_ns), "How long to await a reply");
    app.add_flag("--sleep", options.sleep, "Sleep between events, to spare a CPU");
    app.add_flag("--json", options.json, "Print JSON");
    return parse_command_line(app, argc, argv) ? std::optional(options) : std::nullopt;
}

void print_json(const Tally &tally) {
    const auto &times = tally.round_trips_ns;
    const auto time_at = [&](size_t index) {
        return times.empty() ? "null" : fmt::to_string(times[index]);
    };
    fmt::print("{{\n");
    for (const auto &[name, value] : {std::pair{"asked", tally.asked},
                                      {"unanswered", tally.unanswered()},
                                      {"incomplete", tally.incomplete},
                                      {"mismatches", tally.mismatches},
                                      {"strays", tally.strays},
                                      {"logical_errors", tally.logical_errors},
                                      {"uncorrected_errors", tally.uncorrected_errors},
                                      {"over_budget", tally.over_budget}})
        fmt::print("  \"{}\": {},\n", name, value);
    fmt::print("  \"p50_ns\": {},\n  \"max_ns\": {}\n}}\n", time_at(times.size() / 2),
               time_at(times.size() - 1));
}

void print_text(const Tally &tally, const Options &options) {
    const auto &times = tally.round_trips_ns;
    fmt::print("{} corrections asked for: {} unanswered, {} incomplete, {} unlike the brute-force "
               "decoder's; {} stray replies\n",
               tally.asked, tally.unanswered(), tally.incomplete, tally.mismatches, tally.strays);
    if (times.empty())
        return;
    fmt::print("logical error rate {:.4f} (limit {}); {:.4f} with no correction\n",
               tally.rate(tally.logical_errors), options.most_errors,
               tally.rate(tally.uncorrected_errors));
    fmt::print("{} round trips over the budget of {}; median {}, longest {}\n", tally.over_budget,
               show_duration(options.budget_ns), show_duration(times[times.size() / 2]),
               show_duration(times.back()));
}

int run_program(int argc, char **argv) {
    const auto options = parse_options(argc, argv);
    if (!options)
        return 0;

    fpga::Host host(options->channel, options->via);
    auto [target, channel_device] = host.read_target();
    const uint64_t fewest_slots = 2 * options->qubits * rounds;
    if (target.frame_size < message_size || target.pages < fewest_slots)
        throw Failure(Cause::invalid, "channel '{}' is too small; it needs {} slots of {} bytes",
                      options->channel, fewest_slots, message_size);
    target.frame_size = message_size;

    const bool same_device = options->device.empty() && options->via.empty();
    fpga::Link link(choose_device(same_device ? channel_device : options->device, rdma_devices()),
                    target, static_cast<uint32_t>(fpga::Plan().packet_size));
    const auto &stop = fpga::catch_stop_signals();
    const fpga::Loan loan(host, link);

    const Tally tally = Experiment(link, target.pages, *options).run(stop);
    if (options->json)
        print_json(tally);
    else
        print_text(tally, *options);
    const uint64_t faults =
        tally.unanswered() + tally.incomplete + tally.mismatches + tally.strays + tally.over_budget;
    return faults != 0 || tally.rate(tally.logical_errors) > options->most_errors ? 1 : 0;
}

} // namespace
} // namespace qec

int main(int argc, char **argv) {
    return lowlat::run_main("lowlat-qec-peer", qec::run_program, argc, argv);
}
