// SPDX-License-Identifier: MIT
// What a driver has the firmware make. A crash of the firmware forgets all of it.
#pragma once

#include "tests/connectx/guest_memory.hpp"

#include <chrono>
#include <deque>
#include <optional>
#include <set>

namespace lowlat::connectx {

using Clock = std::chrono::steady_clock;

struct EventQueue {
    PageList pages;
    uint32_t count = 0;
    uint32_t vector = 0;
    uint64_t types = 0; // a bit for each eqe::Type that it takes
    uint32_t produced = 0;
    uint32_t consumed = 0;
    bool armed = true;
};

struct CompletionQueue {
    enum class Armed { no, for_any, for_solicited };

    PageList pages;
    uint32_t count = 0;
    uint32_t entry_size = 0;
    uint32_t eqn = 0;
    uint32_t uar = 0;
    uint64_t record = 0;
    bool may_overrun = false;
    uint32_t produced = 0;
    uint32_t events = 0;
    Armed armed = Armed::no;
};

struct MemoryKey {
    Bytes context;
    Bytes page_table;
};

// What crossed PCIe for one queue pair. A read is a round trip that its message waits for.
struct Counts {
    uint64_t sends = 0;
    uint64_t doorbells = 0;       // without BlueFlame
    uint64_t stray_doorbells = 0; // after it was reset or destroyed
    uint64_t blueflames = 0;
    uint64_t wqe_reads = 0;
    uint64_t payload_reads = 0;
    uint64_t receives = 0;
    uint64_t payload_writes = 0;
    uint64_t cqe_writes = 0;
    uint64_t dropped = 0;
    std::optional<uint64_t> blueflame_register; // its offset in the BAR
};

struct QueuePair {
    // The context's "st". The card's Ethernet send queues are modelled as queue pairs too.
    enum Service : uint32_t { rc = 0, uc = 1, ud = 2, gsi = 8, umr = 0xc, ethernet = 0x100 };
    enum class State { reset, init, ready_to_receive, ready_to_send, send_error, error = 6 };

    uint32_t number = 0;
    uint32_t service = rc;
    State state = State::reset;
    Bytes context = Bytes(qpc::size);
    PageList pages; // the receive queue, then the send queue
    uint32_t rq_count = 0;
    uint32_t rq_stride = 0;
    uint32_t sq_blocks = 0;

    uint16_t receives_used = 0;
    uint16_t blocks_fetched = 0;
    std::deque<Bytes> sends;                        // fetched, and not finished
    std::optional<Clock::time_point> stalled_since; // on RC, the first of those

    [[nodiscard]] uint32_t operator[](Field field) const { return get(context, field); }
    [[nodiscard]] bool takes_datagrams() const { return service == ud || service == gsi; }
};

template <typename T> T &find(std::map<uint32_t, T> &table, uint32_t number, const char *kind) {
    const auto found = table.find(number);
    if (found == table.end())
        throw Fault("there is no {} {:#x}", kind, number);
    return found->second;
}

struct Objects {
    std::map<uint32_t, EventQueue> eqs;
    std::map<uint32_t, CompletionQueue> cqs;
    std::map<uint32_t, MemoryKey> keys;
    std::map<uint32_t, QueuePair> qps;
    std::map<uint32_t, Bytes> gids;
    std::set<uint32_t> uars;
    std::set<uint32_t> pds;
    std::set<std::pair<Bytes, uint32_t>> memberships; // a group's GID, and a QP number

    CompletionQueue &cq(uint32_t number) { return find(cqs, number, "CQ"); }
    QueuePair &qp(uint32_t number) { return find(qps, number, "QP"); }
};

} // namespace lowlat::connectx
