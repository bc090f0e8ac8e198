// SPDX-License-Identifier: MIT
#include "user/virtual_card.hpp"

#include <algorithm>
#include <cstring>
#include <stdexcept>

namespace lowlat::user {
namespace {

constexpr size_t uar_size = 4096;

void require(bool condition, const char *what) {
    if (!condition)
        throw std::logic_error(std::string("the virtual card found ") + what);
}

uint32_t read_record(const __be32 *record, size_t word) {
    return be32toh(lowlat_dma_load(&record[word]));
}

} // namespace

VirtualCard::VirtualCard(const Shape &shape) {
    queues_.recv_cq = allocate_cq(2 * shape.receives, shape.cqe_size, 1);
    queues_.send_cq = allocate_cq(2 * LOWLAT_SEND_DEPTH, shape.cqe_size, 2);
    queues_.rq_count = shape.receives;
    queues_.rq_stride = sizeof(connectx_data);
    queues_.rq = allocate(size_t{queues_.rq_count} * queues_.rq_stride);
    queues_.sq_blocks = LOWLAT_SEND_DEPTH * LOWLAT_WQE_MOST_BLOCKS;
    queues_.sq = allocate(size_t{queues_.sq_blocks} * LOWLAT_WQE_BLOCK);
    queues_.record = static_cast<__be32 *>(allocate(2 * sizeof(__be32)));
    queues_.blueflame = allocate(uar_size);
    queues_.blueflame_half = shape.blueflame_half;
    queues_.qpn = qpn;
}

void *VirtualCard::allocate(size_t size) {
    return allocations_.emplace_back((size + sizeof(Line) - 1) / sizeof(Line)).data();
}

lowlat_connectx_cq_memory VirtualCard::allocate_cq(uint32_t count, uint32_t entry_size,
                                                   uint32_t number) {
    auto *record = static_cast<__be32 *>(allocate(2 * sizeof(__be32)));
    // No request for the first event has been made.
    record[CONNECTX_RECORD_ARM] = UINT32_MAX;
    return {allocate(size_t{count} * entry_size),
            record,
            allocate(uar_size),
            count,
            entry_size,
            number};
}

void VirtualCard::reset() { receives_posted_ = receives_used_ = send_position_ = 0; }

std::span<uint8_t> VirtualCard::bytes_of(const connectx_data &segment) const {
    const uint64_t address = be64toh(segment.address);
    const uint32_t length = be32toh(segment.length);
    require(be32toh(segment.lkey) == lkey && length != 0 && address <= region_.size() &&
                length <= region_.size() - address,
            "a segment outside the registered memory");
    return region_.subspan(address, length);
}

void VirtualCard::complete(CompletionQueue &cq, uint8_t opcode, const connectx_cqe &cqe) {
    const lowlat_connectx_cq_memory &memory = cq.memory;
    const auto is_full = [&] {
        return ((cq.produced - cq.consumed) & CONNECTX_CQE_INDEX_MASK) >= memory.count;
    };
    if (is_full())
        cq.consumed = read_record(memory.record, CONNECTX_RECORD_CONSUMED);
    require(!is_full(), "a full completion queue");

    const size_t end = ((cq.produced & (memory.count - 1)) + 1) * size_t{memory.entry_size};
    auto *to = reinterpret_cast<connectx_cqe *>(static_cast<uint8_t *>(memory.entries) + end) - 1;
    const int owner = (cq.produced++ & memory.count) != 0 ? CONNECTX_CQE_OWNER : 0;
    std::memcpy(to, &cqe, offsetof(connectx_cqe, opcode_owner));
    lowlat_dma_store(&to->opcode_owner,
                     static_cast<uint8_t>(opcode << CONNECTX_CQE_OPCODE_SHIFT | owner));
}

bool VirtualCard::take_event(CompletionQueue &cq) {
    const uint32_t request = read_record(cq.memory.record, CONNECTX_RECORD_ARM);
    if (request >> CONNECTX_ARM_SEQUENCE_SHIFT != (cq.events & CONNECTX_ARM_SEQUENCE_MASK) ||
        ((cq.produced - request) & CONNECTX_CQE_INDEX_MASK) == 0)
        return false;
    cq.events++;
    return true;
}

bool VirtualCard::has_receive() {
    if (receives_used_ == receives_posted_) {
        receives_posted_ =
            static_cast<uint16_t>(read_record(queues_.record, CONNECTX_RECORD_RECEIVES));
        require(static_cast<uint16_t>(receives_posted_ - receives_used_) <= queues_.rq_count,
                "more receives than the queue holds");
    }
    return receives_used_ != receives_posted_;
}

bool VirtualCard::complete_receive(uint8_t opcode, const connectx_cqe &cqe) {
    if (!has_receive())
        return false;
    receives_used_++;
    complete(recv_cq_, opcode, cqe);
    return true;
}

bool VirtualCard::complete_write(uint32_t immediate, uint32_t length) {
    connectx_cqe cqe{};
    cqe.immediate = htobe32(immediate);
    cqe.length = htobe32(length);
    return complete_receive(CONNECTX_CQE_WRITE_IMM, cqe);
}

bool VirtualCard::receive_send(std::span<const uint8_t> payload) {
    if (!has_receive())
        return false;
    if (!payload.empty()) {
        const auto *requests = static_cast<const connectx_data *>(queues_.rq);
        const std::span room = bytes_of(requests[receives_used_ % queues_.rq_count]);
        require(payload.size() <= room.size(), "a receive that is too short");
        std::ranges::copy(payload, room.begin());
    }
    connectx_cqe cqe{};
    cqe.length = htobe32(static_cast<uint32_t>(payload.size()));
    return complete_receive(CONNECTX_CQE_SEND_ARRIVED, cqe);
}

bool VirtualCard::fail_receive(uint8_t syndrome) {
    connectx_cqe cqe{};
    cqe.syndrome = syndrome;
    return complete_receive(CONNECTX_CQE_RECEIVE_FAILED, cqe);
}

void VirtualCard::fail_send(uint8_t syndrome) {
    connectx_cqe cqe{};
    cqe.syndrome = syndrome;
    complete(send_cq_, CONNECTX_CQE_SEND_FAILED, cqe);
}

// A write is taken to have no payload.
VirtualCard::Sent VirtualCard::read_send(const connectx_wqe &wqe, size_t size) {
    Sent sent{static_cast<uint8_t>(be32toh(wqe.control.index_opcode)),
              be32toh(wqe.control.immediate),
              {},
              true};
    if (sent.opcode != CONNECTX_OPCODE_SEND || size == sizeof(wqe.control))
        return sent;
    const uint32_t length = be32toh(wqe.data.length) ^ CONNECTX_INLINE_SEGMENT;
    sent.is_inline = length < CONNECTX_INLINE_SEGMENT;
    if (!sent.is_inline) {
        require(size == sizeof(wqe), "a WQE of the wrong size");
        sent.payload = bytes_of(wqe.data);
        return sent;
    }
    require(size - (CONNECTX_INLINE_OFFSET + length) < CONNECTX_SEGMENT, "a WQE of the wrong size");

    const std::span queue(static_cast<const uint8_t *>(queues_.sq),
                          size_t{queues_.sq_blocks} * LOWLAT_WQE_BLOCK);
    const uint8_t *start = reinterpret_cast<const uint8_t *>(&wqe) + CONNECTX_INLINE_OFFSET;
    const size_t before_end =
        std::min<size_t>(length, static_cast<size_t>(queue.data() + queue.size() - start));
    std::memcpy(inline_payload_.data(), start, before_end);
    if (before_end != length)
        std::memcpy(&inline_payload_.at(before_end), queue.data(), length - before_end);
    sent.payload = std::span(inline_payload_).first(length);
    return sent;
}

const connectx_wqe &VirtualCard::wqe_at(uint32_t position) const {
    return *reinterpret_cast<const connectx_wqe *>(static_cast<const uint8_t *>(queues_.sq) +
                                                   size_t{position & (queues_.sq_blocks - 1)} *
                                                       LOWLAT_WQE_BLOCK);
}

std::optional<VirtualCard::Sent> VirtualCard::transmit() {
    // A real card is handed the WQE with the doorbell. This one fetches both at once.
    for (uint32_t block = 0; block < last_blocks_; block++)
        __builtin_prefetch(&wqe_at(send_position_ + block));
    while (read_record(queues_.record, CONNECTX_RECORD_SENDS) != send_position_) {
        const connectx_wqe &wqe = wqe_at(send_position_);
        const size_t size = (be32toh(wqe.control.qpn_segments) & 0xffU) * size_t{CONNECTX_SEGMENT};
        const size_t blocks = (size + LOWLAT_WQE_BLOCK - 1) / LOWLAT_WQE_BLOCK;
        require(be32toh(wqe.control.index_opcode) >> 8U == send_position_ &&
                    be32toh(wqe.control.qpn_segments) >> 8U == qpn && blocks != 0 &&
                    blocks <= LOWLAT_WQE_MOST_BLOCKS,
                "a WQE with the wrong control segment");

        const Sent sent = read_send(wqe, size);
        if ((wqe.control.flags & CONNECTX_WQE_SIGNALLED) != 0) {
            connectx_cqe cqe{};
            cqe.wqe_index = htobe16(send_position_);
            complete(send_cq_, CONNECTX_CQE_SEND_DONE, cqe);
        }
        last_blocks_ = blocks;
        send_position_ = static_cast<uint16_t>(send_position_ + blocks);
        if (sent.opcode != CONNECTX_OPCODE_NOP)
            return sent;
    }
    return std::nullopt;
}

} // namespace lowlat::user
