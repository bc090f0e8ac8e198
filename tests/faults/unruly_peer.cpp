// SPDX-License-Identifier: MIT
// Holds a channel and is its peer too, so as to see every byte that a bad packet changes.
#include "tests/faults/attached.hpp"
#include "tests/faults/programs.hpp"
#include "tests/faults/wire.hpp"
#include "tools/ctl/daemon_client.hpp"

#include <algorithm>
#include <sys/utsname.h>

namespace lowlat::test {
namespace {

using namespace std::chrono_literals;
using Counter = ChannelStats::Counter ChannelStats::*;

// A channel with a pattern in every byte that is not the engine's or a client's to write.
class Watched {
public:
    explicit Watched(const std::string &name)
        : channel_(attach(name, LOWLAT_KEEP_HOT)), memory_(memory_of(channel_)),
          pair_(*lowlat_ring_pair_of(memory_.data())) {
        Random random(1);
        scramble(random, memory_.subspan(pair_.tx_slots_offset));
        before_.assign(memory_.begin(), memory_.end());
    }

    void allow(uint64_t offset, uint64_t size) {
        std::ranges::copy(memory_.subspan(offset, size), &before_.at(offset));
    }

    // With envelopes, and the place where the excess of a datagram lands.
    void allow_descriptors() {
        allow(pair_.rx_descriptors_offset, pair_.tx_slots_offset - pair_.rx_descriptors_offset);
    }

    void allow_messages() {
        allow_descriptors();
        allow(pair_.rx_slots_offset, uint64_t{pair_.rx_slots} * pair_.slot_stride);
    }

    // The engine may write these two lines at any time.
    void expect_unchanged(std::string_view after) {
        allow(pair_.rx_progress_offset, sizeof(lowlat_rx_progress_line));
        allow(static_cast<const lowlat_header *>(channel_->memory)->status_offset,
              sizeof(lowlat_status_line));
        const auto changed = std::ranges::mismatch(memory_, before_).in1;
        require(changed == memory_.end(), "after {}, byte {} of {} has changed", after,
                changed - memory_.begin(), channel_->name);
    }

    void drain() {
        for (lowlat_message message{}; lowlat_receive(channel_.get(), &message, 1, 0) == 1;)
            lowlat_release(channel_.get(), &message, 1);
        allow(pair_.release_offset, sizeof(lowlat_release_line));
        allow(pair_.rx_marks_offset, pair_.descriptors * sizeof(uint32_t));
    }

private:
    Attached channel_;
    std::span<std::byte> memory_;
    lowlat_ring_pair pair_;
    std::vector<std::byte> before_;
};

class UnrulyPeer {
public:
    explicit UnrulyPeer(const Arguments &arguments)
        : wire_(arguments.at(0)), flood_(std::stoul(arguments.at(1))),
          info_(daemon_.call<ChannelInfo>("GetChannel", arguments.at(2))), victim_(arguments.at(2)),
          other_(arguments.at(3)) {
        for (const std::string &key : std::span(arguments).subspan(4))
            if (const uint64_t number = std::stoul(key, nullptr, 16); number != info_.rkey)
                keys_.push_back(number);
    }

    void run() {
        if (info_.wire == "hsb")
            abuse_frames();
        else if (info_.wire == "rc")
            abuse_connection();
        else
            abuse_datagrams();
        flood();
        const auto after = daemon_.call<ChannelInfo>("GetChannel", info_.name);
        require(after.qpn == info_.qpn && after.rkey == info_.rkey && after.state == "up",
                "the channel has not carried on as it was");
    }

private:
    uint64_t count(Counter counter) {
        return (daemon_.call<std::vector<ChannelStats>>("GetStats", info_.name).at(0).*counter)
            .value_or(0);
    }

    void await(std::string_view what, Counter counter, uint64_t expected) {
        const auto deadline = std::chrono::steady_clock::now() + 30s;
        while (count(counter) < expected && std::chrono::steady_clock::now() < deadline)
            std::this_thread::sleep_for(10ms);
        require(count(counter) == expected, "after {}, the count is {}, not {}", what,
                count(counter), expected);
    }

    void send(const Packet &packet) { require(wire_.send(packet), "cannot send"); }

    void expect_counted(std::string_view what, const Packet &packet, Counter counter) {
        const uint64_t before = count(counter);
        send(packet);
        await(what, counter, before + 1);
    }

    void expect_no_change(std::string_view what) {
        victim_.expect_unchanged(what);
        other_.expect_unchanged(what);
    }

    Packet sound() {
        const uint64_t number = number_++;
        Packet packet =
            frame(info_.qpn.value_or(0), info_.rkey.value_or(0), number, number % info_.slots);
        if (info_.wire == "rc")
            packet.opcode = Opcode::rc_send;
        if (info_.wire == "ud") {
            packet.opcode = Opcode::ud_send_with_immediate;
            packet.key = info_.qkey.value_or(0);
        }
        return packet;
    }

    void expect_delivery(std::string_view after) {
        expect_counted(after, sound(), &ChannelStats::rx_messages);
        victim_.drain();
        victim_.allow_messages();
        expect_no_change(after);
    }

