// SPDX-License-Identifier: MIT
// A model of a one-port ConnectX, whose cable leads back to itself. It does what a doorbell asks
// at once, so it shows what crosses PCIe and in what order, but not how long anything takes.
// Each function throws a Fault for what a driver must never do.
#pragma once

#include "tests/connectx/objects.hpp"

#include <array>
#include <functional>

namespace lowlat::connectx {

constexpr uint32_t interrupt_vectors = 8;
constexpr uint64_t bar_size = 32U << 20U;
constexpr uint32_t first_uar = 16;
constexpr std::array<uint8_t, 6> mac_address = {2, 0, 0xc0, 0, 0, 1};

// A write of a WQE to a BlueFlame register, as far as it has come.
struct BlueFlameWrite {
    uint64_t start = 0;
    uint32_t qpn = 0;
    Bytes in_memory;
    Bytes written;
    bool is_stray = false;
};

struct Card {
    GuestMemory memory;
    Objects objects;
    std::map<uint32_t, Counts> counts; // by QP number; they outlive the queue pair
    std::function<void(uint32_t vector)> interrupt = [](uint32_t) {};

    uint64_t command_queue = 0;
    uint32_t heartbeat = 0;
    uint32_t last_qpn = 0xff;
    uint32_t last_other_number = 0;
    uint32_t mtu = 1522;
    bool port_enabled = true;
    std::map<uint64_t, BlueFlameWrite> blueflame_writes; // by register

    // What a test can do to it.
    bool cable_plugged = true;
    bool loses_sends_to_self = false;
    bool crashed = false;
    bool cpu_combines_writes = true; // if not, each BlueFlame write counts as a doorbell
    bool forgives_lost_keys = false; // a send whose key has gone fails, and is no Fault
    uint32_t commands_until_failure = 0;
    std::optional<uint32_t> spared_command; // which neither counts nor fails
    std::optional<uint32_t> failed_command;

    [[nodiscard]] bool has_link() const { return port_enabled && cable_plugged; }
};

// registers.cpp
Bytes read_register(Card &card, uint64_t offset, size_t size);
void write_register(Card &card, uint64_t offset, View bytes);
void crash(Card &card);

// doorbells.cpp
void write_blueflame_register(Card &card, uint64_t offset, View bytes);

// firmware.cpp and the files that it calls. A command that returns false is not that file's.
void run_commands(Card &card, uint32_t slots);
bool run_queue_command(Card &card, View in, Span out);
void describe_capabilities(uint32_t type, Span out);

// events.cpp
void raise_event(Card &card, eqe::Type type, Field field, uint32_t value, uint8_t subtype = 0);
void announce_link(Card &card);
void update_event_queue(Card &card, uint32_t eqn, uint32_t consumed, bool arm);
void arm_completion_queue(Card &card, uint32_t uar, View doorbell);
void complete(Card &card, const QueuePair &qp, cqe::Opcode opcode, uint16_t wqe_index, Bytes entry);

// keys.cpp. These return nothing, or false, if the key does not allow the access.
enum class Access { local_read, local_write, remote_read, remote_write };
std::optional<Bytes> read_through(Card &card, const QueuePair &qp, uint32_t key, uint64_t address,
                                  size_t size, Access access);
bool write_through(Card &card, const QueuePair &qp, uint32_t key, uint64_t address, View bytes,
                   Access access);
struct KeyFault : Fault {
    using Fault::Fault;
};
Bytes gather(Card &card, const QueuePair &qp, View segment);
void scatter(Card &card, const QueuePair &qp, View segment, View bytes);
void change_key(Card &card, const QueuePair &qp, View umr_wqe);

// requester.cpp. Retrying returns whether a send is still stalled.
void run_sends(Card &card, QueuePair &qp);
bool retry_and_flush(Card &card);

// responder.cpp
struct Message {
    uint8_t opcode = 0;
    uint32_t service = 0;
    uint32_t source_qpn = 0;
    uint32_t destination_qpn = 0;
    uint32_t psn = 0;
    uint32_t packets = 1;
    uint32_t immediate = 0;
    uint32_t qkey = 0;
    uint32_t rkey = 0;
    uint64_t address = 0;
    bool solicited = false;
    Bytes source_gid, destination_gid, destination_mac;
    Bytes payload; // a read's comes back here
};

enum class Outcome { delivered, lost, no_receive, too_long, no_access };

Outcome deliver(Card &card, Message &message);
void flush_receives(Card &card, QueuePair &qp);

} // namespace lowlat::connectx
