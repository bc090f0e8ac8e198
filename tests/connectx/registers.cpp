// SPDX-License-Identifier: MIT
// The card's BAR: its first page, and then UAR pages, each of which has doorbells.
#include "tests/connectx/card.hpp"

namespace lowlat::connectx {
namespace {

enum Register : uint64_t {
    firmware_version = 0,
    interface_version = 4,
    command_queue_high = 0x10,
    command_queue_low = 0x14,
    command_doorbell = 0x18,
    timer_high = 0x1000,
    timer_low = 0x1004,
    health_counter = 0x1010,
};

enum InUar : uint64_t {
    cq_doorbell = 0x20,
    eq_doorbell_arming = 0x40,
    eq_doorbell = 0x48,
    first_blueflame = 0x800,
};

constexpr Field word{0, 32};

// 32 commands of 64 bytes, as two logarithms.
constexpr uint32_t command_queue_shape = 5U << 4U | 6U;
// A driver takes this for the end of the firmware, without waiting for missed heartbeats.
constexpr uint32_t interface_disabled = 1U << 8U;

uint64_t value_of(Card &card, uint64_t offset) {
    const auto now = static_cast<uint64_t>(Clock::now().time_since_epoch().count());
    switch (offset) {
    case firmware_version:
        return 39U << 16U | 28U;
    case interface_version:
        return 5U << 16U | 1002U;
    case command_queue_low:
        return card.command_queue | command_queue_shape | (card.crashed ? interface_disabled : 0);
    case timer_high:
        return now >> 32U;
    case timer_low:
        return now;
    case health_counter:
        return ++card.heartbeat;
    default:
        return 0;
    }
}

void write_uar(Card &card, uint64_t offset, View bytes) {
    const auto uar = static_cast<uint32_t>(offset / page_size);
    const uint64_t within = offset % page_size;
    if (!card.objects.uars.contains(uar))
        throw Fault("a write to {:#x}, which is no register and in no allocated UAR", offset);
    if (within >= first_blueflame)
        write_blueflame_register(card, offset, bytes);
    else if (within == cq_doorbell)
        arm_completion_queue(card, uar, bytes);
    else if (within == eq_doorbell || within == eq_doorbell_arming)
        update_event_queue(card, get(bytes, {0, 8}), get(bytes, {8, 24}), within != eq_doorbell);
    else
        throw Fault("a write to {:#x} of UAR {:#x}, which is no register", within, uar);
}

} // namespace

Bytes read_register(Card &card, uint64_t offset, size_t size) {
    Bytes bytes(2 * sizeof(uint32_t));
    set(bytes, word, value_of(card, offset - offset % sizeof(uint32_t)));
    return bytes_of(part(View(bytes), offset % sizeof(uint32_t), size));
}

void write_register(Card &card, uint64_t offset, View bytes) {
    if (offset == command_queue_high) {
        card.command_queue = get64(bytes, word) << 32U;
    } else if (offset == command_queue_low) {
        // A driver that starts again finds new firmware.
        card.command_queue = (card.command_queue >> 32U << 32U) | (get(bytes, word) & -page_size);
        card.crashed = false;
    } else if (card.crashed) {
        return;
    } else if (offset == command_doorbell) {
        run_commands(card, get(bytes, word));
    } else {
        write_uar(card, offset, bytes);
    }
}

void crash(Card &card) {
    card.objects = {};
    card.blueflame_writes.clear();
    card.crashed = true;
}

} // namespace lowlat::connectx
