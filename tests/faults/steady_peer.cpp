// SPDX-License-Identifier: MIT
// Sends numbered messages to hsb and ud channels until SIGTERM, whatever becomes of them, with a
// bad packet or a flood now and then. Then it checks that each channel has accounted for every one.
#include "tests/faults/programs.hpp"
#include "tests/faults/wire.hpp"
#include "tools/ctl/daemon_client.hpp"

#include <thread>

namespace lowlat::test {
namespace {

// As one lowlat end numbers its datagrams for another.
constexpr uint64_t datagram_mark = 0xb4000000;
constexpr uint64_t datagram_counts = 1U << 20U;

struct Stream {
    std::string name;
    ChannelInfo info;
    uint64_t sent = 0;

    // The channel has no numbers while it has no device; the packet is then lost on the way.
    Packet next() {
        const uint64_t number = sent++;
        Packet packet =
            frame(info.qpn.value_or(0xfffff), info.rkey.value_or(0), number, number % info.slots);
        if (info.wire == "ud") {
            packet.opcode = Opcode::ud_send_with_immediate;
            packet.key = info.qkey.value_or(0);
            packet.immediate = datagram_mark | number % datagram_counts;
        }
        return packet;
    }
};

class SteadyPeer {
public:
    explicit SteadyPeer(const Arguments &arguments)
        : wire_(arguments.at(0)), random_(std::stoi(arguments.at(1))) {
        for (const std::string &name : std::span(arguments).subspan(2))
            streams_.push_back({name, {}, 0});
    }

    void run() {
        settle();
        for (unsigned round = 0; !told_to_stop(); round++) {
            if (round % 16 == 0)
                look_again();
            for (Stream &stream : streams_)
                for (uint32_t left = random_.below(1000) == 0 ? 1500 : 1; left != 0; left--)
                    (void)wire_.send(perhaps_spoilt(stream.next()));
            std::this_thread::sleep_for(pace());
        }
        settle();
        for (const Stream &stream : streams_) {
            const ChannelStats seen = stats(stream);
            fmt::print("{}: {} sent = {} delivered + {} lost + {} dropped; {} invalid, {} resets, "
                       "generation {}\n",
                       stream.name, stream.sent, seen.rx_messages.value_or(0),
                       seen.rx_lost.value_or(0), seen.rx_dropped.value_or(0),
                       seen.rx_invalid.value_or(0), seen.qp_resets.value_or(0), seen.generation);
        }
    }

private:
    void look_again() {
        try {
            for (Stream &stream : streams_)
                stream.info = daemon_.call<ChannelInfo>("GetChannel", stream.name);
        } catch (const DaemonAbsent &) {
            return; // It is restarting, and kernel channels keep their numbers.
        }
    }

    ChannelStats stats(const Stream &stream) {
        return daemon_.call<std::vector<ChannelStats>>("GetStats", stream.name).at(0);
    }

    Packet perhaps_spoilt(Packet packet) {
        const bool is_frame = packet.opcode == Opcode::uc_write_with_immediate;
        const uint32_t choice = random_.below(2000);
        if (choice < 10)
            packet.key ^= 1;
        else if (choice < 20 && is_frame)
            packet.immediate |= 0xfffU;
        else if (choice < 22)
            packet.payload.resize(4096);
        if (choice == 20 && is_frame)
            packet.opcode = Opcode::uc_send;
        return packet;
    }

    // Loss shows only when a later message comes.
    void settle() {
        look_again();
        for (Stream &stream : streams_) {
            uint64_t sum = 0;
            for (int turn = 0; turn < 300 && (turn == 0 || sum != stream.sent); turn++) {
                require(wire_.send(stream.next()), "cannot send");
                std::this_thread::sleep_for(5 * pace());
                const ChannelStats seen = stats(stream);
                require(seen.rx_lost.has_value(), "{} does not know its loss", stream.name);
                sum = seen.rx_messages.value_or(0) + seen.rx_lost.value_or(0) +
                      seen.rx_dropped.value_or(0);
            }
            require(sum == stream.sent, "{} accounts for {} of {} messages, with {} resyncs",
                    stream.name, sum, stream.sent, stats(stream).rx_resyncs.value_or(0));
        }
    }

    DaemonClient daemon_;
    Wire wire_;
    Random random_;
    std::vector<Stream> streams_;
};

} // namespace

void steady_peer(const Arguments &arguments) {
    told_to_stop();
    SteadyPeer(arguments).run();
}

} // namespace lowlat::test