    // The NIC drops these without a word, so they show as lost. A frame that writes nothing
    // follows.
    void expect_lost(std::string_view what, const Packet &packet) {
        send(packet);
        Packet marker = sound();
        marker.immediate |= 0xfffU;
        marker.payload.clear();
        const uint64_t lost = count(&ChannelStats::rx_lost);
        expect_counted("a page out of range", marker, &ChannelStats::rx_invalid);
        await(what, &ChannelStats::rx_lost, lost + 1);
        expect_no_change(what);
    }

    void abuse_frames() {
        const uint64_t end = uint64_t{info_.slots} * info_.stride;
        expect_delivery("a first frame");
        for (const uint64_t key : keys_) {
            Packet packet = sound();
            packet.key = key;
            expect_lost("a wrong rkey", packet);
        }
        for (const uint64_t address :
             {end, end - 4, end + 4096, ~uint64_t{0} - 15, ~uint64_t{4095}}) {
            Packet packet = sound();
            packet.address = address;
            expect_lost("an address out of range", packet);
        }

        Packet packet = sound();
        packet.opcode = Opcode::uc_send;
        packet.payload.resize(4096, 0xee);
        expect_counted("an oversized send", packet, &ChannelStats::qp_resets);
        expect_no_change("an oversized send");
        expect_delivery("a reset");
    }

    void connect_again() {
        const Words peer = {{"peer", "198.51.100.2"}, {"qpn", "2"}};
        daemon_.call<ChannelInfo>("ConnectChannel", info_.name, peer, false);
        number_ = 0;
    }

    // Soft-RoCE knows these from Linux 6.2 on, and takes the key of the channel's own memory.
    void flush() {
        const uint64_t resets = count(&ChannelStats::qp_resets);
        for (const uint64_t key : keys_) {
            Packet packet = sound();
            packet.opcode = Opcode::rc_flush;
            packet.key = key;
            send(packet);
            std::this_thread::sleep_for(20 * pace());
            connect_again();
        }
        const uint64_t refused = count(&ChannelStats::qp_resets) - resets;
        require(refused != 0 && refused < keys_.size(), "{} flushes were refused", refused);
        victim_.allow_descriptors();
        expect_no_change("a flush");
    }

    // Each ends the connection, as it must on rc.
    void abuse_connection() {
        if (utsname system{}; uname(&system) == 0 && strverscmp(system.release, "6.2") >= 0)
            flush();
        for (const Opcode opcode : {Opcode::rc_write, Opcode::rc_read, Opcode::rc_send}) {
            expect_delivery("connecting");
            Packet packet = sound();
            packet.opcode = opcode;
            packet.key = keys_.front();
            packet.payload.resize(1024, 0xee);
            expect_counted("a write, a read or an oversized send", packet,
                           &ChannelStats::qp_resets);
            victim_.allow_descriptors();
            if (opcode == Opcode::rc_send)
                victim_.allow_messages();
            expect_no_change("a write, a read or an oversized send");
            connect_again();
        }
    }

    void abuse_datagrams() {
        Packet packet = sound();
        packet.key ^= 1;
        send(packet);
        expect_delivery("a wrong Q_Key");

        packet = sound();
        packet.payload.resize(4096, 0xee);
        expect_counted("an oversized send", packet, &ChannelStats::rx_invalid);
        expect_delivery("an oversized send");
    }

    // A pause in which the poller did not run says nothing.
    bool stays_quiet() {
        const uint64_t messages = count(&ChannelStats::rx_messages);
        victim_.drain();
        const uint64_t turns = count(&ChannelStats::empty_turns);
        std::this_thread::sleep_for(300ms);
        return count(&ChannelStats::empty_turns) != turns &&
               count(&ChannelStats::rx_messages) == messages;
    }

    // A peer that ignores rc's flow control is simply not heard, until it goes back.
    void flood() {
        const uint64_t before = count(&ChannelStats::rx_messages);
        for (uint64_t sent = 0; sent < flood_; sent++) {
            send(sound());
            if (sent % 1000 == 999)
                victim_.drain();
        }
        while (!stays_quiet()) {
        }
        victim_.drain();
        const uint64_t delivered = count(&ChannelStats::rx_messages) - before;
        require(delivered != 0, "nothing of the flood arrived");
        if (info_.wire == "rc")
            number_ = delivered;
        expect_delivery("a flood");
        fmt::print("{}: {} of a flood of {} delivered\n", info_.wire, delivered, flood_);
        if (info_.wire == "hsb")
            await("a flood", &ChannelStats::rx_lost,
                  number_ - count(&ChannelStats::rx_messages) - count(&ChannelStats::rx_dropped));
    }

    DaemonClient daemon_;
    Wire wire_;
    uint64_t flood_;
    ChannelInfo info_;
    std::vector<uint64_t> keys_; // of every other region, as a peer might guess them
    Watched victim_;
    Watched other_;
    uint64_t number_ = 0;
};

} // namespace

void unruly_peer(const Arguments &arguments) { UnrulyPeer(arguments).run(); }

} // namespace lowlat::test
