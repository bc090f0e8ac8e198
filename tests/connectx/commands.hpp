// SPDX-License-Identifier: MIT
// The firmware's commands, by the driver's names for them.
#pragma once

#include "tests/connectx/bytes.hpp"

namespace lowlat::connectx::command {

constexpr Field opcode{0, 16}, modifier{48, 16};

// Of the object that a command acts on or, in its output, has made.
constexpr Field number{72, 24};

// Where most commands have their object's context, and its list of pages.
constexpr size_t context_at = 16;
constexpr size_t qp_context_at = 24;
constexpr size_t pages_at = 272;

enum Opcode : uint32_t {
    query_hca_cap = 0x100,
    query_adapter = 0x101,
    init_hca = 0x102,
    teardown_hca = 0x103,
    enable_hca = 0x104,
    disable_hca = 0x105,
    query_pages = 0x107,
    manage_pages = 0x108,
    set_hca_cap = 0x109,
    query_issi = 0x10a,
    set_issi = 0x10b,
    create_mkey = 0x200,
    query_mkey = 0x201,
    destroy_mkey = 0x202,
    query_special_contexts = 0x203,
    create_eq = 0x301,
    destroy_eq = 0x302,
    create_cq = 0x400,
    destroy_cq = 0x401,
    modify_cq = 0x403,
    create_qp = 0x500,
    destroy_qp = 0x501,
    rst2init_qp = 0x502,
    init2rtr_qp = 0x503,
    rtr2rts_qp = 0x504,
    rts2rts_qp = 0x505,
    sqerr2rts_qp = 0x506,
    to_err_qp = 0x507,
    to_rst_qp = 0x50a,
    query_qp = 0x50b,
    mad_ifc = 0x50d,
    init2init_qp = 0x50e,
    create_srq = 0x700,
    destroy_srq = 0x701,
    create_xrc_srq = 0x705,
    destroy_xrc_srq = 0x706,
    query_vport_state = 0x750,
    modify_vport_state = 0x751,
    query_nic_vport_context = 0x754,
    modify_nic_vport_context = 0x755,
    set_roce_address = 0x761,
    query_hca_vport_pkey = 0x765,
    query_vnic_env = 0x76f,
    query_vport_counter = 0x770,
    alloc_q_counter = 0x771,
    dealloc_q_counter = 0x772,
    query_q_counter = 0x773,
    alloc_pd = 0x800,
    dealloc_pd = 0x801,
    alloc_uar = 0x802,
    dealloc_uar = 0x803,
    access_reg = 0x805,
    attach_to_mcg = 0x806,
    detach_from_mcg = 0x807,
    nop = 0x80d,
    alloc_xrcd = 0x80e,
    dealloc_xrcd = 0x80f,
    alloc_transport_domain = 0x816,
    dealloc_transport_domain = 0x817,
    query_cong_statistics = 0x826,
    create_tir = 0x900,
    modify_tir = 0x901,
    destroy_tir = 0x902,
    create_sq = 0x904,
    modify_sq = 0x905,
    destroy_sq = 0x906,
    create_rq = 0x908,
    modify_rq = 0x909,
    destroy_rq = 0x90a,
    create_rmp = 0x90c,
    destroy_rmp = 0x90e,
    create_tis = 0x912,
    destroy_tis = 0x914,
    create_rqt = 0x916,
    modify_rqt = 0x917,
    destroy_rqt = 0x918,
    set_flow_table_root = 0x92f,
    create_flow_table = 0x930,
    destroy_flow_table = 0x931,
    create_flow_group = 0x933,
    destroy_flow_group = 0x934,
    set_flow_table_entry = 0x936,
    delete_flow_table_entry = 0x938,
    modify_flow_table = 0x93c,
};

// The firmware says no, as it may to a driver that has done nothing wrong.
struct Refusal {
    enum Status : uint8_t { internal_error = 1, bad_resource_state = 9, out_of_resources = 0xf };
    Status status;
};

} // namespace lowlat::connectx::command
