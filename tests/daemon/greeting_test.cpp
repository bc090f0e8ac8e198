// SPDX-License-Identifier: MIT
// The rendezvous: its settings, and what the daemons say.
#include "common/config/settings.hpp"
#include "daemon/greeting.hpp"
#include "tests/catch.hpp"
#include "tests/common/address.hpp"

namespace lowlat::test {
namespace {

// Version 1, which every later release must go on reading.
constexpr std::string_view sample =
    R"({"end":{"gids":["192.0.2.1","fd00::1"],"mtu":4096,"peer_psn":4,"peer_qpn":18,"psn":3,)"
    R"("qkey":0,"qpn":17,"slot_size":64,"wire":"rc"},"lowlat":1,"step":"join"})";

std::string changed(std::string_view from, std::string_view to) {
    std::string line(sample);
    return line.replace(line.find(from), from.size(), to);
}

TEST_CASE("a greeting reads back the same, and a newer field is ignored") {
    const Greeting greeting = Greeting::parse(sample);
    CHECK(greeting.line() == std::string(sample) + "\n");
    CHECK(Greeting::parse(changed("\"step", "\"later\":[1],\"step")) == greeting);
    CHECK(Greeting::parse(Greeting{Greeting::Step::check, {}, "\x1b[2J\xff"}.line())
              .problem.starts_with("\\x1b"));
}

TEST_CASE("a bad greeting is refused in words") {
    CHECK_THROWS_WITH(Greeting::parse(changed("\"lowlat\":1", "\"lowlat\":2")),
                      contains("version 2") && contains("version 1"));
    CHECK_THROWS_WITH(Greeting::parse("SSH-2.0"), contains("not a lowlatd; it said 'SSH-2.0'"));
    CHECK_THROWS_AS(Greeting::parse(std::string(4000, '[')), Failure);
    for (const auto &[from, to] : {std::pair("4096", "1000"),
                                   {"\"qpn\":17", "\"qpn\":-1"},
                                   {"192.0.2.1", "224.0.0.1"},
                                   {"\"rc\"", "7"},
                                   {"join", "part"},
                                   {"\"end\"", "\"x\""}})
        CHECK_THROWS_WITH(Greeting::parse(changed(from, to)), contains("has no valid"));
}

TEST_CASE("two ends agree on whether they match, are connected, and by which addresses") {
    const Greeting::End one = *Greeting::parse(sample).end;
    Greeting::End other = one;
    other.gids = {address("fd00::2"), address("10.0.0.2"), address("192.0.2.2")};
    CHECK(!are_connected(one, other));
    std::swap(other.qpn, other.peer_qpn);
    std::swap(other.psn, other.peer_psn);
    CHECK(are_connected(one, other));
    CHECK(choose_gids(one, other).dialler == address("192.0.2.2"));
    CHECK(choose_gids(other, one).dialler == address("fd00::1"));

    other.slot_size = 128;
    CHECK_THROWS_WITH(check_ends_match(one, other),
                      contains("slot_size 64") && contains("slot_size 128"));
    other.gids = {address("fe80::1")};
    CHECK_THROWS_WITH(choose_gids(one, other), contains("fe80::1"));
}

TEST_CASE("network settings survive being written, and belong to their wires") {
    const Words words = {{"wire", "ud"},
                         {"qkey", "7"},
                         {"multicast", "239.1.1.1, ff0e::1"},
                         {"traffic_class", "0x68"},
                         {"listen", "[fd00::1]:7471"},
                         {"allow", "10.0.0.0/9,fd00::2"}};
    const Settings settings = Settings::from_words(words);
    CHECK(Settings::from_words(settings.to_words()) == settings);
    CHECK(settings.allow.at(0).contains(address("10.127.0.1")));
    CHECK(!settings.allow.at(0).contains(address("10.128.0.1")));
    CHECK(!Subnet::parse("::/0")->contains(address("10.0.0.1")));
    CHECK(Subnet::parse("::ffff:10.0.0.0/104") == Subnet::parse("10.0.0.0/8").value());
    CHECK(!Subnet::parse("::ffff:10.0.0.0/8"));

    for (const auto &[key, value] :
         std::initializer_list<Words::value_type>{{"wire", "rc"},
                                                  {"slot_size", "4097"},
                                                  {"qkey", "0x80000000"},
                                                  {"multicast", "10.0.0.1"},
                                                  {"multicast", "239.1.1.1,"},
                                                  {"allow", "10.0.0.0/33"},
                                                  {"listen", "fd00::1:7471"},
                                                  {"listen", "10.0.0.1"},
                                                  {"listen", "10.0.0.1:0"},
                                                  {"listen", "[:1"},
                                                  {"dial", "10.0.0.1:7471"},
                                                  {"peer", "239.1.1.1"},
                                                  {"metadata", "true"}}) {
        Words bad = words;
        bad[key] = value;
        CAPTURE(key, value);
        CHECK_THROWS_AS(Settings::from_words(bad), SettingFailure);
    }
}

} // namespace
} // namespace lowlat::test
