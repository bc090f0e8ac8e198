// SPDX-License-Identifier: MIT
// A ConnectX's queues in plain memory. The engine drives them by the direct path, and whoever calls
// these functions plays the card. One thread at a time may do that.
#pragma once

#include "user/barriers.h"

extern "C" {
#include "core/nic/connectx_format.h"
#include "core/nic/connectx_queues.h"
}

#include <lowlat/abi/memory.h>

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace lowlat::user {

// What a real card would refuse is a std::logic_error.
class VirtualCard {
public:
    static constexpr uint32_t qpn = 0x100;
    static constexpr uint32_t lkey = 0x200;

    struct Shape {
        uint32_t receives = 1024; // a power of two
        uint32_t cqe_size = sizeof(connectx_cqe);
        uint32_t blueflame_half = 256;
    };

    // The payload stays valid until the next transmit().
    struct Sent {
        uint8_t opcode;
        uint32_t immediate;
        std::span<const uint8_t> payload;
        bool is_inline;
    };

    explicit VirtualCard(const Shape &shape);
    VirtualCard(const VirtualCard &) = delete;
    VirtualCard &operator=(const VirtualCard &) = delete;
    VirtualCard(VirtualCard &&) = delete;
    VirtualCard &operator=(VirtualCard &&) = delete;
    ~VirtualCard() = default;

    [[nodiscard]] const lowlat_connectx_queues &queues() const { return queues_; }

    // That memory is at address 0 under `lkey`.
    void register_memory(std::span<uint8_t> memory) { region_ = memory; }
    void reset();

    // Each uses up a receive, and returns false if none is posted. The payload of a write is the
    // caller's to put in place first.
    bool complete_write(uint32_t immediate, uint32_t length);
    bool receive_send(std::span<const uint8_t> payload);
    bool fail_receive(uint8_t syndrome);

    // Executes WQEs until one sends something, or none is left.
    std::optional<Sent> transmit();
    void fail_send(uint8_t syndrome);

    // Whether an armed CQ has an unread CQE. The event counts as raised, and disarms that CQ.
    bool take_receive_event() { return take_event(recv_cq_); }
    bool take_send_event() { return take_event(send_cq_); }

private:
    struct alignas(LOWLAT_LINE_SIZE) Line {
        std::array<uint8_t, LOWLAT_LINE_SIZE> bytes;
    };

    struct CompletionQueue {
        const lowlat_connectx_cq_memory &memory;
        uint32_t produced = 0;
        uint32_t consumed = 0; // as last read
        uint32_t events = 0;
    };

    void *allocate(size_t size);
    lowlat_connectx_cq_memory allocate_cq(uint32_t count, uint32_t entry_size, uint32_t number);
    [[nodiscard]] std::span<uint8_t> bytes_of(const connectx_data &segment) const;
    [[nodiscard]] const connectx_wqe &wqe_at(uint32_t position) const;
    bool has_receive();
    bool complete_receive(uint8_t opcode, const connectx_cqe &cqe);
    Sent read_send(const connectx_wqe &wqe, size_t size);
    static void complete(CompletionQueue &cq, uint8_t opcode, const connectx_cqe &cqe);
    static bool take_event(CompletionQueue &cq);

    std::vector<std::vector<Line>> allocations_;
    lowlat_connectx_queues queues_{};
    std::span<uint8_t> region_;
    CompletionQueue recv_cq_{queues_.recv_cq};
    CompletionQueue send_cq_{queues_.send_cq};
    uint16_t receives_posted_ = 0; // as last read
    uint16_t receives_used_ = 0;
    uint16_t send_position_ = 0;
    size_t last_blocks_ = 1; // of the last WQE
    std::array<uint8_t, LOWLAT_CONNECTX_MAX_INLINE> inline_payload_{};
};

} // namespace lowlat::user
