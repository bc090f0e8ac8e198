// SPDX-License-Identifier: MIT
// The sending half of a queue pair: it turns WQEs into messages, and completes them.
#include "tests/connectx/card.hpp"

namespace lowlat::connectx {
namespace {

using State = QueuePair::State;

constexpr size_t largest_datagram = 4096;
constexpr uint32_t retry_for_ever = 7;

Bytes gid_at(Card &card, uint32_t index) {
    const auto found = card.objects.gids.find(index);
    return found != card.objects.gids.end() ? found->second : Bytes(16);
}

// Takes the segments that say where it goes off the front of `segments`.
void address(Card &card, const QueuePair &qp, View &segments, Message &message) {
    if (qp.takes_datagrams()) {
        // A Q_Key with its top bit set stands for the queue pair's own.
        const uint32_t qkey = get(segments, datagram_segment::qkey);
        message.qkey = qkey >> 31U != 0 ? qp[qpc::q_key] : qkey;
        message.destination_qpn = get(segments, datagram_segment::qpn);
        message.destination_mac = bytes_of(part(segments, datagram_segment::rmac));
        message.destination_gid = bytes_of(part(segments, datagram_segment::rgid));
        message.source_gid = gid_at(card, get(segments, datagram_segment::gid_index));
        segments = rest(segments, datagram_segment::size);
        return;
    }
    message.destination_qpn = qp[qpc::remote_qpn];
    message.destination_mac = bytes_of(part(View(qp.context), qpc::rmac));
    message.destination_gid = bytes_of(part(View(qp.context), qpc::rgid));
    message.source_gid = gid_at(card, qp[qpc::src_addr_index]);
    if (message.opcode != wqe::send && message.opcode != wqe::send_with_immediate) {
        message.address = get64(segments, remote_segment::address);
        message.rkey = get(segments, remote_segment::rkey);
        segments = rest(segments, wqe::segment);
    }
}

Bytes payload_of(Card &card, const QueuePair &qp, View segments) {
    Bytes payload;
    while (!segments.empty()) {
        const size_t length = get(segments, data_segment::length);
        const bool is_inline = get(segments, data_segment::is_inline) != 0;
        const Bytes more = is_inline ? bytes_of(part(segments, data_segment::inline_offset, length))
                                     : gather(card, qp, segments);
        payload.insert(payload.end(), more.begin(), more.end());
        if (!is_inline && !qp.stalled_since)
            card.counts[qp.number].payload_reads++;
        const size_t size = is_inline ? data_segment::inline_offset + length : wqe::segment;
        segments = rest(segments, (size + wqe::segment - 1) / wqe::segment * wqe::segment);
    }
    return payload;
}

// Returns nothing while an RC send should be tried again.
std::optional<Syndrome> await_acknowledgement(QueuePair &qp, Outcome outcome) {
    if (outcome == Outcome::delivered)
        return Syndrome::none;
    if (outcome == Outcome::too_long)
        return Syndrome::remote_invalid_request;
    if (outcome == Outcome::no_access)
        return Syndrome::remote_access;

    if (!qp.stalled_since ||
        (outcome == Outcome::no_receive && qp[qpc::rnr_retry] == retry_for_ever))
        qp.stalled_since = Clock::now();
    const std::chrono::nanoseconds timeout(4096LL << qp[qpc::ack_timeout]);
    if (qp[qpc::ack_timeout] == 0 ||
        Clock::now() - *qp.stalled_since < timeout * (qp[qpc::retry_count] + 1))
        return std::nullopt;
    return outcome == Outcome::lost ? Syndrome::retries_exceeded : Syndrome::rnr_retries_exceeded;
}

std::optional<Syndrome> transmit(Card &card, QueuePair &qp, View request) {
    View segments =
        rest(part(request, 0, get(request, wqe::segments) * wqe::segment), wqe::segment);
    Message message;
    message.opcode = static_cast<uint8_t>(get(request, wqe::opcode));
    message.service = qp.takes_datagrams() ? QueuePair::ud : qp.service;
    message.source_qpn = qp.number;
    message.psn = qp[qpc::next_send_psn];
    message.immediate = get(request, wqe::immediate);
    message.solicited = get(request, wqe::solicited) != 0;
    address(card, qp, segments, message);
    const bool reads = message.opcode == wqe::read;
    message.payload =
        reads ? Bytes(get(segments, data_segment::length)) : payload_of(card, qp, segments);
    if (qp.takes_datagrams() && message.payload.size() > largest_datagram)
        return Syndrome::local_length;
    if (!message.payload.empty())
        message.packets +=
            static_cast<uint32_t>((message.payload.size() - 1) / (128U << qp[qpc::mtu]));

    const Outcome outcome = deliver(card, message);
    if (qp.service != QueuePair::rc)
        return Syndrome::none;
    if (outcome == Outcome::delivered)
        set(qp.context, qpc::next_send_psn, message.psn + message.packets);
    if (outcome == Outcome::delivered && reads)
        scatter(card, qp, segments, message.payload);
    return await_acknowledgement(qp, outcome);
}

std::optional<Syndrome> execute(Card &card, QueuePair &qp, View request) {
    if (qp.state != State::ready_to_send)
        return Syndrome::flushed;
    // Nobody else is on the link, so an Ethernet frame need only complete.
    if (qp.service == QueuePair::ethernet)
        return Syndrome::none;
    switch (get(request, wqe::opcode)) {
    case wqe::nop:
        return Syndrome::none;
    case wqe::umr:
        change_key(card, qp, request);
        return Syndrome::none;
    case wqe::write:
    case wqe::write_with_immediate:
    case wqe::send:
    case wqe::send_with_immediate:
    case wqe::read:
        try {
            return transmit(card, qp, request);
        } catch (const KeyFault &) {
            if (!card.forgives_lost_keys)
                throw;
            return Syndrome::local_protection;
        }
    default:
        throw Fault("QP {:#x}: a WQE with the unknown opcode {:#x}", qp.number,
                    get(request, wqe::opcode));
    }
}

} // namespace

void run_sends(Card &card, QueuePair &qp) {
    while (!qp.sends.empty()) {
        // Taken off first, so that one Fault is not met again and again.
        Bytes request = std::move(qp.sends.front());
        qp.sends.pop_front();
        const std::optional<Syndrome> syndrome = execute(card, qp, request);
        if (!syndrome) {
            qp.sends.push_front(std::move(request));
            return;
        }
        qp.stalled_since.reset();
        card.counts[qp.number].sends++;

        const bool failed = syndrome != Syndrome::none;
        if (failed && qp.state == State::ready_to_send)
            qp.state = qp.service == QueuePair::rc ? State::error : State::send_error;
        if (!failed && get(request, wqe::signalled) == 0)
            continue;
        Bytes entry(cqe::size);
        set(entry, cqe::syndrome, static_cast<uint8_t>(*syndrome));
        set(entry, cqe::wqe_opcode, get(request, wqe::opcode));
        complete(card, qp, failed ? cqe::send_failed : cqe::sent,
                 static_cast<uint16_t>(get(request, wqe::index)), std::move(entry));
    }
}

bool retry_and_flush(Card &card) {
    bool stalled = false;
    for (auto &[number, qp] : card.objects.qps) {
        run_sends(card, qp);
        if (qp.state == State::error)
            flush_receives(card, qp);
        stalled = stalled || !qp.sends.empty();
    }
    return stalled;
}

} // namespace lowlat::connectx
