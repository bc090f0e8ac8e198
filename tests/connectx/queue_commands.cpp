// SPDX-License-Identifier: MIT
// The firmware's commands about queues and memory keys.
#include "tests/connectx/card.hpp"
#include "tests/connectx/commands.hpp"

namespace lowlat::connectx {
namespace {

using namespace command;
using State = QueuePair::State;

template <typename T> uint32_t add(std::map<uint32_t, T> &table, uint32_t least, T object) {
    // After the highest if possible, since a search of thousands of keys is slow.
    constexpr uint32_t most = 0xffff;
    uint32_t free = table.empty() || table.rbegin()->first == most ? least : table.rbegin()->first;
    while (table.contains(free))
        free++;
    table.emplace(free, std::move(object));
    return free;
}

template <typename T> void remove(std::map<uint32_t, T> &table, View in, const char *kind) {
    find(table, get(in, number), kind);
    table.erase(get(in, number));
}

void require_uar(const Card &card, uint32_t uar) {
    if (!card.objects.uars.contains(uar))
        throw Fault("there is no UAR {:#x}", uar);
}

uint32_t make_eq(Card &card, View in) {
    const View context = rest(in, context_at);
    const uint32_t count = 1U << get(context, eqc::log_eq_size);
    EventQueue eq{{rest(in, pages_at), get(context, eqc::log_page_size), 0, count * eqe::size},
                  count,
                  get(context, eqc::intr),
                  get64(in, {0x2c0, 64})};
    if (eq.vector >= interrupt_vectors)
        throw Fault("there is no interrupt vector {}", eq.vector);
    return add(card.objects.eqs, 1, std::move(eq));
}

uint32_t make_cq(Card &card, View in) {
    const View context = rest(in, context_at);
    CompletionQueue cq;
    cq.count = 1U << get(context, cqc::log_cq_size);
    cq.entry_size = get(context, cqc::cqe_sz) == 0 ? 64 : 128;
    cq.pages = {rest(in, pages_at), get(context, cqc::log_page_size),
                get(context, cqc::page_offset), size_t{cq.count} * cq.entry_size};
    cq.eqn = get(context, cqc::c_eqn);
    cq.uar = get(context, cqc::uar_page);
    cq.record = get64(context, cqc::dbr_addr);
    cq.may_overrun = get(context, cqc::oi) != 0;
    find(card.objects.eqs, cq.eqn, "EQ");
    require_uar(card, cq.uar);
    return add(card.objects.cqs, 1, std::move(cq));
}

void destroy_unused_cq(Card &card, View in) {
    for (const auto &[qpn, qp] : card.objects.qps)
        if (qp[qpc::cqn_snd] == get(in, number) || qp[qpc::cqn_rcv] == get(in, number))
            throw Refusal{Refusal::bad_resource_state};
    remove(card.objects.cqs, in, "CQ");
}

uint32_t make_key(Card &card, View in) {
    MemoryKey key{bytes_of(part(in, context_at, mkc::size)), {}};
    // The driver pads what it writes to a table to 64 bytes.
    const size_t size = get(key.context, mkc::translations_octword_size) * wqe::segment;
    key.page_table = bytes_of(rest(in, pages_at));
    key.page_table.resize((size + 63) / 64 * 64);
    return add(card.objects.keys, 2, std::move(key));
}

// Numbers are not used again soon, so that a stale one names nothing.
uint32_t add_qp(Card &card, QueuePair qp) {
    if (qp.sq_blocks != 0) {
        require_uar(card, qp[qpc::uar_page]);
        card.objects.cq(qp[qpc::cqn_snd]);
    }
    qp.number = ++card.last_qpn;
    card.objects.qps.emplace(qp.number, std::move(qp));
    return card.last_qpn;
}

uint32_t make_qp(Card &card, View in) {
    QueuePair qp;
    qp.context = bytes_of(part(in, qp_context_at, qpc::size));
    qp.service = qp[qpc::st];
    qp.rq_count = qp[qpc::rq_type] == 0 ? 1U << qp[qpc::log_rq_size] : 0;
    qp.rq_stride = 16U << qp[qpc::log_rq_stride];
    qp.sq_blocks = qp[qpc::no_sq] == 0 ? 1U << qp[qpc::log_sq_size] : 0;
    qp.pages = {rest(in, pages_at), qp[qpc::log_page_size], qp[qpc::page_offset],
                size_t{qp.rq_count} * qp.rq_stride + qp.sq_blocks * wqe::block};
    if (qp.rq_count != 0)
        card.objects.cq(qp[qpc::cqn_rcv]);
    return add_qp(card, std::move(qp));
}

uint32_t make_ethernet_sq(Card &card, View in) {
    const View queue = rest(in, 0x50);
    QueuePair qp;
    qp.service = QueuePair::ethernet;
    qp.sq_blocks = 1U << get(queue, wq::log_wq_sz);
    qp.pages = {rest(in, pages_at), get(queue, wq::log_wq_pg_sz), 0, qp.sq_blocks * wqe::block};
    set(qp.context, qpc::cqn_snd, get(in, {0x148, 24}));
    set(qp.context, qpc::uar_page, get(queue, wq::uar_page));
    set(qp.context, qpc::dbr_addr, get64(queue, wq::dbr_addr));
    return add_qp(card, std::move(qp));
}

void reset(QueuePair &qp) {
    qp.state = State::reset;
    qp.receives_used = qp.blocks_fetched = 0;
    qp.sends.clear();
    qp.stalled_since.reset();
}

// Each transition takes only its own fields, and those optional ones that the command names.
void advance(QueuePair &qp, View in, State from, State to, std::vector<Field> taken) {
    if (qp.state != from)
        throw Refusal{Refusal::bad_resource_state};
    for (const auto &[bit, field] :
         {std::pair(2U, qpc::rre), std::pair(8U, qpc::rwe), std::pair(32U, qpc::q_key)})
        if ((get(in, {0x80, 32}) & bit) != 0)
            taken.push_back(field);
    const View context = rest(in, qp_context_at);
    for (const Field field : taken) {
        if (field.width > 64)
            copy(part(context, field), part(Span(qp.context), field));
        else
            set(qp.context, field, get64(context, field));
    }
    qp.state = to;
}

bool run_qp_command(Card &card, View in, Span out) {
    using enum QueuePair::State;
    const auto qp = [&]() -> QueuePair & { return card.objects.qp(get(in, number)); };
    const auto membership = [&] {
        return std::pair(bytes_of(part(in, context_at, 16)), qp().number);
    };
    switch (get(in, opcode)) {
    case rst2init_qp:
        if (!card.objects.pds.contains(get(rest(in, qp_context_at), qpc::pd)))
            throw Fault("QP {:#x} is given a PD that does not exist", qp().number);
        advance(qp(), in, State::reset, init,
                {qpc::pd, qpc::cqn_snd, qpc::cqn_rcv, qpc::q_key, qpc::rre, qpc::rwe});
        break;
    case init2init_qp:
        advance(qp(), in, init, init, {});
        break;
    case init2rtr_qp:
        advance(qp(), in, init, ready_to_receive,
                {qpc::primary_address_path, qpc::mtu, qpc::remote_qpn, qpc::next_rcv_psn});
        break;
    case rtr2rts_qp:
        advance(qp(), in, ready_to_receive, ready_to_send,
                {qpc::ack_timeout, qpc::retry_count, qpc::rnr_retry, qpc::next_send_psn});
        break;
    case rts2rts_qp:
        advance(qp(), in, ready_to_send, ready_to_send, {});
        break;
    case sqerr2rts_qp:
        advance(qp(), in, send_error, ready_to_send, {});
        break;
    case to_err_qp:
        qp().state = error;
        retry_and_flush(card);
        break;
    case to_rst_qp:
        connectx::reset(qp());
        break;
    case modify_sq:
        qp().state = get(in, {0x108, 4}) == 1 ? ready_to_send : State::reset;
        break;
    case query_qp:
        copy(qp().context, rest(out, qp_context_at));
        set(rest(out, qp_context_at), qpc::state, static_cast<uint32_t>(qp().state));
        break;
    case attach_to_mcg:
        card.objects.memberships.insert(membership());
        break;
    case detach_from_mcg:
        card.objects.memberships.erase(membership());
        break;
    default:
        return false;
    }
    return true;
}

} // namespace

bool run_queue_command(Card &card, View in, Span out) {
    switch (get(in, opcode)) {
    case create_eq:
        set(out, number, make_eq(card, in));
        break;
    case destroy_eq:
        remove(card.objects.eqs, in, "EQ");
        break;
    case create_cq:
        set(out, number, make_cq(card, in));
        break;
    case destroy_cq:
        destroy_unused_cq(card, in);
        break;
    case create_mkey:
        set(out, number, make_key(card, in));
        break;
    case query_mkey:
        copy(find(card.objects.keys, get(in, number), "memory key").context, rest(out, context_at));
        break;
    case destroy_mkey:
        remove(card.objects.keys, in, "memory key");
        break;
    case create_qp:
        set(out, number, make_qp(card, in));
        break;
    case create_sq:
        set(out, number, make_ethernet_sq(card, in));
        break;
    case destroy_qp:
    case destroy_sq:
        remove(card.objects.qps, in, "QP");
        break;
    default:
        return run_qp_command(card, in, out);
    }
    return true;
}

} // namespace lowlat::connectx
