// SPDX-License-Identifier: MIT
// Every size, offset and value that a built program depends on. Lines may be added, never changed,
// except that a structure which states its own size may grow at its end.
#include <lowlat/abi/application.h>
#include <lowlat/abi/attach.h>
#include <lowlat/abi/feed.h>
#include <lowlat/abi/ioctl.h>
#include <lowlat/abi/netlink.h>
#include <lowlat/client.h>
#include <lowlat/stripe.h>

#define SIZE(name, size) _Static_assert(sizeof(struct name) == (size), #name)
#define FIELD(name, field, offset, size)                                                           \
    _Static_assert(offsetof(struct name, field) == (offset) &&                                     \
                       sizeof(((struct name *)0)->field) == (size),                                \
                   #name "." #field)
#define VALUE(name, value) _Static_assert((name) == (value), #name)

SIZE(lowlat_attach_request, 80);
FIELD(lowlat_attach_request, magic, 0, 4);
FIELD(lowlat_attach_request, abi_version, 4, 4);
FIELD(lowlat_attach_request, flags, 8, 4);
FIELD(lowlat_attach_request, reserved, 12, 4);
FIELD(lowlat_attach_request, name, 16, 64);

SIZE(lowlat_attach_reply, 512);
FIELD(lowlat_attach_reply, magic, 0, 4);
FIELD(lowlat_attach_reply, abi_version, 4, 4);
FIELD(lowlat_attach_reply, error, 8, 4);
FIELD(lowlat_attach_reply, reserved, 12, 4);
FIELD(lowlat_attach_reply, message, 16, 496);

SIZE(lowlat_settings, 72);
FIELD(lowlat_settings, wire, 0, 4);
FIELD(lowlat_settings, flags, 4, 4);
FIELD(lowlat_settings, slots, 8, 4);
FIELD(lowlat_settings, slot_size, 12, 4);
FIELD(lowlat_settings, batch, 16, 4);
FIELD(lowlat_settings, cpu, 20, 4);
FIELD(lowlat_settings, idle_ns, 24, 8);
FIELD(lowlat_settings, budget_ns, 32, 8);
FIELD(lowlat_settings, reserved, 40, 32);
FIELD(lowlat_settings, stride, 40, 4);

SIZE(lowlat_packet_sizes, 8);
FIELD(lowlat_packet_sizes, programmed, 0, 4);
FIELD(lowlat_packet_sizes, link, 4, 4);

SIZE(lowlat_holder, 24);
FIELD(lowlat_holder, pid, 0, 4);
FIELD(lowlat_holder, uid, 4, 4);
FIELD(lowlat_holder, command, 8, 16);

SIZE(lowlat_ioc_version, 40);
FIELD(lowlat_ioc_version, abi_version, 0, 4);
FIELD(lowlat_ioc_version, reserved, 4, 4);
FIELD(lowlat_ioc_version, release, 8, 32);

SIZE(lowlat_ioc_measure, 88);
FIELD(lowlat_ioc_measure, settings, 0, 72);
FIELD(lowlat_ioc_measure, memory_size, 72, 8);
FIELD(lowlat_ioc_measure, memory_left, 80, 8);

SIZE(lowlat_ioc_memory, 16);
FIELD(lowlat_ioc_memory, address, 0, 8);
FIELD(lowlat_ioc_memory, fd, 8, 4);
FIELD(lowlat_ioc_memory, reserved, 12, 4);

SIZE(lowlat_ioc_create, 232);
FIELD(lowlat_ioc_create, name, 0, 64);
FIELD(lowlat_ioc_create, device, 64, 64);
FIELD(lowlat_ioc_create, settings, 128, 72);
FIELD(lowlat_ioc_create, memory, 200, 16);
FIELD(lowlat_ioc_create, note, 216, 8);
FIELD(lowlat_ioc_create, note_size, 224, 4);
FIELD(lowlat_ioc_create, port, 228, 4);

SIZE(lowlat_ioc_bind, 152);
FIELD(lowlat_ioc_bind, name, 0, 64);
FIELD(lowlat_ioc_bind, device, 64, 64);
FIELD(lowlat_ioc_bind, memory, 128, 16);
FIELD(lowlat_ioc_bind, port, 144, 4);
FIELD(lowlat_ioc_bind, reserved, 148, 4);

SIZE(lowlat_ioc_get_memory, 64);
FIELD(lowlat_ioc_get_memory, name, 0, 64);

SIZE(lowlat_ioc_attach, 112);
FIELD(lowlat_ioc_attach, name, 0, 64);
FIELD(lowlat_ioc_attach, holder, 64, 24);
FIELD(lowlat_ioc_attach, memory, 88, 16);
FIELD(lowlat_ioc_attach, flags, 104, 4);
FIELD(lowlat_ioc_attach, reserved, 108, 4);

SIZE(lowlat_header, 80);
FIELD(lowlat_header, magic, 0, 4);
FIELD(lowlat_header, abi_version, 4, 4);
FIELD(lowlat_header, header_size, 8, 4);
FIELD(lowlat_header, optional_features, 12, 4);
FIELD(lowlat_header, required_features, 16, 4);
FIELD(lowlat_header, generation, 20, 4);
FIELD(lowlat_header, wire, 24, 4);
FIELD(lowlat_header, clock, 28, 4);
FIELD(lowlat_header, memory_size, 32, 8);
FIELD(lowlat_header, descriptor_format, 40, 4);
FIELD(lowlat_header, descriptor_size, 44, 4);
FIELD(lowlat_header, inline_offset, 48, 4);
FIELD(lowlat_header, inline_room, 52, 4);
FIELD(lowlat_header, ring_pairs, 56, 4);
FIELD(lowlat_header, ring_pair_size, 60, 4);
FIELD(lowlat_header, ring_pairs_offset, 64, 8);
FIELD(lowlat_header, status_offset, 72, 8);

SIZE(lowlat_ring_pair, 144);
FIELD(lowlat_ring_pair, descriptors, 0, 4);
FIELD(lowlat_ring_pair, slots, 4, 4);
FIELD(lowlat_ring_pair, slot_size, 8, 4);
FIELD(lowlat_ring_pair, slot_stride, 12, 4);
FIELD(lowlat_ring_pair, rx_first, 16, 4);
FIELD(lowlat_ring_pair, rx_kept, 20, 4);
FIELD(lowlat_ring_pair, tx_first, 24, 4);
FIELD(lowlat_ring_pair, rx_slots, 28, 4);
FIELD(lowlat_ring_pair, rx_descriptors_offset, 32, 8);
FIELD(lowlat_ring_pair, tx_descriptors_offset, 40, 8);
FIELD(lowlat_ring_pair, rx_slots_offset, 48, 8);
FIELD(lowlat_ring_pair, tx_slots_offset, 56, 8);
FIELD(lowlat_ring_pair, rx_marks_offset, 64, 8);
FIELD(lowlat_ring_pair, rx_progress_offset, 72, 8);
FIELD(lowlat_ring_pair, tx_progress_offset, 80, 8);
FIELD(lowlat_ring_pair, kick_offset, 88, 8);
FIELD(lowlat_ring_pair, release_offset, 96, 8);
FIELD(lowlat_ring_pair, wait_offset, 104, 8);
FIELD(lowlat_ring_pair, tx_marks_offset, 112, 8);
FIELD(lowlat_ring_pair, rx_envelopes_offset, 120, 8);
FIELD(lowlat_ring_pair, tx_addresses_offset, 128, 8);
FIELD(lowlat_ring_pair, metadata_offset, 136, 8);

SIZE(lowlat_status_line, 16);
FIELD(lowlat_status_line, state, 0, 4);
FIELD(lowlat_status_line, generation, 4, 4);
FIELD(lowlat_status_line, largest_send, 8, 4);

SIZE(lowlat_address, 24);
FIELD(lowlat_address, gid, 0, 16);
FIELD(lowlat_address, qpn, 16, 4);

SIZE(lowlat_rx_envelope, 64);
FIELD(lowlat_rx_envelope, grh, 0, 40);
FIELD(lowlat_rx_envelope, sender, 40, 24);

SIZE(lowlat_metadata, 96);
FIELD(lowlat_metadata, flags, 0, 4);
FIELD(lowlat_metadata, psn, 4, 4);
FIELD(lowlat_metadata, crc, 8, 4);
FIELD(lowlat_metadata, frame_number, 12, 4);
FIELD(lowlat_metadata, bytes_written, 16, 8);
FIELD(lowlat_metadata, frame_seconds, 24, 8);
FIELD(lowlat_metadata, metadata_seconds, 32, 8);
FIELD(lowlat_metadata, frame_ns, 40, 4);
FIELD(lowlat_metadata, metadata_ns, 44, 4);

SIZE(lowlat_kick_line, 4);
FIELD(lowlat_kick_line, kick_wanted, 0, 4);

SIZE(lowlat_rx_progress_line, 4);
FIELD(lowlat_rx_progress_line, rx_intact, 0, 4);

SIZE(lowlat_tx_progress_line, 8);
FIELD(lowlat_tx_progress_line, tx_done, 0, 4);
FIELD(lowlat_tx_progress_line, tx_failed, 4, 4);

SIZE(lowlat_release_line, 4);
FIELD(lowlat_release_line, rx_released, 0, 4);

SIZE(lowlat_wait_line, 16);
FIELD(lowlat_wait_line, ticket, 0, 4);
FIELD(lowlat_wait_line, events, 4, 4);
FIELD(lowlat_wait_line, rx_next, 8, 4);
FIELD(lowlat_wait_line, tx_done, 12, 4);

SIZE(lowlat_rx_descriptor, 32);
FIELD(lowlat_rx_descriptor, sequence, 0, 4);
FIELD(lowlat_rx_descriptor, length, 4, 4);
FIELD(lowlat_rx_descriptor, slot, 8, 4);
FIELD(lowlat_rx_descriptor, flags, 12, 4);
FIELD(lowlat_rx_descriptor, lost_before, 16, 4);
FIELD(lowlat_rx_descriptor, sender, 20, 4);
FIELD(lowlat_rx_descriptor, arrival_ns, 24, 8);

SIZE(lowlat_tx_descriptor, 32);
FIELD(lowlat_tx_descriptor, sequence, 0, 4);
FIELD(lowlat_tx_descriptor, length, 4, 4);
FIELD(lowlat_tx_descriptor, slot, 8, 4);
FIELD(lowlat_tx_descriptor, flags, 12, 4);
FIELD(lowlat_tx_descriptor, answers, 16, 4);
FIELD(lowlat_tx_descriptor, destination, 20, 4);
FIELD(lowlat_tx_descriptor, reserved, 24, 8);

SIZE(lowlat_path, 80);
FIELD(lowlat_path, local_gid, 0, 16);
FIELD(lowlat_path, peer_gid, 16, 16);
FIELD(lowlat_path, peer_mac, 32, 6);
FIELD(lowlat_path, hop_limit, 38, 1);
FIELD(lowlat_path, traffic_class, 39, 1);
FIELD(lowlat_path, gid_index, 40, 4);
FIELD(lowlat_path, mtu, 44, 4);
FIELD(lowlat_path, peer_qpn, 48, 4);
FIELD(lowlat_path, peer_psn, 52, 4);
FIELD(lowlat_path, local_psn, 56, 4);
FIELD(lowlat_path, qkey, 60, 4);
FIELD(lowlat_path, reserved, 64, 16);

SIZE(lowlat_bucket, 24);
FIELD(lowlat_bucket, low_ns, 0, 8);
FIELD(lowlat_bucket, high_ns, 8, 8);
FIELD(lowlat_bucket, count, 16, 8);

SIZE(lowlat_worst, 16);
FIELD(lowlat_worst, turnaround_ns, 0, 8);
FIELD(lowlat_worst, at_ns, 8, 8);

SIZE(lowlat_message, 64);
FIELD(lowlat_message, data, 0, 8);
FIELD(lowlat_message, length, 8, 4);
FIELD(lowlat_message, sequence, 12, 4);
FIELD(lowlat_message, slot, 16, 4);
FIELD(lowlat_message, flags, 20, 4);
FIELD(lowlat_message, lost_before, 24, 4);
FIELD(lowlat_message, sender, 28, 4);
FIELD(lowlat_message, arrival_ns, 32, 8);
FIELD(lowlat_message, reserved, 40, 24);

SIZE(lowlat_buffer, 64);
FIELD(lowlat_buffer, data, 0, 8);
FIELD(lowlat_buffer, capacity, 8, 4);
FIELD(lowlat_buffer, length, 12, 4);
FIELD(lowlat_buffer, slot, 16, 4);
FIELD(lowlat_buffer, flags, 20, 4);
FIELD(lowlat_buffer, answers, 24, 4);
FIELD(lowlat_buffer, destination, 28, 4);
FIELD(lowlat_buffer, sequence, 32, 4);

SIZE(lowlat_stripe_info, 64);
FIELD(lowlat_stripe_info, state, 0, 4);
FIELD(lowlat_stripe_info, members, 4, 4);
FIELD(lowlat_stripe_info, slots, 8, 4);
FIELD(lowlat_stripe_info, slot_size, 12, 4);
FIELD(lowlat_stripe_info, sent, 16, 8);
FIELD(lowlat_stripe_info, confirmed, 24, 8);
FIELD(lowlat_stripe_info, received, 32, 8);
FIELD(lowlat_stripe_info, reserved, 40, 24);

SIZE(lowlat_info, 64);
FIELD(lowlat_info, state, 0, 4);
FIELD(lowlat_info, generation, 4, 4);
FIELD(lowlat_info, wire, 8, 4);
FIELD(lowlat_info, slots, 12, 4);
FIELD(lowlat_info, slot_size, 16, 4);
FIELD(lowlat_info, largest_send, 20, 4);
FIELD(lowlat_info, metadata, 24, 4);

VALUE(LOWLAT_ATTACH_MAGIC, 0x74616c61);
VALUE(LOWLAT_ATTACH_MESSAGE_SIZE, 496);
VALUE(LOWLAT_ATTACH_KEEP_HOT, 1);
VALUE(LOWLAT_ATTACH_TAGGED_WORDS, 2);
VALUE(LOWLAT_REQUIRED_TAGGED_WORDS, 2);
VALUE(LOWLAT_WORD_TAG, 0x8000000000000000);
VALUE(LOWLAT_DISPLACED_SHIFT, 16);
VALUE(LOWLAT_FD_MEMORY, 0);
VALUE(LOWLAT_FD_NOTIFY, 1);
VALUE(LOWLAT_FD_KICK, 2);
VALUE(LOWLAT_FD_LEASE, 3);
VALUE(LOWLAT_FD_COUNT, 4);
VALUE(LOWLAT_ABI_VERSION, 1);
VALUE(LOWLAT_NAME_SIZE, 64);
VALUE(LOWLAT_DEVICE_SIZE, 64);
VALUE(LOWLAT_COMMAND_SIZE, 16);
VALUE(LOWLAT_IDLE_NEVER, ~0ULL);
VALUE(LOWLAT_SETTING_REFLECT, 1);
VALUE(LOWLAT_WIRE_HSB, 1);
VALUE(LOWLAT_WIRE_LOOP, 2);
VALUE(LOWLAT_STATE_DOWN, 0);
VALUE(LOWLAT_STATE_READY, 1);
VALUE(LOWLAT_STATE_UP, 2);
VALUE(LOWLAT_STATE_FAILED, 3);
VALUE(LOWLAT_STATE_REMOVED, 4);
VALUE(LOWLAT_IOC_TYPE, 185);
VALUE(LOWLAT_IOC_VERSION, 0x8028b940);
VALUE(LOWLAT_IOC_MEASURE, 0xc058b941);
VALUE(LOWLAT_IOC_CREATE, 0x40e8b942);
VALUE(LOWLAT_IOC_BIND, 0x4098b943);
VALUE(LOWLAT_IOC_GET_MEMORY, 0x4040b944);
VALUE(LOWLAT_IOC_ATTACH, 0x4070b945);
VALUE(LOWLAT_MEMORY_MAGIC, 0x74616c6c);
VALUE(LOWLAT_LINE_SIZE, 128);
VALUE(LOWLAT_DESCRIPTOR_FORMAT_1, 1);
VALUE(LOWLAT_CLOCK_MONOTONIC, 1);
VALUE(LOWLAT_OPTIONAL_ALWAYS_HOT, 1);
VALUE(LOWLAT_OPTIONAL_DROPS_WHEN_FULL, 2);
VALUE(LOWLAT_OPTIONAL_MORTAL, 4);
VALUE(LOWLAT_REQUIRED_SHARED_SLOTS, 1);
VALUE(LOWLAT_KICK_ON_SEND, 1);
VALUE(LOWLAT_KICK_ON_RELEASE, 2);
VALUE(LOWLAT_WAIT_RX, 1);
VALUE(LOWLAT_WAIT_TX, 2);
VALUE(LOWLAT_RX_INLINE, 1);
VALUE(LOWLAT_RX_RESYNC, 2);
VALUE(LOWLAT_TX_INLINE, 1);
VALUE(LOWLAT_TX_REPLY, 2);
VALUE(LOWLAT_TX_RX_SLOT, 4);
VALUE(LOWLAT_CMD_UNSPEC, 0);
VALUE(LOWLAT_CMD_GET, 1);
VALUE(LOWLAT_CMD_REMOVE, 2);
VALUE(LOWLAT_CMD_CONNECT, 3);
VALUE(LOWLAT_CMD_SET_NOTE, 4);
VALUE(LOWLAT_CMD_STATE_EVENT, 5);
VALUE(LOWLAT_CMD_DEVICE_EVENT, 6);
VALUE(LOWLAT_A_UNSPEC, 0);
VALUE(LOWLAT_A_PAD, 1);
VALUE(LOWLAT_A_NAME, 2);
VALUE(LOWLAT_A_STATE, 3);
VALUE(LOWLAT_A_GENERATION, 4);
VALUE(LOWLAT_A_SETTINGS, 5);
VALUE(LOWLAT_A_NOTE, 6);
VALUE(LOWLAT_A_STRIDE, 7);
VALUE(LOWLAT_A_MEMORY_SIZE, 8);
VALUE(LOWLAT_A_DEVICE, 9);
VALUE(LOWLAT_A_QPN, 10);
VALUE(LOWLAT_A_RKEY, 11);
VALUE(LOWLAT_A_BASE, 12);
VALUE(LOWLAT_A_PATH, 13);
VALUE(LOWLAT_A_HOLDER, 14);
VALUE(LOWLAT_A_COUNTERS, 15);
VALUE(LOWLAT_A_HISTOGRAM, 16);
VALUE(LOWLAT_A_WORST, 17);
VALUE(LOWLAT_C_UNSPEC, 0);
VALUE(LOWLAT_C_PAD, 1);
VALUE(LOWLAT_C_RX_MESSAGES, 2);
VALUE(LOWLAT_C_RX_BYTES, 3);
VALUE(LOWLAT_C_RX_LOST, 4);
VALUE(LOWLAT_C_RX_DROPPED, 5);
VALUE(LOWLAT_C_RX_OVERRUN, 6);
VALUE(LOWLAT_C_RX_RESYNCS, 7);
VALUE(LOWLAT_C_RX_INVALID, 8);
VALUE(LOWLAT_C_TX_MESSAGES, 9);
VALUE(LOWLAT_C_TX_BYTES, 10);
VALUE(LOWLAT_C_TX_FAILED, 11);
VALUE(LOWLAT_C_QP_RESETS, 12);
VALUE(LOWLAT_C_BUDGET_MISSES, 13);
VALUE(LOWLAT_C_BACKLOG, 14);
VALUE(LOWLAT_C_LAST_MESSAGE_AGE_NS, 15);
VALUE(LOWLAT_C_LONGEST_STALL_NS, 16);
VALUE(LOWLAT_C_TURNAROUND_SUM_NS, 17);
VALUE(LOWLAT_C_EMPTY_TURNS, 18);
VALUE(LOWLAT_C_EMPTY_TURNS_NS, 19);
VALUE(LOWLAT_WIRE_RC, 3);
VALUE(LOWLAT_WIRE_UD, 4);
VALUE(LOWLAT_SETTING_METADATA, 2);
VALUE(LOWLAT_TO_SLOT_ADDRESS, 0x7fffffff);
VALUE(LOWLAT_CMD_SET_ROUTE, 7);
VALUE(LOWLAT_CMD_JOIN, 8);
VALUE(LOWLAT_CMD_ROUTE_EVENT, 9);
VALUE(LOWLAT_A_ADDRESS, 18);
VALUE(LOWLAT_A_WANTED, 19);
VALUE(LOWLAT_A_GROUPS, 20);
VALUE(LOWLAT_A_FAULT, 21);
VALUE(LOWLAT_FAULT_NONE, 0);
VALUE(LOWLAT_FAULT_OTHER, 1);
VALUE(LOWLAT_FAULT_TOO_LONG, 2);
VALUE(LOWLAT_FAULT_REFUSED, 3);
VALUE(LOWLAT_FAULT_UNANSWERED, 4);
VALUE(LOWLAT_FOREVER, -1);
VALUE(LOWLAT_SLEEP, 1);
VALUE(LOWLAT_KEEP_HOT, 2);
VALUE(LOWLAT_SETTING_DIRECT_ON, 4);
VALUE(LOWLAT_SETTING_DIRECT_OFF, 8);
VALUE(LOWLAT_A_DATAPATH, 22);
VALUE(LOWLAT_A_COMPLETION_ERROR, 23);
VALUE(LOWLAT_A_PACKET_SIZES, 24);
VALUE(LOWLAT_CMD_SET_PACKET_SIZES, 10);
VALUE(LOWLAT_CMD_GET_DESTINATIONS, 11);
VALUE(LOWLAT_A_DESTINATIONS, 25);
VALUE(LOWLAT_SETTING_PAGE_NUMBERING, 16);
VALUE(LOWLAT_MAX_STRIDE, 134217728);
VALUE(LOWLAT_USUAL_PACKET_SIZE, 1408);
VALUE(LOWLAT_MAX_PACKET_SIZE, 4096);

SIZE(lowlat_completion_error, 8);
FIELD(lowlat_completion_error, status, 0, 4);
FIELD(lowlat_completion_error, vendor_error, 4, 4);

SIZE(lowlat_datapath, 32);
FIELD(lowlat_datapath, direct, 0, 4);
FIELD(lowlat_datapath, obstacle, 4, 4);
FIELD(lowlat_datapath, cause, 8, 4);
FIELD(lowlat_datapath, blueflame_tried, 12, 4);
FIELD(lowlat_datapath, blueflame_arrived, 16, 4);
FIELD(lowlat_datapath, reserved, 20, 12);

SIZE(lowlat_orders, 264);
FIELD(lowlat_orders, version, 0, 4);
FIELD(lowlat_orders, generation, 4, 4);
FIELD(lowlat_orders, removed, 8, 4);
FIELD(lowlat_orders, has_link, 12, 4);
FIELD(lowlat_orders, port, 16, 4);
FIELD(lowlat_orders, has_path, 20, 4);
FIELD(lowlat_orders, binding, 24, 4);
FIELD(lowlat_orders, run, 28, 4);
FIELD(lowlat_orders, device, 40, 64);
FIELD(lowlat_orders, settings, 104, 72);
FIELD(lowlat_orders, packet_sizes, 176, 8);
FIELD(lowlat_orders, path, 184, 80);

SIZE(lowlat_report, 128);
FIELD(lowlat_report, version, 0, 4);
FIELD(lowlat_report, obeyed, 4, 4);
FIELD(lowlat_report, state, 8, 4);
FIELD(lowlat_report, error, 12, 4);
FIELD(lowlat_report, qpn, 16, 4);
FIELD(lowlat_report, rkey, 20, 4);
FIELD(lowlat_report, rx_first, 24, 4);
FIELD(lowlat_report, completion_error, 88, 8);
FIELD(lowlat_report, datapath, 96, 32);

SIZE(lowlat_mailbox, 11488);
FIELD(lowlat_mailbox, orders, 0, 264);
FIELD(lowlat_mailbox, report, 512, 128);
FIELD(lowlat_mailbox, release, 640, 4);
FIELD(lowlat_mailbox, stats, 768, 10720);

SIZE(lowlat_tap_request, 84);
FIELD(lowlat_tap_request, attach, 0, 80);
FIELD(lowlat_tap_request, snap_length, 80, 4);

SIZE(lowlat_fallback, 272);
FIELD(lowlat_fallback, when_mask, 0, 8);
FIELD(lowlat_fallback, when_value, 8, 8);
FIELD(lowlat_fallback, when_offset, 16, 4);
FIELD(lowlat_fallback, copy_from, 20, 4);
FIELD(lowlat_fallback, copy_to, 24, 4);
FIELD(lowlat_fallback, copy_length, 28, 4);
FIELD(lowlat_fallback, length, 32, 4);
FIELD(lowlat_fallback, payload, 36, 236);

SIZE(lowlat_feed_header, 32);
FIELD(lowlat_feed_header, entries_offset, 0, 8);
FIELD(lowlat_feed_header, entries, 8, 4);
FIELD(lowlat_feed_header, entry_size, 12, 4);
FIELD(lowlat_feed_header, room, 16, 4);

SIZE(lowlat_feed_entry, 32);
FIELD(lowlat_feed_entry, number, 0, 8);
FIELD(lowlat_feed_entry, time_ns, 8, 8);
FIELD(lowlat_feed_entry, kind, 16, 4);
FIELD(lowlat_feed_entry, length, 20, 4);
FIELD(lowlat_feed_entry, immediate, 24, 4);
FIELD(lowlat_feed_entry, frame, 28, 4);
FIELD(lowlat_feed_entry, tail, 28, 4);

SIZE(lowlat_ioc_tap, 72);
FIELD(lowlat_ioc_tap, name, 0, 64);
FIELD(lowlat_ioc_tap, snap_length, 64, 4);

SIZE(lowlat_miss, 48);
FIELD(lowlat_miss, id, 0, 8);
FIELD(lowlat_miss, at_ns, 8, 8);
FIELD(lowlat_miss, count, 16, 8);
FIELD(lowlat_miss, poller_ns, 24, 8);
FIELD(lowlat_miss, decoder_ns, 32, 8);
FIELD(lowlat_miss, frame, 40, 4);
FIELD(lowlat_miss, cause, 44, 4);

SIZE(lowlat_stats, 10720);
FIELD(lowlat_stats, last_message_at, 0, 8);
FIELD(lowlat_stats, budget_ns, 8, 8);
FIELD(lowlat_stats, unremarkable_ns, 16, 8);
FIELD(lowlat_stats, counters, 24, 384);
FIELD(lowlat_stats, worst_version, 408, 4);
FIELD(lowlat_stats, worst, 416, 64);
FIELD(lowlat_stats, buckets, 480, 4096);
FIELD(lowlat_stats, misses, 4576, 6144);

FIELD(lowlat_settings, deadline_ns, 48, 8);
FIELD(lowlat_attach_request, features, 12, 4);
FIELD(lowlat_attach_reply, features, 12, 4);
VALUE(LOWLAT_PACKET_FRAME, 1);
VALUE(LOWLAT_PACKET_DROPPED_FRAME, 2);
VALUE(LOWLAT_PACKET_REPLY, 3);
VALUE(LOWLAT_PACKET_FALLBACK, 4);
VALUE(LOWLAT_PACKET_SEND, 5);
VALUE(LOWLAT_CMD_SET_FALLBACK, 12);
VALUE(LOWLAT_CMD_SET_STANDBY, 13);
VALUE(LOWLAT_CMD_VACANCY_EVENT, 14);
VALUE(LOWLAT_CMD_RETUNE, 15);
VALUE(LOWLAT_CMD_GET_MISSES, 16);
VALUE(LOWLAT_CMD_START_RUN, 17);
VALUE(LOWLAT_A_FALLBACK, 26);
VALUE(LOWLAT_A_STANDBY, 27);
VALUE(LOWLAT_A_MISSES, 28);
VALUE(LOWLAT_C_RX_ABANDONED, 20);
VALUE(LOWLAT_C_TX_FALLBACKS, 21);
VALUE(LOWLAT_C_TX_LATE_DROPPED, 22);
VALUE(LOWLAT_C_LAST_TAKEOVER_NS, 23);
VALUE(LOWLAT_C_MISSES_POLLER, 24);
VALUE(LOWLAT_C_MISSES_DECODER, 25);
VALUE(LOWLAT_C_MISSES_RING_FULL, 26);
VALUE(LOWLAT_C_MISSES_NO_APPLICATION, 27);
VALUE(LOWLAT_C_MISSES_INVALID, 28);
VALUE(LOWLAT_ATTACH_STANDBY, 4);
VALUE(LOWLAT_ATTACH_TAP, 8);
VALUE(LOWLAT_ATTACH_CABLE, 16);
VALUE(LOWLAT_FEATURE_OWN_ENGINE, 1);
VALUE(LOWLAT_REQUIRED_OWN_ENGINE, 4);
VALUE(LOWLAT_IOC_TAP, 0x4048b946);
VALUE(LOWLAT_FEED_BUSY, 0x8000000000000000);
VALUE(LOWLAT_BUCKET_BITS, 4);
VALUE(LOWLAT_STANDBY, 8);

FIELD(lowlat_settings, workers, 44, 4);
FIELD(lowlat_settings, steer_offset, 56, 4);
FIELD(lowlat_settings, steer_length, 60, 4);
FIELD(lowlat_ioc_attach, worker, 108, 4);
FIELD(lowlat_info, worker, 28, 4);
FIELD(lowlat_info, workers, 32, 4);
FIELD(lowlat_info, tx_slots, 36, 4);

SIZE(lowlat_seat, 16);
FIELD(lowlat_seat, worker, 0, 4);
FIELD(lowlat_seat, workers, 4, 4);
FIELD(lowlat_seat, header_offset, 8, 8);

SIZE(lowlat_worker_reply, 528);
FIELD(lowlat_worker_reply, attach, 0, 512);
FIELD(lowlat_worker_reply, seat, 512, 16);

SIZE(lowlat_worker_counters, 56);
FIELD(lowlat_worker_counters, rx_messages, 0, 8);
FIELD(lowlat_worker_counters, rx_dropped, 8, 8);
FIELD(lowlat_worker_counters, rx_overrun, 16, 8);
FIELD(lowlat_worker_counters, rx_abandoned, 24, 8);
FIELD(lowlat_worker_counters, tx_messages, 32, 8);
FIELD(lowlat_worker_counters, tx_late_dropped, 40, 8);
FIELD(lowlat_worker_counters, budget_misses, 48, 8);

SIZE(lowlat_worker_report, 96);
FIELD(lowlat_worker_report, state, 0, 4);
FIELD(lowlat_worker_report, backlog, 4, 4);
FIELD(lowlat_worker_report, header_offset, 8, 8);
FIELD(lowlat_worker_report, holder, 16, 24);
FIELD(lowlat_worker_report, counters, 40, 56);

VALUE(LOWLAT_A_WORKERS, 29);
VALUE(LOWLAT_FEATURE_WORKERS, 2);
VALUE(LOWLAT_WORKER_FREE, 0);
VALUE(LOWLAT_WORKER_ATTACHED, 1);
VALUE(LOWLAT_WORKER_VACANT, 2);
