// SPDX-License-Identifier: MIT
// An FPGA and a dispatcher for the provider's tests. The test's thread plays both, a step at a
// time. It runs inside `lowlatctl desk`.
#pragma once

#include "bindings/cudaq/interface.hpp"
#include "tests/catch.hpp"
#include "user/feeds.hpp"

#include <atomic>
#include <dlfcn.h>
#include <thread>

namespace lowlat::cudaq::test {

using namespace std::chrono_literals;
using Bytes = std::vector<std::byte>;

inline const Interface &provider() {
    void *library = dlopen(PROVIDER, RTLD_NOW);
    REQUIRE(library != nullptr);
    void *entry = dlsym(library, "cudaq_realtime_get_bridge_interface");
    REQUIRE(entry != nullptr);
    return *reinterpret_cast<const Interface *(*)()>(entry)();
}

inline std::string contents(FILE *file) {
    std::string text;
    for (int letter = 0; (letter = std::fgetc(file)) != EOF;)
        text += static_cast<char>(letter);
    return text;
}

inline std::string shell(const std::string &command) {
    FILE *output = popen(command.c_str(), "r");
    std::string text = contents(output);
    INFO(command);
    CHECK(pclose(output) == 0);
    return text;
}

template <typename Condition> void await(Condition condition) {
    const auto limit = std::chrono::steady_clock::now() + 20s;
    while (!condition()) {
        if (std::chrono::steady_clock::now() > limit)
            FAIL("timed out");
        std::this_thread::sleep_for(50us);
    }
}

// What is written to standard error for as long as it lives.
class Complaints { // NOLINT(*-special-member-functions): its members forbid copies
public:
    Complaints() { dup2(fileno(file_.get()), STDERR_FILENO); }
    ~Complaints() { dup2(before_.get(), STDERR_FILENO); }

    [[nodiscard]] bool has(const std::string &words) const {
        std::string text(1U << 16U, '\0');
        return pread(fileno(file_.get()), text.data(), text.size(), 0) > 0 &&
               text.find(words) != std::string::npos;
    }

private:
    Handle<FILE, &std::fclose> file_{std::tmpfile()};
    Fd before_ = Fd::duplicate(STDERR_FILENO);
};

class TestChannel { // NOLINT(*-special-member-functions): never copied
public:
    TestChannel(std::string its_name, const std::string &settings) : name(std::move(its_name)) {
        shell("lowlatctl channel add " + name + " " + settings);
    }
    ~TestChannel() { shell("lowlatctl channel remove " + name + " 2>/dev/null; true"); }

    [[nodiscard]] bool counts(const std::string &counter, uint64_t value) const {
        return shell("lowlatctl stats " + name + " --json")
                   .find('"' + counter + "\": " + std::to_string(value) + ',') != std::string::npos;
    }

    std::string name;
};

struct Created { // NOLINT(*-special-member-functions): never copied
    explicit Created(std::vector<std::string> arguments) {
        std::vector<char *> argv(arguments.size());
        std::ranges::transform(arguments, argv.begin(), [](auto &word) { return word.data(); });
        status = provider().create(&handle, static_cast<int>(argv.size()), argv.data());
    }
    ~Created() {
        if (handle != nullptr)
            provider().destroy(handle);
    }

    [[nodiscard]] std::string endpoint() const {
        std::array<char, 256> text{};
        REQUIRE(provider().get_endpoint_info(handle, text.data(), text.size()) == Status::ok);
        return text.data();
    }

    void *handle = nullptr;
    Status status = Status::ok;
};

inline constexpr uint32_t slots = 32;
inline constexpr uint32_t slot_size = 200;

// The arguments of request `id` are bytes that count up from it.
template <typename Header> Bytes message(const Header &header, uint32_t length) {
    Bytes bytes(header_size + length);
    std::memcpy(bytes.data(), &header, header_size);
    for (uint32_t i = 0; i < length; i++)
        bytes[header_size + i] = static_cast<std::byte>(header.id + i);
    return bytes;
}

inline uint64_t time_of(uint32_t id) { return uint64_t{id} << 33U | 5U; }

// Lengths vary with the id, from none to a whole slot.
inline uint32_t length_of(uint32_t id) { return id * 44 % (slot_size - header_size + 44); }

inline Bytes request(uint32_t id) {
    return message(RequestHeader{request_magic, 7, length_of(id), id, time_of(id)}, length_of(id));
}

inline Bytes echo(uint32_t id) {
    return message(ResponseHeader{response_magic, 0, length_of(id), id, time_of(id)},
                   length_of(id));
}

inline Bytes failure(uint32_t id, int status) {
    return message(ResponseHeader{response_magic, status, 0, id, time_of(id)}, 0);
}

class Fpga {
public:
    explicit Fpga(const std::string &channel) : feeds_(user::Feeds::cable(channel)) {}

    void lose(uint32_t frames) { number_ += frames; }

    void send(Bytes frame) {
        lowlat_feed_entry head{};
        head.kind = LOWLAT_PACKET_FRAME;
        head.length = head.tail = static_cast<uint32_t>(frame.size());
        head.immediate = number_ << 12U | number_ % slots;
        number_++;
        frame.resize(feeds_.at(0).room);
        feed_write(&feeds_.at(0), &head, frame.data());
    }

