// SPDX-License-Identifier: MIT
// The structures that the model shares with a driver. The fields have the driver's own names.
// Nothing here comes from core/, so that one mistake cannot be on both sides of a test.
#pragma once

#include "tests/connectx/bytes.hpp"

namespace lowlat::connectx {

constexpr size_t page_size = 4096;
constexpr uint32_t mask_24_bits = 0xffffff;

// A queue pair's context.
namespace qpc {
constexpr size_t size = 232;
constexpr Field state{0, 4}, st{0x8, 8}, pd{0x28, 24}, mtu{0x40, 3};
constexpr Field log_rq_size{0x49, 4}, log_rq_stride{0x4d, 3}, no_sq{0x50, 1}, log_sq_size{0x51, 4};
constexpr Field uar_page{0x68, 24}, user_index{0x88, 24}, log_page_size{0xa3, 5};
constexpr Field remote_qpn{0xa8, 24}, primary_address_path{0xc0, 352};
constexpr Field ack_timeout{0x100, 5}, src_addr_index{0x108, 8}, rgid{0x140, 128};
constexpr Field vhca_port_num{0x1e8, 8}, rmac{0x1f0, 48};
constexpr Field retry_count{0x38d, 3}, rnr_retry{0x390, 3}, next_send_psn{0x3c8, 24};
constexpr Field cqn_snd{0x3e8, 24}, rre{0x490, 1}, rwe{0x491, 1}, page_offset{0x494, 6};
constexpr Field next_rcv_psn{0x4a8, 24}, cqn_rcv{0x4e8, 24}, dbr_addr{0x500, 64};
constexpr Field q_key{0x540, 32}, rq_type{0x565, 3}, cs_res{0x638, 8};
} // namespace qpc

// A memory key's.
namespace mkc {
constexpr size_t size = 64;
constexpr Field free{0x1, 1}, rw{0x12, 1}, rr{0x13, 1}, lw{0x14, 1}, lr{0x15, 1};
constexpr Field access_mode{0x16, 2}, mkey_7_0{0x38, 8}, length64{0x60, 1}, pd{0x68, 24};
constexpr Field start_addr{0x80, 64}, len{0xc0, 64}, translations_octword_size{0x1a0, 32};
constexpr Field log_page_size{0x1da, 6};
} // namespace mkc

namespace cqc {
constexpr Field cqe_sz{0x8, 3}, oi{0xe, 1}, page_offset{0x54, 6}, log_cq_size{0x63, 5};
constexpr Field uar_page{0x68, 24}, c_eqn{0xb8, 8}, log_page_size{0xc3, 5}, dbr_addr{0x1c0, 64};
} // namespace cqc

namespace eqc {
constexpr Field log_eq_size{0x63, 5}, intr{0xb4, 12}, log_page_size{0xc3, 5};
} // namespace eqc

// An Ethernet queue's.
namespace wq {
constexpr Field uar_page{0x68, 24}, dbr_addr{0x80, 64}, log_wq_pg_sz{0x113, 5}, log_wq_sz{0x11b, 5};
} // namespace wq

namespace gid_entry {
constexpr Field gid{0, 128}, roce_version{0xd8, 8};
} // namespace gid_entry

namespace wqe {
constexpr size_t block = 64;
constexpr size_t segment = 16;
constexpr Field index{8, 16}, opcode{24, 8}, qpn{32, 24}, segments{58, 6};
constexpr Field signalled{92, 1}, solicited{94, 1}, immediate{96, 32};

enum Opcode : uint8_t {
    nop = 0,
    write = 8,
    write_with_immediate = 9,
    send = 0xa,
    send_with_immediate = 0xb,
    read = 0x10,
    umr = 0x25,
};
} // namespace wqe

namespace data_segment {
constexpr Field is_inline{0, 1}, length{1, 31}, lkey{32, 32}, address{64, 64};
constexpr size_t inline_offset = 4;
constexpr uint32_t end_of_list = 0x100;
} // namespace data_segment

namespace remote_segment {
constexpr Field address{0, 64}, rkey{64, 32};
} // namespace remote_segment

namespace datagram_segment {
constexpr size_t size = 48;
constexpr Field qkey{0, 32}, qpn{72, 24}, rmac{160, 48}, gid_index{228, 8}, rgid{256, 128};
} // namespace datagram_segment

namespace cqe {
constexpr size_t size = 64;
constexpr size_t most_payload = 32;
constexpr Field has_grh{195, 1}, l3_type{198, 2}, source_qpn{200, 24}, user_index{264, 24};
constexpr Field immediate{288, 32}, length{352, 32}, syndrome{440, 8}, wqe_opcode{448, 8};
constexpr Field qpn{456, 24}, wqe_index{480, 16};
constexpr Field opcode{504, 4}, has_payload{509, 1}, solicited{510, 1}, owner{511, 1};

enum Opcode : uint8_t {
    sent = 0,
    written_with_immediate = 1,
    received = 2,
    received_with_immediate = 3,
    send_failed = 13,
    receive_failed = 14,
};
} // namespace cqe

enum class Syndrome : uint8_t {
    none = 0,
    local_length = 1,
    local_protection = 4,
    flushed = 5,
    remote_invalid_request = 0x12,
    remote_access = 0x13,
    retries_exceeded = 0x15,
    rnr_retries_exceeded = 0x16,
};

namespace eqe {
constexpr size_t size = 64;
constexpr Field type{8, 8}, subtype{24, 8}, owner{511, 1};
constexpr Field command_slots{256, 32}, port{320, 4}, number{456, 24};

enum Type : uint8_t {
    completion = 0,
    qp_catastrophe = 5,
    port_change = 9,
    command = 0xa,
    qp_access_error = 0x11,
};
} // namespace eqe

} // namespace lowlat::connectx
