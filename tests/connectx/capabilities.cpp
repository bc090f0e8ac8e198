// SPDX-License-Identifier: MIT
// What the model says that it can do: the least with which mlx5_core and mlx5_ib serve RoCE.
#include "tests/connectx/card.hpp"

namespace lowlat::connectx {
namespace {

struct Capability {
    Field field;
    uint64_t value;
};

// Linux 6.1's mlx5_ib does not start without xrc.
constexpr auto general = std::to_array<Capability>({
    {{0x1b6, 2}, 1},        // port_type
    {{0x1b8, 8}, 1},        // num_ports
    {{0x21d, 1}, 1},        // roce
    {{0x23f, 1}, 1},        // rc
    {{0x23e, 1}, 1},        // uc
    {{0x23d, 1}, 1},        // ud
    {{0x23c, 1}, 1},        // xrc
    {{0x21c, 1}, 1},        // eth_net_offloads
    {{0x1a6, 1}, 1},        // nic_flow_table
    {{0x1fc, 4}, 1},        // cqe_version
    {{0x222, 1}, 1},        // cq_moderation
    {{0x215, 1}, 1},        // sctr_data_cqe
    {{0x260, 1}, 1},        // bf
    {{0x26b, 5}, 9},        // log_bf_reg_size
    {{0x24a, 6}, 5},        // uar_sz
    {{0x258, 8}, 12},       // log_pg_sz
    {{0xe8, 1}, 1},         // relaxed_ordering_write
    {{0xd0, 1}, 1},         // relaxed_ordering_write_umr
    {{0x118, 1}, 1},        // umr_extended_translation_offset
    {{0x9b, 5}, 18},        // log_max_qp
    {{0x88, 8}, 15},        // log_max_qp_sz
    {{0xdb, 5}, 16},        // log_max_cq
    {{0xc8, 8}, 22},        // log_max_cq_sz
    {{0xfc, 4}, 6},         // log_max_eq
    {{0xe0, 8}, 22},        // log_max_eq_sz
    {{0xab, 5}, 12},        // log_max_srq
    {{0x80, 8}, 15},        // log_max_srq_sz
    {{0xea, 6}, 16},        // log_max_mkey
    {{0x109, 7}, 64},       // log_max_mrw_sz
    {{0x11a, 6}, 16},       // log_max_klm_list_size
    {{0x32b, 5}, 24},       // log_max_pd
    {{0x1c3, 5}, 30},       // log_max_msg
    {{0x14a, 6}, 4},        // log_max_ra_req_qp
    {{0x15a, 6}, 4},        // log_max_ra_res_qp
    {{0x290, 16}, 1024},    // max_wqe_sz_sq
    {{0x2b0, 16}, 512},     // max_wqe_sz_rq
    {{0x318, 8}, 8},        // log_max_mcg
    {{0x2e7, 25}, 64},      // max_qp_mcg
    {{0x36b, 5}, 12},       // log_max_sq
    {{0x363, 5}, 12},       // log_max_rq
    {{0x393, 5}, 11},       // log_max_rqt_size
    {{0x3db, 5}, 15},       // log_max_wq_sz
    {{0x323, 5}, 16},       // log_max_transport_domain
    {{0x3fb, 5}, 7},        // log_max_current_uc_list
    {{0x3f3, 5}, 7},        // log_max_current_mc_list
    {{0x3eb, 5}, 12},       // log_max_vlan_list
    {{0x186, 10}, 255},     // max_qp_cnt
    {{0x180, 1}, 1},        // out_of_seq_cnt
    {{0x182, 1}, 1},        // retransmission_q_counters
    {{0x1b1, 1}, 1},        // enhanced_error_q_counters
    {{0x4c0, 32}, 1000},    // device_frequency_mhz
    {{0x4e0, 32}, 1000000}, // device_frequency_khz
});

constexpr auto ethernet = std::to_array<Capability>({
    {{0, 1}, 1},     // csum_cap
    {{0x1, 1}, 1},   // vlan_cap
    {{0xb, 5}, 18},  // max_lso_cap
    {{0x14, 4}, 11}, // rss_ind_tbl_cap
    {{0x8, 1}, 1},   // self_lb_en_modifiable
    {{0x12, 2}, 2},  // wqe_inline_mode
});

constexpr auto roce = std::to_array<Capability>({
    {{0x8c, 4}, 7},       // l3_type
    {{0x98, 8}, 5},       // roce_version
    {{0xf0, 16}, 255},    // roce_address_table_size
    {{0xb0, 16}, 4791},   // r_roce_dest_udp_port
    {{0xd0, 16}, 0xc000}, // r_roce_min_src_udp_port
    {{0xc0, 16}, 0xffff}, // r_roce_max_src_udp_port
});

constexpr auto flow_tables = std::to_array<Capability>({
    {{0x200, 1}, 1},   // ft_support
    {{0x203, 1}, 1},   // flow_modify_en
    {{0x204, 1}, 1},   // modify_root
    {{0x205, 1}, 1},   // identified_miss_table_mode
    {{0x206, 1}, 1},   // flow_table_modify
    {{0x238, 8}, 255}, // max_ft_level
    {{0x222, 6}, 16},  // log_max_ft_size
    {{0x278, 8}, 16},  // log_max_ft_num
    {{0x298, 8}, 6},   // log_max_destination
    {{0x2b8, 8}, 16},  // log_max_flow
    {{0x303, 1}, 1},   // outer_ip_version
});

} // namespace

void describe_capabilities(uint32_t type, Span out) {
    const std::map<uint32_t, std::span<const Capability>> by_type = {
        {0, general}, {1, ethernet}, {4, roce}, {7, flow_tables}};
    if (const auto found = by_type.find(type); found != by_type.end())
        for (const Capability &capability : found->second)
            set(out, capability.field, capability.value);
}

} // namespace lowlat::connectx
