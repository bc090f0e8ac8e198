// SPDX-License-Identifier: MIT
// Doorbells and BlueFlame. Both begin with the first 8 bytes of a WQE, and a model cannot see which
// stores a CPU would combine. So each is first taken for a doorbell. If the rest of the WQE then
// follows, it must equal the copy in memory, and the fetch of that copy is not counted.
#include "tests/connectx/card.hpp"

#include <utility>

namespace lowlat::connectx {
namespace {

constexpr size_t register_size = 512;
constexpr size_t half_size = register_size / 2;
constexpr size_t doorbell_size = 8;

Bytes fetch_wqe(Card &card, const QueuePair &qp) {
    Bytes request;
    do {
        const size_t block = (qp.blocks_fetched + request.size() / wqe::block) % qp.sq_blocks;
        const size_t offset = size_t{qp.rq_count} * qp.rq_stride + block * wqe::block;
        const Bytes more = card.memory.read(qp.pages.address_of(offset), wqe::block);
        request.insert(request.end(), more.begin(), more.end());
    } while (request.size() < get(request, wqe::segments) * wqe::segment);

    if (get(request, wqe::index) != qp.blocks_fetched || get(request, wqe::qpn) != qp.number ||
        get(request, wqe::segments) == 0)
        throw Fault("QP {:#x}: the WQE at {} has the control segment {:02x}", qp.number,
                    qp.blocks_fetched, fmt::join(View(request).first(wqe::segment), ""));
    return request;
}

// Returns the WQE that the doorbell names.
Bytes ring(Card &card, QueuePair &qp, uint64_t uar, View doorbell) {
    if (qp[qpc::uar_page] != uar || qp.sq_blocks == 0 || qp.state < QueuePair::State::ready_to_send)
        throw Fault("QP {:#x}: a doorbell on UAR {:#x}, in state {}", qp.number, uar,
                    static_cast<int>(qp.state));
    const uint32_t record = card.memory.read32(get64(qp.context, qpc::dbr_addr) + sizeof(uint32_t));
    const auto posted = [&] { return static_cast<uint16_t>(record - qp.blocks_fetched); };

    Counts &counts = card.counts[qp.number];
    counts.doorbells++;
    for (;;) {
        if (posted() == 0 || posted() > qp.sq_blocks)
            throw Fault("QP {:#x}: the doorbell for WQE {} is ahead of its record, {}", qp.number,
                        get(doorbell, wqe::index), record);
        const Bytes &request = qp.sends.emplace_back(fetch_wqe(card, qp));
        qp.blocks_fetched = static_cast<uint16_t>(qp.blocks_fetched + request.size() / wqe::block);
        counts.wqe_reads++;
        if (get(request, wqe::index) != get(doorbell, wqe::index))
            continue;
        if (posted() > qp.sq_blocks || !std::ranges::equal(doorbell, View(request).first(8)))
            throw Fault("QP {:#x}: the doorbell differs from its WQE or its record", qp.number);
        return request;
    }
}

// When a device leaves, the kernel takes a program's queue pairs away while it is still sending.
BlueFlameWrite begin(Card &card, uint64_t offset, View doorbell) {
    const uint32_t qpn = get(doorbell, wqe::qpn);
    const auto found = card.objects.qps.find(qpn);
    if (found == card.objects.qps.end() || found->second.state == QueuePair::State::reset) {
        if (qpn > card.last_qpn)
            throw Fault("a doorbell for QP {:#x}, which there has never been", qpn);
        card.counts[qpn].stray_doorbells++;
        const size_t blocks =
            (get(doorbell, wqe::segments) * wqe::segment + wqe::block - 1) / wqe::block;
        return {offset, qpn, Bytes(blocks * wqe::block), {}, true};
    }
    BlueFlameWrite write{offset, qpn, ring(card, found->second, offset / page_size, doorbell), {}};
    run_sends(card, found->second);
    return write;
}

void finish(Card &card, BlueFlameWrite write) {
    if (write.is_stray)
        return;
    // Drivers test write combining with a NOP that is signalled only in its BlueFlame copy.
    const bool is_test = get(write.in_memory, wqe::opcode) == wqe::nop &&
                         get(write.written, wqe::signalled) > get(write.in_memory, wqe::signalled);
    if (is_test)
        set(write.in_memory, wqe::signalled, 1);
    const size_t size = get(write.in_memory, wqe::segments) * wqe::segment;
    if (!std::ranges::equal(View(write.written).first(size), View(write.in_memory).first(size)))
        throw Fault("QP {:#x}: a BlueFlame copy differs from the WQE in memory", write.qpn);
    if (!card.cpu_combines_writes)
        return;

    Counts &counts = card.counts[write.qpn];
    counts.doorbells--;
    counts.wqe_reads--;
    counts.blueflames++;
    counts.blueflame_register = write.start - write.start % register_size;
    if (is_test)
        complete(card, card.objects.qp(write.qpn), cqe::sent,
                 static_cast<uint16_t>(get(write.written, wqe::index)), Bytes(cqe::size));
}

} // namespace

void write_blueflame_register(Card &card, uint64_t offset, View bytes) {
    BlueFlameWrite &write = card.blueflame_writes[offset / register_size];
    if (offset % half_size == 0) {
        const BlueFlameWrite last = std::exchange(write, {});
        // A program can be killed in the middle of a write, and its queue pair goes with it.
        if (last.written.size() > doorbell_size && card.objects.qps.contains(last.qpn))
            throw Fault("QP {:#x}: a BlueFlame write was torn after {} of {} bytes", last.qpn,
                        last.written.size(), last.in_memory.size());
        write = begin(card, offset, part(bytes, 0, doorbell_size));
    }
    if (offset != write.start + write.written.size() ||
        write.written.size() + bytes.size() > write.in_memory.size())
        throw Fault("a BlueFlame write was torn: {} bytes at {:#x} continue nothing", bytes.size(),
                    offset);
    write.written.insert(write.written.end(), bytes.begin(), bytes.end());
    if (write.written.size() == write.in_memory.size())
        finish(card, std::exchange(write, {}));
}

} // namespace lowlat::connectx