    Bytes reply() {
        Bytes bytes(feeds_.at(1).room);
        lowlat_feed_entry head{};
        await([&] { return user::read_entry(feeds_.at(1), head, bytes.data()).has_value(); });
        bytes.resize(head.length);
        return bytes;
    }

private:
    user::Feeds feeds_;
    uint32_t number_ = 0;
};

enum class Mode { unified, ring };

// It keeps the rules of CUDA-Q's host dispatcher. In ring mode its cursor never skips a slot.
class Dispatcher {
public:
    struct Job {
        uint32_t slot;
        Bytes request; // a copy, as a graph has once it has started
    };

    Dispatcher(void *handle, Mode mode) : mode_(mode) {
        REQUIRE(provider().connect(handle) == Status::ok);
        REQUIRE((mode == Mode::unified ? provider().get_cpu_dataplane(handle, &plane)
                                       : provider().get_transport_context(
                                             handle, Context::ring, &plane.ring)) == Status::ok);
        REQUIRE(provider().launch(handle) == Status::ok);
    }

    // A handler that runs on the dispatcher's thread answers before the RX flag is cleared.
    std::optional<Job> poll(bool answers_in_ring = false) {
        if (uint32_t slot = 0; mode_ == Mode::unified)
            return plane.rx_poll(plane.context, &slot) == Poll::ready
                       ? std::optional(job(slot, rx_slot(slot)))
                       : std::nullopt;
        const std::atomic_ref flag(plane.ring.host.rx_flags[cursor_]);
        const uint64_t offset = flag - reinterpret_cast<uintptr_t>(rx_slot(0));
        if (flag == 0)
            return std::nullopt;
        REQUIRE(offset < slots * plane.ring.rx_stride); // so the request was not copied
        Job taken = job(cursor_, rx_slot(0) + offset);
        if (answers_in_ring)
            answer(taken);
        flag = 0;
        cursor_ = (cursor_ + 1) % slots;
        return taken;
    }

    Job take() {
        std::optional<Job> taken;
        await([&] { return (taken = poll()).has_value(); });
        return taken.value_or(Job{});
    }

    // For a test that expects no request.
    template <typename Condition> void poll_until(Condition condition) {
        await([&] {
            if (poll())
                FAIL("the dispatcher was given a request");
            return condition();
        });
    }

    void set_tx_flag(const Job &job, uint64_t value) const {
        std::atomic_ref(plane.ring.host.tx_flags[job.slot]) = value;
    }

    // Echoes the arguments. In ring mode it waits until the provider has taken the reply.
    // NOLINTNEXTLINE(*-use-nodiscard): the reply often says enough
    Status answer(const Job &job, std::optional<uint32_t> claimed_length = {}) const {
        uint8_t *tx_slot = plane.ring.host.tx_data + job.slot * plane.ring.tx_stride;
        std::memcpy(tx_slot, job.request.data(), job.request.size());
        auto &response = *reinterpret_cast<ResponseHeader *>(tx_slot);
        response.magic = response_magic;
        response.status = 0;
        response.result_length = claimed_length.value_or(response.result_length);
        if (mode_ == Mode::unified) {
            set_tx_flag(job, 0);
            return plane.tx_publish(plane.context, job.slot);
        }
        set_tx_flag(job, reinterpret_cast<uintptr_t>(tx_slot));
        await([&] { return std::atomic_ref(plane.ring.host.tx_flags[job.slot]) == 0; });
        return Status::ok;
    }

    Dataplane plane{};

private:
    [[nodiscard]] const uint8_t *rx_slot(uint32_t slot) const {
        return plane.ring.host.rx_data + slot * plane.ring.rx_stride;
    }

    static Job job(uint32_t slot, const uint8_t *address) {
        const auto *bytes = reinterpret_cast<const std::byte *>(address);
        const auto &header = *reinterpret_cast<const RequestHeader *>(address);
        REQUIRE(header.arguments_length <= slot_size - header_size);
        return {slot, Bytes(bytes, bytes + header_size + header.arguments_length)};
    }

    Mode mode_;
    uint32_t cursor_ = 0;
};

inline const std::string on_virtual_nic = "--wire hsb --device virtual --slots 32 --slot-size 200 ";

struct Rig {
    explicit Rig(Mode mode, const std::string &settings = "", const std::string &flag = "")
        : channel("rpc", on_virtual_nic + settings), bridge({"--channel=rpc", "--sleep", flag}),
          dispatcher(bridge.handle, mode), fpga("rpc") {}

    Dispatcher::Job deliver(uint32_t id) {
        fpga.send(request(id));
        Dispatcher::Job job = dispatcher.take();
        REQUIRE(job.request == request(id));
        return job;
    }

    void round_trip(uint32_t id) {
        REQUIRE(dispatcher.answer(deliver(id)) == Status::ok);
        REQUIRE(fpga.reply() == echo(id));
    }

    Complaints complaints;
    TestChannel channel;
    Created bridge;
    Dispatcher dispatcher;
    Fpga fpga;
};

} // namespace lowlat::cudaq::test
