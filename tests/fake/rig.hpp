// SPDX-License-Identifier: MIT
// An engine on a fake NIC, with an FPGA at one end and a client's ring at the other.
#pragma once

extern "C" {
#include "core/engine.h"
#include "tests/fake/lowlat_verbs.h"
}

#include "common/util/handle.hpp"
#include "user/virtual_card.hpp"

#include <lowlat/ring.h>

#include <optional>
#include <string>
#include <vector>

namespace lowlat::test {

constexpr lowlat_settings settings_for(lowlat_wire wire, uint32_t slots, uint32_t slot_size) {
    return {wire, 0, slots, slot_size, 16, 0, 1'000'000, 0, {}};
}
constexpr lowlat_settings hsb(uint32_t slots, uint32_t slot_size) {
    return settings_for(LOWLAT_WIRE_HSB, slots, slot_size);
}
constexpr lowlat_settings loop(uint32_t slots, uint32_t slot_size) {
    return settings_for(LOWLAT_WIRE_LOOP, slots, slot_size);
}

inline lowlat_settings timed(lowlat_settings settings, uint64_t budget_ns, uint64_t deadline_ns) {
    settings.idle_ns = LOWLAT_IDLE_NEVER;
    settings.budget_ns = budget_ns;
    settings.deadline_ns = deadline_ns;
    return settings;
}

// Bytes that differ for each number.
std::string pattern(uint64_t number, size_t size);

inline std::string bytes_of(const lowlat_message &message) {
    return {static_cast<const char *>(message.data), message.length};
}

// With nothing, the fake verbs. Only hsb takes the direct path.
using Card = std::optional<user::VirtualCard::Shape>;

// The virtual card if LOWLAT_TEST_DIRECT is set.
Card usual_card();

class Rig {
public:
    explicit Rig(const lowlat_settings &settings, const Card &shape = usual_card());
    Rig(const Rig &) = delete;
    Rig &operator=(const Rig &) = delete;
    Rig(Rig &&) = delete;
    Rig &operator=(Rig &&) = delete;
    ~Rig();

    // From now on, attach(), detach(), worker(), `ring` and the client's calls are this worker's.
    void act_as(uint32_t worker);
    [[nodiscard]] lowlat_worker &worker() const { return engine.workers[acting_]; }

    // The control plane.
    void attach(uint32_t flags = 0);
    void detach();
    void empty_queues();
    void reset_nic(bool connected);
    void set_fallback(const std::optional<lowlat_fallback> &rule);
    void limit_inline(uint32_t most); // on verbs
    [[nodiscard]] std::optional<uint64_t> maybe(lowlat_counter counter) const;
    [[nodiscard]] uint64_t count(lowlat_counter counter) const { return maybe(counter).value(); }

    // The poller. Time stands still unless a test moves it.
    bool poll() { return lowlat_engine_poll(&engine, os.now); }
    void drain();
    void pass(uint64_t ns) { lowlat_store(&os.now, os.now + ns); }

    // The FPGA. A frame's payload is pattern() of its number, which counts skipped frames too.
    void frames(uint32_t count = 1);
    void skip(uint32_t count);
    void arrive(fake_arrival arrival);
    std::vector<std::string> transmit(uint32_t most = UINT32_MAX);
    void fail_a_send();
    uint64_t number = 0;
    uint32_t psn = 0;
    uint32_t page = 0;
    uint32_t packet_size = 1408;

    // The client.
    lowlat_message receive();
    std::vector<lowlat_message> receive_all();
    void release(const lowlat_message &message) { lowlat_ring_release(&ring, message.sequence); }
    bool send(const std::string &payload, const lowlat_message *request = nullptr);
    [[nodiscard]] bool overrun(const lowlat_message &message) const {
        return lowlat_ring_overrun(&ring, message.sequence);
    }

    std::span<uint8_t> memory;
    lowlat_os os{};
    lowlat_verbs verbs{};
    std::optional<user::VirtualCard> card;
    lowlat_path path{};
    lowlat_engine engine{};
    lowlat_ring ring{};
    Fd memfd;
    Fd notify{eventfd(0, EFD_NONBLOCK)};

private:
    std::vector<std::byte> private_memory_;
    std::vector<std::byte> fallback_memory_;
    uint32_t acting_ = 0;
    std::vector<lowlat_ring> rings_{LOWLAT_MAX_WORKERS};
    std::vector<std::vector<uint32_t>> scratch_{LOWLAT_MAX_WORKERS};
};

inline void distribute(Rig &rig, uint32_t count) {
    rig.frames(count);
    rig.drain();
}

inline std::vector<lowlat_message> deliver(Rig &rig, uint32_t count) {
    distribute(rig, count);
    return rig.receive_all();
}

} // namespace lowlat::test
