// SPDX-License-Identifier: MIT
// Completion queues, event queues and interrupts.
#include "tests/connectx/card.hpp"

namespace lowlat::connectx {
namespace {

using Armed = CompletionQueue::Armed;

void interrupt_if_due(Card &card, EventQueue &eq) {
    if (eq.armed && ((eq.produced - eq.consumed) & mask_24_bits) != 0) {
        eq.armed = false;
        card.interrupt(eq.vector);
    }
}

void post(Card &card, EventQueue &eq, eqe::Type type, Field field, uint32_t value,
          uint8_t subtype) {
    Bytes entry(eqe::size);
    set(entry, eqe::type, type);
    set(entry, eqe::subtype, subtype);
    set(entry, field, value);
    set(entry, eqe::owner, eq.produced / eq.count);
    card.memory.publish(eq.pages.address_of(eq.produced++ % eq.count * eqe::size), entry);
    interrupt_if_due(card, eq);
}

void raise_completion_event(Card &card, uint32_t cqn) {
    CompletionQueue &cq = card.objects.cq(cqn);
    cq.armed = Armed::no;
    cq.events++;
    post(card, find(card.objects.eqs, cq.eqn, "EQ"), eqe::completion, eqe::number, cqn, 0);
}

} // namespace

void raise_event(Card &card, eqe::Type type, Field field, uint32_t value, uint8_t subtype) {
    for (auto &[number, eq] : card.objects.eqs)
        if ((eq.types >> type & 1U) != 0)
            post(card, eq, type, field, value, subtype);
}

void announce_link(Card &card) {
    constexpr uint8_t down = 1;
    constexpr uint8_t active = 4;
    raise_event(card, eqe::port_change, eqe::port, 1, card.has_link() ? active : down);
}

// A driver's interrupt handler may still run for an event queue that has just been destroyed.
void update_event_queue(Card &card, uint32_t eqn, uint32_t consumed, bool arm) {
    const auto found = card.objects.eqs.find(eqn);
    if (found == card.objects.eqs.end())
        return;
    found->second.consumed = consumed;
    found->second.armed |= arm;
    interrupt_if_due(card, found->second);
}

void arm_completion_queue(Card &card, uint32_t uar, View doorbell) {
    constexpr Field sequence{2, 2};
    constexpr Field only_solicited{7, 1};
    constexpr Field consumed{8, 24};
    const uint32_t cqn = get(doorbell, {40, 24});
    // As with a doorbell, the kernel may have just taken it from a program.
    if (!card.objects.cqs.contains(cqn))
        return;
    CompletionQueue &cq = card.objects.cq(cqn);
    if (cq.uar != uar)
        throw Fault("CQ {:#x} was armed through UAR {:#x}, which is not its own", cqn, uar);
    // Whoever asks has not yet seen the last event.
    if (get(doorbell, sequence) != cq.events % 4)
        return;
    cq.armed = get(doorbell, only_solicited) != 0 ? Armed::for_solicited : Armed::for_any;
    if (cq.armed == Armed::for_any && get(doorbell, consumed) != (cq.produced & mask_24_bits))
        raise_completion_event(card, cqn);
}

void complete(Card &card, const QueuePair &qp, cqe::Opcode opcode, uint16_t wqe_index,
              Bytes entry) {
    const bool of_send = opcode == cqe::sent || opcode == cqe::send_failed;
    const uint32_t cqn = qp[of_send ? qpc::cqn_snd : qpc::cqn_rcv];
    CompletionQueue &cq = card.objects.cq(cqn);
    if (!cq.may_overrun &&
        ((cq.produced - card.memory.read32(cq.record)) & mask_24_bits) >= cq.count)
        throw Fault("QP {:#x} overran CQ {:#x}", qp.number, cqn);

    set(entry, cqe::user_index, qp[qpc::user_index]);
    set(entry, cqe::qpn, qp.number);
    set(entry, cqe::wqe_index, wqe_index);
    set(entry, cqe::opcode, opcode);
    set(entry, cqe::owner, cq.produced / cq.count);
    const size_t end = size_t{cq.produced++ % cq.count + 1} * cq.entry_size;
    card.memory.publish(cq.pages.address_of(end - cqe::size), entry);
    card.counts[qp.number].cqe_writes++;

    const bool urgent = get(entry, cqe::solicited) != 0 || opcode >= cqe::send_failed;
    if (cq.armed == Armed::for_any || (cq.armed == Armed::for_solicited && urgent))
        raise_completion_event(card, cqn);
}

} // namespace lowlat::connectx
