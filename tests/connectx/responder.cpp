// SPDX-License-Identifier: MIT
// The wire, and the receiving half of a queue pair.
#include "tests/connectx/card.hpp"

namespace lowlat::connectx {
namespace {

using State = QueuePair::State;

bool is_ipv4(View gid) { return get64(gid, {0, 64}) == 0 && get(gid, {64, 32}) == 0xffff; }

bool is_group(View gid) { return is_ipv4(gid) ? gid[12] >> 4U == 0xe : gid[0] == 0xff; }

// What a datagram has in front of it: an IPv6 header, or 20 spare bytes and an IPv4 header.
Bytes grh_of(const Message &message) {
    constexpr uint8_t udp = 17;
    Bytes grh(40);
    if (!is_ipv4(message.destination_gid)) {
        grh[0] = 0x60;
        grh[6] = udp;
        copy(message.source_gid, rest(Span(grh), 8));
        copy(message.destination_gid, rest(Span(grh), 24));
        return grh;
    }
    const Span header = rest(Span(grh), 20);
    header[0] = 0x45;
    header[9] = udp;
    copy(View(message.source_gid).last(4), rest(header, 12));
    copy(View(message.destination_gid).last(4), rest(header, 16));
    uint32_t sum = 0;
    for (size_t at = 0; at < header.size(); at += 2)
        sum += get(header, byte_field(at, 2));
    set(header, byte_field(10, 2), 0xffff - sum % 0xffff);
    return grh;
}

bool has_receive(Card &card, const QueuePair &qp) {
    if (qp.rq_count == 0)
        return false;
    const auto posted = static_cast<uint16_t>(card.memory.read32(get64(qp.context, qpc::dbr_addr)) -
                                              qp.receives_used);
    if (posted > qp.rq_count)
        throw Fault("QP {:#x}: {} receives are posted, in a queue of {}", qp.number, posted,
                    qp.rq_count);
    return posted != 0;
}

void fail_receive(Card &card, QueuePair &qp, Syndrome syndrome) {
    Bytes entry(cqe::size);
    set(entry, cqe::syndrome, static_cast<uint8_t>(syndrome));
    complete(card, qp, cqe::receive_failed, qp.receives_used++, std::move(entry));
}

// Returns false if the next receive has too little room. A short payload may go in `entry`.
bool fill_receive(Card &card, const QueuePair &qp, View payload, Bytes &entry) {
    const size_t offset = size_t{qp.receives_used % qp.rq_count} * qp.rq_stride;
    const Bytes request = card.memory.read(qp.pages.address_of(offset), qp.rq_stride);
    const bool in_entry =
        !qp.takes_datagrams() && qp[qpc::cs_res] != 0 && payload.size() <= cqe::most_payload;
    if (in_entry) {
        copy(payload, entry);
        set(entry, cqe::has_payload, 1);
    }
    for (View segments = request; !payload.empty(); segments = rest(segments, wqe::segment)) {
        if (segments.empty() || get(segments, data_segment::lkey) == data_segment::end_of_list)
            return false;
        const size_t size = std::min<size_t>(payload.size(), get(segments, data_segment::length));
        if (!in_entry)
            scatter(card, qp, segments, payload.first(size));
        payload = payload.subspan(size);
    }
    return true;
}

Outcome take_send(Card &card, QueuePair &qp, const Message &message) {
    Bytes entry(cqe::size);
    Bytes payload;
    if (qp.takes_datagrams()) {
        payload = grh_of(message);
        set(entry, cqe::has_grh, 1);
        set(entry, cqe::l3_type, is_ipv4(message.destination_gid) ? 2 : 1);
        set(entry, cqe::source_qpn, message.source_qpn);
    }
    payload.insert(payload.end(), message.payload.begin(), message.payload.end());
    if (!fill_receive(card, qp, payload, entry)) {
        fail_receive(card, qp, Syndrome::local_length);
        qp.state = State::error;
        return Outcome::too_long;
    }
    set(entry, cqe::immediate, message.immediate);
    set(entry, cqe::length, payload.size());
    set(entry, cqe::solicited, message.solicited ? 1 : 0);
    complete(card, qp, message.opcode == wqe::send ? cqe::received : cqe::received_with_immediate,
             qp.receives_used++, std::move(entry));
    return Outcome::delivered;
}

Outcome take_write(Card &card, QueuePair &qp, const Message &message) {
    if (qp[qpc::rwe] == 0 || !write_through(card, qp, message.rkey, message.address,
                                            message.payload, Access::remote_write))
        return Outcome::no_access;
    if (message.opcode == wqe::write_with_immediate) {
        Bytes entry(cqe::size);
        set(entry, cqe::immediate, message.immediate);
        set(entry, cqe::length, message.payload.size());
        set(entry, cqe::solicited, message.solicited ? 1 : 0);
        complete(card, qp, cqe::written_with_immediate, qp.receives_used++, std::move(entry));
    }
    return Outcome::delivered;
}

Outcome take_read(Card &card, const QueuePair &qp, Message &message) {
    auto bytes = read_through(card, qp, message.rkey, message.address, message.payload.size(),
                              Access::remote_read);
    if (qp[qpc::rre] == 0 || !bytes)
        return Outcome::no_access;
    message.payload = std::move(*bytes);
    return Outcome::delivered;
}

Outcome take(Card &card, QueuePair &qp, Message &message) {
    if (qp.service != message.service || qp.state < State::ready_to_receive ||
        qp.state == State::error ||
        (qp.service == QueuePair::ud && qp[qpc::q_key] != message.qkey) ||
        (qp.service == QueuePair::rc && qp[qpc::next_rcv_psn] != message.psn))
        return Outcome::lost;
    if (message.opcode == wqe::read)
        return take_read(card, qp, message);
    if (message.opcode != wqe::write && !has_receive(card, qp))
        return Outcome::no_receive;
    if (message.opcode == wqe::write || message.opcode == wqe::write_with_immediate)
        return take_write(card, qp, message);
    return take_send(card, qp, message);
}

Outcome deliver_to(Card &card, uint32_t qpn, Message &message) {
    const auto found = card.objects.qps.find(qpn);
    if (found == card.objects.qps.end())
        return Outcome::lost;
    QueuePair &qp = found->second;
    const Outcome outcome = take(card, qp, message);
    if (outcome == Outcome::delivered) {
        card.counts[qpn].receives++;
        set(qp.context, qpc::next_rcv_psn, message.psn + message.packets);
    } else if (qp.service != QueuePair::rc) {
        card.counts[qpn].dropped++;
    } else if (outcome == Outcome::no_access) {
        qp.state = State::error;
        raise_event(card, eqe::qp_access_error, eqe::number, qpn);
    }
    return outcome;
}

} // namespace

Outcome deliver(Card &card, Message &message) {
    if (!card.has_link() ||
        (card.loses_sends_to_self && message.source_qpn == message.destination_qpn))
        return Outcome::lost;
    if (is_group(message.destination_gid)) {
        for (const auto &[group, qpn] : card.objects.memberships)
            if (group == message.destination_gid)
                deliver_to(card, qpn, message);
        return Outcome::delivered;
    }
    const auto is_destination = [&](const auto &gid) {
        return gid.second == message.destination_gid;
    };
    if (!std::ranges::equal(message.destination_mac, mac_address) ||
        std::ranges::none_of(card.objects.gids, is_destination))
        return Outcome::lost;
    return deliver_to(card, message.destination_qpn, message);
}

void flush_receives(Card &card, QueuePair &qp) {
    while (has_receive(card, qp))
        fail_receive(card, qp, Syndrome::flushed);
}

} // namespace lowlat::connectx
