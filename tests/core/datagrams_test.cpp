// SPDX-License-Identifier: MIT
// The ud wire: senders, routes and counting.
#include "tests/catch.hpp"
#include "tests/fake/message_rig.hpp"
#include "tests/fake/random.hpp"

#include <cstring>

namespace lowlat::test {
namespace {

using namespace std::chrono_literals;

lowlat_settings ud(uint32_t slots, uint32_t slot_size) {
    return settings_for(LOWLAT_WIRE_UD, slots, slot_size);
}

bool operator==(const lowlat_address &one, const lowlat_address &other) {
    return std::memcmp(&one, &other, sizeof(one)) == 0;
}

// As a NIC writes it. For IPv4 the first half is made to look like IPv6.
std::string grh(const lowlat_address &from, const lowlat_address &to) {
    std::array<uint8_t, LOWLAT_GRH_SIZE> header{0x60};
    if (from.gid[10] == 0xff) {
        header[20] = 0x45;
        std::memcpy(&header[32], &from.gid[12], 4);
        std::memcpy(&header[36], &to.gid[12], 4);
        uint32_t sum = 0;
        for (size_t at = 20; at < header.size(); at += 2)
            sum += header.at(at) * 256U + header.at(at + 1);
        sum = 0xffff - sum % 0xffff;
        header[30] = static_cast<uint8_t>(sum >> 8U);
        header[31] = static_cast<uint8_t>(sum);
    } else {
        std::memcpy(&header[8], from.gid, 16);
        std::memcpy(&header[24], to.gid, 16);
    }
    return {header.begin(), header.end()};
}

class DatagramRig : public MessageRig {
public:
    using MessageRig::MessageRig;

    bool from(const lowlat_address &sender, const std::string &text,
              std::optional<uint32_t> immediate = {}, const char *to = "192.0.2.1") {
        return land(grh(sender, parse_address(to, 17)) + text, sender.qpn, immediate);
    }

    std::optional<lowlat_address> wanted() {
        lowlat_address address{};
        drain();
        return lowlat_engine_wanted_route(&engine, &address) ? std::optional(address)
                                                             : std::nullopt;
    }

    // A route is any pointer. Returns the one that it displaced, or itself if it was refused.
    void *give_route(const lowlat_address &address, void *route, uint32_t random = 0) {
        lowlat_path resolved{};
        std::memcpy(resolved.peer_gid, address.gid, sizeof(address.gid));
        resolved.peer_qpn = address.qpn;
        resolved.local_psn = random;
        lowlat_engine_swap_route(&engine, &resolved, &route);
        return route;
    }

