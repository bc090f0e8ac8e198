// SPDX-License-Identifier: MIT
#include "common/host/accounts.hpp"
#include "common/host/cpus.hpp"
#include "common/host/rdma.hpp"
#include "common/report/report.hpp"
#include "common/report/text.hpp"
#include "common/util/units.hpp"
#include "tests/catch.hpp"
#include "tests/common/address.hpp"
#include "tests/fake/random.hpp"

namespace lowlat::test {
namespace {

TEST_CASE("durations and sizes are read exactly, or not at all") {
    CHECK(parse_duration_ns("4us") == 4000);
    CHECK(parse_duration_ns("4 \u00b5s") == 4000);
    CHECK(parse_duration_ns("3.96us") == 3960);
    CHECK(parse_duration_ns(".5s") == 500'000'000);
    CHECK(parse_duration_ns("0") == 0);
    for (const char *bad : {"", "4", "us", "-1us", "1.5ns", "1.2.3s", "4,5us", "1e3ns", "4us ",
                            "1m", "18446744074s", "99999999999999999999ns"})
        CHECK(!parse_duration_ns(bad));

    CHECK(parse_size("4096") == 4096);
    CHECK(parse_size("0x80") == 128);
    CHECK(parse_size("4KiB") == 4096);
    CHECK(parse_size("1.5M") == 1'572'864);
    for (const char *bad : {"", "4KB", "4,096", "4.096", "-1", "0x", "1.5B"})
        CHECK(!parse_size(bad));
}

TEST_CASE("a written duration reads back the same") {
    Random random(1);
    for (int i = 0; i < 1000; i++) {
        const uint64_t ns = uint64_t{random.word()} * random.one_of({1, 1000, 1'000'000});
        REQUIRE(parse_duration_ns(write_duration(ns)) == ns);
    }
    CHECK(show_duration(0) == "0ns");
    CHECK(show_duration(3960) == "3.96us");
    CHECK(show_duration(999'700) == "1000us");
    CHECK(show_size(1'572'864) == "1.5MiB");
}

TEST_CASE("settings survive being written as words") {
    const Words words = {{"wire", "hsb"},      {"device", "mlx5_1"},
                         {"slots", "100"},     {"slot_size", "1K"},
                         {"cpu", "3"},         {"batch", "1"},
                         {"reflect", "true"},  {"user", "ann"},
                         {"group", "lab"},     {"peer", "fd00::2"},
                         {"qpn", "0x13"},      {"psn", "7"},
                         {"engine", "kernel"}, {"turnaround_budget", "3.5us"}};
    const auto settings = Settings::from_words(words);
    CHECK(settings.slot_size == 1024);
    CHECK(settings.budget_ns == 3500);
    CHECK(settings.idle_ns == LOWLAT_IDLE_NEVER);
    CHECK(settings.peer == Peer{address("fd00::2"), 19, 7});
    CHECK(Settings::from_words(settings.to_words()) == settings);

    auto other = settings;
    other.peer.reset();
    other.group = "staff";
    CHECK(settings.same_resources(other));
    other.batch = 2;
    CHECK(settings.same_resources(other));
    other.slots = 2;
    CHECK(!settings.same_resources(other));
}

TEST_CASE("workers and their steering reach the engine, and need a new channel") {
    const auto settings =
        Settings::from_words({{"wire", "hsb"}, {"workers", "8"}, {"steer", "0x10:2"}});
    CHECK(Settings::from_words(settings.to_words()) == settings);
    const lowlat_settings given = settings.for_engine(0);
    CHECK(std::array{given.workers, given.steer_offset, given.steer_length} ==
          std::array{8U, 16U, 2U});
    auto other = settings;
    other.steer.reset();
    CHECK(!settings.same_resources(other));
    CHECK(Settings{}.for_engine(0).workers == 0);
}

Words with_fallback(const Words &more) {
    Words words = more;
    words.insert({{"wire", "hsb"}, {"slot_size", "8"}, {"deadline", "4us"}, {"fallback", "00ff"}});
    return words;
}

TEST_CASE("a fallback is read however its hex is written, and a change keeps the rest") {
    const std::string hex = GENERATE("de ad be ef", "0xDEADBEEF", "deadbeef");
    const auto settings = Settings::from_words(with_fallback(
        {{"fallback", hex}, {"fallback_copy", "6:2:2"}, {"fallback_when", "6:0x100:256"}}));
    CHECK(settings.idle_ns == LOWLAT_IDLE_NEVER);
    CHECK(settings.fallback == Fallback{{0xde, 0xad, 0xbe, 0xef}, {6, 2, 2}, {6, 0x100, 0x100}});
    CHECK(Settings::from_words(settings.to_words()) == settings);

    CHECK(settings.changed_by({{"deadline", "9us"}}).fallback == settings.fallback);
    CHECK(!settings.changed_by({{"fallback", "none"}}).fallback);
    CHECK(Settings{}.changed_by({{"turnaround_budget", "1us"}}).idle_ns == LOWLAT_IDLE_NEVER);
    CHECK_THROWS_WITH(settings.changed_by({{"deadline", "none"}}),
                      Catch::Matchers::StartsWith("fallback: it needs a deadline"));
    CHECK_THROWS_WITH(settings.changed_by({{"slots", "4"}}),
                      Catch::Matchers::StartsWith("slots: it cannot change"));
}

TEST_CASE("a bad setting is named, with what would be valid") {
    const auto [words, message] = GENERATE(table<Words, std::string>({
        {Words{}, "wire: it is missing; use hsb, rc, ud or loop"},
        {{{"wire", "tcp\n"}}, "wire: 'tcp\\x0a' is not valid; use hsb, rc, ud or loop"},
        {{{"wire", "hsb"}, {"slots", "4097"}},
         "slots: '4097' is not valid; use a whole number from 1 to 4096"},
        {{{"wire", "hsb"}, {"slot_size", "0"}}, "slot_size: '0' is not valid; use 1 to 67108864 "},
        {{{"wire", "hsb"}, {"slotz", "1"}}, "slotz: no such setting; use wire, device, engine"},
        {{{"wire", "hsb"}, {"idle", "5"}}, "idle: '5' is not valid; use a time from 0s to 3600s"},
        {{{"wire", "hsb"}, {"idle", "1s"}, {"turnaround_budget", "4us"}},
         "idle: '1s' is not valid; use never"},
        {{{"wire", "hsb"}, {"peer", "192.0.2.2"}}, "qpn: it is missing"},
        {{{"wire", "hsb"}, {"qpn", "2"}}, "peer: it is missing"},
        {{{"wire", "hsb"}, {"peer", "224.0.0.1"}, {"qpn", "2"}}, "peer: '224.0.0.1' is not valid"},
        {{{"wire", "loop"}, {"device", "rxe0"}}, "device: it does not apply to the loop wire"},
        {{{"wire", "loop"}, {"reflect", "true"}}, "reflect: it does not apply to the loop wire"},
        {{{"wire", "hsb"}, {"workers", "65"}},
         "workers: '65' is not valid; use a whole number from 1 to 64"},
        {{{"wire", "hsb"}, {"workers", "9"}, {"slots", "8"}},
         "workers: '9' is not valid; each needs a TX slot"},
        {{{"wire", "rc"}, {"workers", "2"}}, "workers: it does not apply to the rc wire"},
        {{{"wire", "hsb"}, {"workers", "2"}, {"reflect", "true"}},
         "workers: it is for applications"},
        {{{"wire", "hsb"}, {"workers", "2"}, {"engine", "application"}},
         "workers: it needs a poller"},
        {{{"wire", "hsb"}, {"steer", "4"}}, "steer: '4' is not valid; use two numbers"},
        {{{"wire", "hsb"}, {"steer", "4:1:1"}}, "steer: '4:1:1' is not valid; use two numbers"},
        {{{"wire", "hsb"}, {"steer", "4:0"}},
         "steer: '4:0' is not valid; use a length from 1 to 64"},
        {{{"wire", "hsb"}, {"steer", "7:2"}, {"slot_size", "8"}},
         "steer: '7:2' is not valid; 2 bytes at offset 7 are outside the frame of 8 bytes"},
        {{{"wire", "rc"}, {"deadline", "1us"}}, "deadline: it does not apply to the rc wire"},
        {{{"wire", "rc"}, {"engine", "application"}}, "engine: the application engine has only"},
        {{{"wire", "hsb"}, {"fallback_when", "0:1:1"}}, "fallback_when: it needs a fallback"},
        {{{"wire", "hsb"}, {"device", "virtual"}, {"engine", "kernel"}}, "engine: the virtual NIC"},
        {with_fallback({{"engine", "application"}}), "deadline: it needs a poller"},
        {with_fallback({{"reflect", "true"}}), "deadline: it is for an application's replies"},
        {with_fallback({{"idle", "1s"}}), "idle: '1s' is not valid; use never"},
        {with_fallback({{"fallback", "0ff"}}), "fallback: '0ff' is not valid; use two hex digits"},
        {with_fallback({{"fallback", "000g"}}), "fallback: '000g' is not valid; use two hex"},
        {with_fallback({{"fallback", ""}}), "fallback: '' is not valid; use two hex digits"},
        {with_fallback({{"fallback", "000102030405060708"}}),
         "fallback: '000102030405060708' is not valid; its 9 bytes are too long for a slot of 8"},
        {with_fallback({{"fallback_copy", "7:0:2"}}),
         "fallback_copy: '7:0:2' is not valid; 2 bytes at offset 7 are outside the frame of 8"},
        {with_fallback({{"fallback_copy", "0:1:2"}}),
         "fallback_copy: '0:1:2' is not valid; 2 bytes at offset 1 are outside the fallback of 2"},
        {with_fallback({{"fallback_copy", "0:1"}}), "fallback_copy: '0:1' is not valid; use three"},
        {with_fallback({{"fallback_when", "7:0x100:0"}}),
         "fallback_when: '7:0x100:0' is not valid; 2 bytes at offset 7 are outside the frame"},
        {with_fallback({{"fallback_when", "0:1:2"}}),
         "fallback_when: '0:1:2' is not valid; no frame"},
    }));
    CHECK_THROWS_WITH(Settings::from_words(words), Catch::Matchers::StartsWith(message));
}

TEST_CASE("a channel's name is safe as a file name, a TOML key and a shell word") {
    CHECK_NOTHROW(check_channel_name("Qubit_0-a"));
    for (const std::string bad : {"", "-x", "a b", "../x", "a.b", "$(x)", "caf\u00e9"})
        CHECK_THROWS_AS(check_channel_name(bad), Failure);
    CHECK_THROWS_AS(check_channel_name(std::string(LOWLAT_NAME_SIZE, 'x')), Failure);
}

TEST_CASE("a percentile never flatters, and never passes the maximum") {
    const auto times =
        Turnaround::summarise({{96, 99, 990}, {200, 207, 9}, {4096, 4351, 1}}, {{4100, 0}}, 12345);
    CHECK(times.count == 1000);
    CHECK(times.p50_ns == 99);
    CHECK(times.p99_ns == 99);
    CHECK(times.p999_ns == 207);
    CHECK(times.max_ns == 4100);
    CHECK(Turnaround::summarise({{4096, 4351, 1}}, {{4100, 0}}, 4100).p50_ns == 4100);
    CHECK(!Turnaround::summarise({}, {}, 0).p50_ns);
}

TEST_CASE("a histogram shows the empty bars between full ones") {
    const std::vector<Bucket> buckets = {{64, 67, 30}, {100, 103, 10}, {256, 271, 1}};
    CHECK(format_histogram(buckets) == "    64ns to 128ns           40 " + std::string(40, '#') +
                                           "\n   128ns to 256ns            0"
                                           "\n   256ns to 512ns            1 #\n");
}

TEST_CASE("the GID is chosen by address, not by index") {
    const std::vector<Gid> gids = {{address("fe80::1"), 1, 2},
                                   {address("fd00::1"), 3, 2},
                                   {address("10.0.0.1"), 5, 2},
                                   {address("192.168.0.101"), 7, 4}};
    CHECK(rank_gids(gids, address("192.168.0.2")).front().index == 7);
    CHECK(rank_gids(gids, address("10.0.0.9")).front().index == 5);
    CHECK(rank_gids(gids, address("fd00::2")).size() == 1);
    CHECK(rank_gids(gids, address("fe80::2")).front().index == 1);
    CHECK(rank_gids(gids, std::nullopt).front().index == 5);
    CHECK(address("192.0.2.1").gid_text() == "::ffff:192.0.2.1");
    CHECK(address("::ffff:192.0.2.1").text() == "192.0.2.1");
}

TEST_CASE("a device is guessed only when there is one") {
    CHECK(choose_device("", {"rxe0"}) == "rxe0");
    CHECK(choose_device("b", {"a", "b"}) == "b");
    CHECK_THROWS_WITH(choose_device("", {"a", "b"}), Catch::Matchers::EndsWith(": a, b"));
    CHECK_THROWS_AS(choose_device("b", {"a"}), Failure);
    CHECK_THROWS_AS(choose_device("", {}), Failure);
}

TEST_CASE("root, the channel's user and its group may attach") {
    Settings settings;
    settings.user = "1234";
    CHECK(may_attach({0, {}}, settings));
    CHECK(may_attach({1234, {}}, settings));
    CHECK(!may_attach({1235, {0, 1234}}, settings));
    settings.group = "77";
    CHECK(may_attach({1235, {5, 77}}, settings));
    CHECK(!may_attach({77, {5}}, settings));
}

TEST_CASE("CPU lists") {
    const CpuList list{"0,5-9,15-19"};
    CHECK((list.contains(0) && list.contains(5) && list.contains(19)));
    CHECK((!list.contains(1) && !list.contains(10) && !list.contains(20)));
    CHECK(list.last() == 19);
    CHECK(CpuList{"0"}.last() == 0);
}

} // namespace
} // namespace lowlat::test
