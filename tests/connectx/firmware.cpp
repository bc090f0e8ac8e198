// SPDX-License-Identifier: MIT
// The command queue, and the commands about the card as a whole and its port.
#include "tests/connectx/card.hpp"
#include "tests/connectx/commands.hpp"

namespace lowlat::connectx {
namespace {

using namespace command;

constexpr uint64_t guid = 0x0200c0fffe000001;

// The driver needs these, but nothing that the model does depends on them.
constexpr std::array only_numbered = {alloc_xrcd,        alloc_transport_domain,
                                      create_srq,        create_xrc_srq,
                                      create_rmp,        create_rq,
                                      create_tir,        create_tis,
                                      create_flow_table, create_flow_group,
                                      create_rqt};
constexpr std::array only_acknowledged = {init_hca,
                                          enable_hca,
                                          disable_hca,
                                          query_pages,
                                          manage_pages,
                                          set_hca_cap,
                                          set_issi,
                                          modify_cq,
                                          mad_ifc,
                                          destroy_srq,
                                          destroy_xrc_srq,
                                          modify_vport_state,
                                          modify_nic_vport_context,
                                          query_vnic_env,
                                          query_vport_counter,
                                          dealloc_q_counter,
                                          query_q_counter,
                                          nop,
                                          dealloc_xrcd,
                                          dealloc_transport_domain,
                                          query_cong_statistics,
                                          modify_tir,
                                          destroy_tir,
                                          modify_rq,
                                          destroy_rq,
                                          destroy_rmp,
                                          destroy_tis,
                                          modify_rqt,
                                          destroy_rqt,
                                          set_flow_table_root,
                                          destroy_flow_table,
                                          destroy_flow_group,
                                          set_flow_table_entry,
                                          delete_flow_table_entry,
                                          modify_flow_table};

// Any other register reads as zeros.
void access_port_register(Card &card, View in, Span out) {
    enum Id : uint32_t { pmtu = 0x5003, ptys = 0x5004, paos = 0x5006 };
    constexpr Field id{0x50, 16};
    constexpr Field max_mtu{0xa0, 16}, admin_mtu{0xc0, 16}, oper_mtu{0xe0, 16};
    constexpr Field possible_speeds{0xe0, 32}, allowed_speeds{0x140, 32}, speed{0x1a0, 32};
    constexpr Field admin_status{0x94, 4}, oper_status{0x9c, 4};
    constexpr uint32_t speed_100g = 1U << 20U;

    const bool writes = get(in, modifier) == 0;
    if (get(in, id) == pmtu) {
        card.mtu = writes ? get(in, admin_mtu) : card.mtu;
        set(out, max_mtu, 10'000);
        set(out, admin_mtu, card.mtu);
        set(out, oper_mtu, card.mtu);
    } else if (get(in, id) == ptys) {
        for (const Field field : {possible_speeds, allowed_speeds, speed})
            set(out, field, speed_100g);
    } else if (get(in, id) == paos) {
        if (writes && card.port_enabled != (get(in, admin_status) == 1)) {
            card.port_enabled = !card.port_enabled;
            announce_link(card);
        }
        set(out, admin_status, card.port_enabled ? 1 : 2);
        set(out, oper_status, card.has_link() ? 1 : 2);
    }
}

void describe_vport(const Card &card, Span out) {
    constexpr Field mtu{0x1b0, 16}, system_image_guid{0x1c0, 64}, node_guid{0x240, 64};
    constexpr Field permanent_address{0x830, 48};
    set(out, mtu, card.mtu);
    set(out, system_image_guid, guid);
    set(out, node_guid, guid);
    copy(mac_address, part(out, permanent_address));
}

void set_gid(Card &card, View in) {
    const uint32_t index = get(in, {0x40, 16});
    const View entry = rest(in, context_at);
    const Bytes gid = bytes_of(part(entry, gid_entry::gid));
    if (gid == Bytes(gid.size()))
        card.objects.gids.erase(index);
    else
        card.objects.gids[index] = gid;
}

uint32_t allocate_uar(Card &card) {
    uint32_t uar = first_uar;
    while (card.objects.uars.contains(uar))
        uar++;
    if (uar == bar_size / page_size)
        throw Refusal{Refusal::out_of_resources};
    card.objects.uars.insert(uar);
    return uar;
}

// Whatever still has `field` at that number would go on using it.
void free_number(Card &card, std::set<uint32_t> &numbers, uint32_t freed, Field field) {
    for (const auto &[qpn, qp] : card.objects.qps)
        if (qp[field] == freed)
            throw Refusal{Refusal::bad_resource_state};
    if (numbers.erase(freed) == 0)
        throw Fault("a UAR or a PD that does not exist, {:#x}, was freed", freed);
}

bool run_card_command(Card &card, View in, Span out) {
    constexpr Field supported_issi{0x360, 32}, vendor{0x148, 24}, last_scatter_key{0xa0, 32};
    constexpr Field vport_is_up{0x7c, 4};
    constexpr Field first_pkey{0x90, 16};
    switch (get(in, opcode)) {
    case query_issi:
        set(out, supported_issi, 2);
        break;
    case query_adapter:
        set(out, vendor, 0x2c9);
        break;
    case query_hca_cap:
        describe_capabilities(get(in, modifier) / 2, rest(out, context_at));
        break;
    case query_special_contexts:
        if (out.size() * 8 > last_scatter_key.bit)
            set(out, last_scatter_key, data_segment::end_of_list);
        break;
    case teardown_hca:
        card.objects = {};
        break;
    case access_reg:
        access_port_register(card, in, out);
        break;
    case query_vport_state:
        set(out, vport_is_up, card.has_link() ? 1 : 0);
        break;
    case query_nic_vport_context:
        describe_vport(card, out);
        break;
    case query_hca_vport_pkey:
        set(out, first_pkey, 0xffff);
        break;
    case set_roce_address:
        set_gid(card, in);
        break;
    case alloc_uar:
        set(out, number, allocate_uar(card));
        break;
    case dealloc_uar:
        free_number(card, card.objects.uars, get(in, number), qpc::uar_page);
        break;
    case alloc_pd:
        set(out, number, *card.objects.pds.insert(++card.last_other_number).first);
        break;
    case dealloc_pd:
        free_number(card, card.objects.pds, get(in, number), qpc::pd);
        break;
    case alloc_q_counter:
        set(out, number, ++card.last_other_number % UINT8_MAX + 1);
        break;
    default:
        return false;
    }
    return true;
}

void run_command(Card &card, View in, Span out) {
    const auto is_among = [&](const auto &opcodes) {
        return std::ranges::find(opcodes, get(in, opcode)) != opcodes.end();
    };
    // The driver sends these at its own times, for statistics and for its cache of keys.
    constexpr std::array periodic = {query_vport_counter, query_q_counter, query_vnic_env,
                                     access_reg};
    if (card.commands_until_failure != 0 && !is_among(periodic) &&
        card.spared_command != get(in, opcode) && --card.commands_until_failure == 0) {
        card.failed_command = get(in, opcode);
        throw Refusal{Refusal::internal_error};
    }
    if (is_among(only_numbered))
        set(out, number, ++card.last_other_number);
    else if (!is_among(only_acknowledged) && !run_card_command(card, in, out) &&
             !run_queue_command(card, in, out))
        throw Fault("the unknown command {:#x}", get(in, opcode));
}

// A command's first 16 bytes are in its queue entry, and the rest in a chain of mailboxes.
constexpr size_t head_size = 16;
constexpr size_t mailbox_size = 512;

uint64_t next_mailbox(const Card &card, uint64_t mailbox) {
    return get64(card.memory.read(mailbox + 560, 8), {0, 64});
}

void run_entry(Card &card, uint64_t address) {
    constexpr Field in_size{32, 32}, in_mailbox{64, 64}, in_head{128, 128}, out_head{256, 128};
    constexpr Field out_mailbox{384, 64}, out_size{448, 32}, status_and_owner{504, 8};
    Bytes entry = card.memory.read(address, 64);

    Bytes in = bytes_of(part(View(entry), in_head));
    for (uint64_t mailbox = get64(entry, in_mailbox); in.size() < get(entry, in_size);
         mailbox = next_mailbox(card, mailbox)) {
        const Bytes more =
            card.memory.read(mailbox, std::min(mailbox_size, get(entry, in_size) - in.size()));
        in.insert(in.end(), more.begin(), more.end());
    }

    Bytes out(std::max<size_t>(get(entry, out_size), head_size));
    std::optional<Fault> fault;
    try {
        run_command(card, in, out);
    } catch (const Refusal &refusal) {
        out[0] = refusal.status;
    } catch (const Fault &caught) {
        // It is answered too, so that the guest goes on and shows any others.
        fault = Fault("command {:#x}: {}", get(in, opcode), caught.what());
    }

    uint64_t mailbox = get64(entry, out_mailbox);
    for (size_t at = head_size; at < out.size(); at += mailbox_size) {
        card.memory.write(mailbox, View(out).subspan(at, std::min(mailbox_size, out.size() - at)));
        mailbox = next_mailbox(card, mailbox);
    }
    copy(View(out).first(head_size), part(Span(entry), out_head));
    set(entry, status_and_owner, 0);
    card.memory.publish(address, entry);
    if (fault)
        throw Fault(*fault);
}

} // namespace

void run_commands(Card &card, uint32_t slots) {
    // The command that makes the event queue for commands is itself polled for.
    const bool had_events = std::ranges::any_of(card.objects.eqs, [](const auto &eq) {
        return (eq.second.types >> eqe::command & 1U) != 0;
    });
    const auto announce = [&] {
        if (had_events)
            raise_event(card, eqe::command, eqe::command_slots, slots);
    };
    try {
        for (uint64_t slot = 0; slot < 32; slot++)
            if ((slots >> slot & 1U) != 0)
                run_entry(card, card.command_queue + 64 * slot);
    } catch (const Fault &) {
        announce();
        throw;
    }
    announce();
}

} // namespace lowlat::connectx