    [[nodiscard]] const lowlat_send_request &last_send() const {
        return verbs.sends[(verbs.posted - 1) % LOWLAT_SEND_DEPTH].request;
    }
};

// The immediates with which a lowlat end numbers its datagrams to one destination.
std::vector<uint32_t> numbering(size_t count, uint32_t random = 0) {
    DatagramRig rig(ud(4, 32));
    auto channel = rig.open();
    const auto to = parse_address("192.0.2.1", 17);
    rig.give_route(to, &rig, random);
    std::vector<uint32_t> immediates;
    while (immediates.size() < count) {
        DatagramRig::send_by(channel, "", &to);
        rig.drain();
        immediates.push_back(rig.last_send().immediate);
        rig.transmit();
        rig.drain();
    }
    return immediates;
}

TEST_CASE("ud: a full payload is aligned, its sender is known, and the reply waits for a route") {
    const auto sender = parse_address(GENERATE("192.0.2.7", "2001:db8::4500:0"), 99);
    DatagramRig rig(ud(4, 4096));
    auto channel = rig.open();
    rig.from(sender, pattern(1, 4096));
    rig.drain();

    auto message = channel.receive(0s);
    CHECK(text_of(message) == pattern(1, 4096));
    CHECK(reinterpret_cast<uintptr_t>(message.bytes().data()) % 4096 == 0);
    CHECK((message.sender() == sender));
    CHECK(!rig.maybe(LOWLAT_C_RX_LOST));

    channel.forward(message);
    CHECK((rig.wanted().value() == sender));
    CHECK(rig.engine.calls_for_route);
    CHECK(!lowlat_engine_is_idle(&rig.engine, UINT64_MAX));
    rig.from(sender, "receiving goes on");
    rig.drain();
    CHECK(text_of(channel.receive(0s)) == "receiving goes on");

    rig.give_route(sender, &rig);
    CHECK(!rig.wanted());
    CHECK((rig.last_send().ah == &rig && rig.last_send().qpn == 99));
    CHECK(rig.give_route(sender, &channel) == nullptr);
    CHECK(rig.transmit() == std::vector{pattern(1, 4096)});
    rig.drain();
    CHECK(rig.give_route(sender, &message) == &channel);
    CHECK(lowlat_engine_take_route(&rig.engine, LOWLAT_MAX_PEERS) == &rig);
}

TEST_CASE("ud: sends to an address that never answers fail, and others then leave") {
    DatagramRig rig(ud(8, 32));
    auto channel = rig.open();
    const auto silent = parse_address("192.0.2.9", 5);
    const auto known = parse_address("239.1.1.1");
    rig.give_route(known, &rig);
    const std::vector failing = {*DatagramRig::send_by(channel, "a", &silent),
                                 *DatagramRig::send_by(channel, "b", &silent),
                                 *DatagramRig::send_by(channel, "the channel has no peer")};
    DatagramRig::send_by(channel, "c", &known);
    REQUIRE(rig.wanted());
    rig.pass(4'000'000'000);
    CHECK(!rig.wanted());
    CHECK(rig.last_send().qpn == LOWLAT_MULTICAST_QPN);
    CHECK(rig.transmit() == std::vector<std::string>{"c"});
    rig.drain();
    CHECK(channel.unconfirmed() == failing);
}

TEST_CASE("ud: a departing client's sends are waited for, unless they wait for a route") {
    DatagramRig rig(ud(8, 4096));
    auto channel = rig.open();
    const auto known = parse_address("192.0.2.8", 5);
    const auto unknown = parse_address("192.0.2.9", 5);
    rig.give_route(known, &rig);
    DatagramRig::send_by(channel, pattern(1, 4096), &known);
    DatagramRig::send_by(channel, "b", &unknown);
    REQUIRE(rig.wanted());
    CHECK(!lowlat_engine_sends_settled(&rig.engine, &rig.worker()));
    rig.transmit();
    rig.drain();
    CHECK(lowlat_engine_sends_settled(&rig.engine, &rig.worker()));
}

TEST_CASE("ud: a message beyond the MTU or the slot is refused, and names them") {
    DatagramRig rig(ud(4, 2000));
    rig.path.mtu = 1024;
    rig.reset_nic(true);
    auto channel = rig.open();
    CHECK_THROWS_WITH(channel.claim().send(1025),
                      contains("1025 bytes do not fit the 1024-byte path MTU"));
    CHECK_THROWS_WITH(channel.claim().send(2001),
                      contains("2001 bytes do not fit the 2000-byte slots"));

    rig.from(parse_address("192.0.2.7", 9), pattern(0, 4096));
    rig.drain();
    CHECK(rig.count(LOWLAT_C_RX_INVALID) == 1);
    CHECK(rig.count(LOWLAT_C_RX_DROPPED) == 1);
    CHECK(!rig.engine.faulted);
}

TEST_CASE("ud: the sum holds for each sender and group, whatever is lost or dropped") {
    const int seed = GENERATE(range(0, 10));
    Random random(seed);
    DatagramRig rig(ud(random.one_of({1, 5, 64}), 32));
    auto channel = rig.open();
    const auto numbers = numbering(1500);
    std::array<size_t, 4> next{};
    std::vector<Message> held;
    const auto send = [&](size_t stream, bool lose) {
        const uint32_t number = numbers.at(next.at(stream)++);
        return lose || rig.from(parse_address("192.0.2.7", 20 + stream % 2), "x", number,
                                stream < 2 ? "192.0.2.1" : "239.1.1.1");
    };

    for (int step = 0; step < 3000; step++) {
        const size_t stream = random.below(next.size());
        send(stream, next.at(stream) != 0 && random.below(10) == 0);
        if (step < 40 || random.below(20) == 0)
            rig.drain();
        if (auto message = channel.receive(0s))
            held.push_back(std::move(message));
        if (random.below(200) == 0)
            held.clear();
    }
    rig.drain();
    uint64_t sent = 0;
    for (size_t stream = 0; stream < next.size(); sent += next.at(stream++))
        REQUIRE(send(stream, false));
    rig.drain();
    CHECK(rig.count(LOWLAT_C_RX_LOST) > 100);
    CHECK(rig.count(LOWLAT_C_RX_DROPPED) > 100);
    CHECK(rig.count(LOWLAT_C_RX_RESYNCS) == 0);
    CHECK(rig.count(LOWLAT_C_RX_MESSAGES) + rig.count(LOWLAT_C_RX_LOST) +
              rig.count(LOWLAT_C_RX_DROPPED) ==
          sent);
}

TEST_CASE("ud: a sender that restarts is a resync, and no loss") {
    DatagramRig rig(ud(16, 32));
    const auto sender = parse_address("192.0.2.7", 9);
    const auto before = numbering(3, 1);
    const auto after = GENERATE(std::pair(1U, 0U), std::pair(2U, 5U));
    const auto again = numbering(8, after.first);
    for (const uint32_t number :
         {before[1], before[2], again[after.second], again[after.second + 1]})
        rig.from(sender, "", number);
    rig.drain();
    CHECK(rig.count(LOWLAT_C_RX_RESYNCS) == 1);
    CHECK(rig.count(LOWLAT_C_RX_LOST) == 0);
}

TEST_CASE("ud: past the limit on senders, a reply fails rather than go to another") {
    DatagramRig rig(ud(4, 32));
    auto channel = rig.open();
    rig.from(parse_address("192.0.2.7", 2), "first");
    rig.drain();
    auto reply = channel.reply_to(channel.receive(0s));
    for (uint32_t qpn = 3; qpn < 3 * LOWLAT_MAX_PEERS; qpn++) {
        const auto sender = parse_address("192.0.2.7", qpn);
        rig.from(sender, "");
        rig.drain();
        REQUIRE((channel.receive(0s).sender() == sender));
        REQUIRE((rig.give_route(sender, &rig) == nullptr) == (qpn < 3 + LOWLAT_MAX_PEERS));
    }
    reply.send(0);
    CHECK(!rig.wanted());
    CHECK(channel.unconfirmed() == std::vector{reply.sequence()});
}

} // namespace
} // namespace lowlat::test
