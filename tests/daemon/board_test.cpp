// SPDX-License-Identifier: MIT
// What lowlatd says to a Sensor Bridge, and what it makes of the board's broadcasts.
#include "common/board/limits.hpp"
#include "daemon/board/reboot_watch.hpp"
#include "daemon/board/stream.hpp"
#include "tests/catch.hpp"

#include <map>

namespace lowlat::board {
namespace {

using namespace std::chrono_literals;
using test::contains;
using Bytes = std::vector<uint8_t>;
using Writes = std::vector<std::pair<uint32_t, uint32_t>>;

class FakeRegisters final : public Registers {
public:
    std::map<uint32_t, uint32_t> values = {{0x80, 0x2602}};
    std::map<uint32_t, uint8_t> errors;
    Writes writes;

private:
    Reply ask(Request request) override {
        if (errors.contains(request.address))
            return {errors.at(request.address), 0};
        if (request.value)
            writes.emplace_back(request.address, values[request.address] = *request.value);
        return {Reply::fine, values[request.address]};
    }
};

Destination usual_destination() {
    return {.address = Address::parse("192.168.0.101").value(),
            .mac = {0x02, 0x11, 0x22, 0x33, 0x44, 0x55},
            .qpn = 0x123,
            .rkey = 0xabcd,
            .base = 0x1'0000'0080,
            .stride = 4224,
            .pages = 1024,
            .frame_size = 4096,
            .largest_packet = 4096};
}

bool program(FakeRegisters &board, const Place &place, const Destination &to) {
    return start_stream(board, place, to, survey_stream(board, place, to));
}

TEST_CASE("requests and replies have hololink's layout") {
    const Request write{0x0102, 0x01200000, 5};
    const Request read{0x0102, 0x80, std::nullopt};
    CHECK(write.encode() == Bytes{0x04, 1, 1, 2, 0, 0, 1, 0x20, 0, 0, 0, 0, 0, 5});
    CHECK(read.encode() == Bytes{0x14, 1, 1, 2, 0, 0, 0, 0, 0, 0x80});

    const Bytes answer = {0x94, 1, 1, 2, 0, 0, 0, 0, 0, 0x80, 0, 0, 0x26, 0x06, 1, 2};
    CHECK(Reply::parse(answer, read).value().value == 0x2606);
    CHECK(!Reply::parse(std::span(answer).first(13), read));
    CHECK(!Reply::parse(answer, {0x0103, 0x80, std::nullopt}));
    CHECK(Reply::parse(Bytes{0x94, 1, 1, 2, 3}, read).value().status == Reply::bad_address);
}

TEST_CASE("a stream is switched off, pointed at the channel, and switched on") {
    FakeRegisters board;
    CHECK(program(board, {.port = 1, .sensor = 1}, usual_destination()));
    CHECK(board.writes == Writes{{0x0201030c, 0},
                                 {0x02010304, 11},
                                 {0x02010308, 12288},
                                 {0x1080, 0x123},
                                 {0x1084, 0xabcd},
                                 {0x1088, 0x80},
                                 {0x108c, 1},
                                 {0x1090, 33},
                                 {0x1094, 1023},
                                 {0x1098, 4096},
                                 {0x10a0, 0x22334455},
                                 {0x10a4, 0x0211},
                                 {0x10a8, 0xc0a80065},
                                 {0x10ac, 0x10000 + 4791},
                                 {0x01210000, 5},
                                 {0x0201030c, 4}});
}

TEST_CASE("metadata, a small MTU and a board with one stream for each sensor change the values") {
    FakeRegisters board;
    Destination to = usual_destination();
    to.metadata = true;
    to.largest_packet = packet_size_for(1280);
    program(board, {.port = 0, .sensor = 1, .streams_per_sensor = 1}, to);
    CHECK(board.values.at(0x106c) == 4791);
    CHECK(board.values.at(0x02000304) == 9);
    CHECK(board.values.at(0x0200030c) == 2);
}

TEST_CASE("another stream keeps its switch and the port's packet size") {
    FakeRegisters board;
    board.values.insert({{0x0200030c, 0x10}, {0x02000304, 31}});
    Destination to = usual_destination();
    CHECK(survey_stream(board, {}, to).packet_size == 3968);
    program(board, {}, to);
    stop_stream(board, {}, to);
    for (const auto &[address, value] : board.writes) {
        CHECK((address != 0x02000304 && address != 0x02000308));
        CHECK((address != 0x0200030c || (value & 0x10U) != 0));
    }
    CHECK(board.values.at(0x0200030c) == 0x10);

    to.largest_packet = 1408;
    CHECK_THROWS_WITH(survey_stream(board, {}, to), contains("packets of 3968 bytes"));
}

TEST_CASE("a stream that is already right is not interrupted, and somebody else's is not stopped") {
    FakeRegisters board;
    program(board, {}, usual_destination());
    board.writes.clear();
    program(board, {}, usual_destination());
    board.values[0x1028]++;
    stop_stream(board, {}, usual_destination());
    CHECK(board.writes == Writes{{0x01200000, 5}});
}

TEST_CASE("a board that takes no replies still sends, but any other error stops the programming") {
    FakeRegisters board;
    board.errors[0x01200000] = Reply::bad_address;
    CHECK(!program(board, {}, usual_destination()));
    CHECK(board.values.at(0x0200030c) == 1);

    board.values[0x1000]++;
    board.errors[0x1018] = 7;
    CHECK_THROWS_WITH(program(board, {}, usual_destination()),
                      "it refused a write to register 0x1018 with error 0x07");
    CHECK(board.values.at(0x0200030c) == 0);

    board.writes.clear();
    board.values[0x80] = 0x2601;
    CHECK_THROWS_WITH(program(board, {}, usual_destination()), contains("0x2601 is too old"));
    CHECK(board.writes.empty());
}

TEST_CASE("a broadcast gives the board's port, type, serial, version and sequence") {
    Bytes bytes(300);
    const auto put = [&](size_t at, const Bytes &some) { std::ranges::copy(some, &bytes[at]); };
    put(0, {1});
    put(12, {10, 0, 0, 7});
    put(28, {2, 0, 0, 0, 0xab, 1});
    put(236, {0xe0, 56,   'N',  'V',  'D',  'A',  1,    2,    0,    0,    0x99, 0x57, 0xa9,
              0xac, 0x36, 0xb5, 0x45, 0x18, 0x83, 0xec, 0x5d, 0x51, 0x4a, 0xec, 0xb7, 0x50});
    put(266, {1, 2, 3, 4, 5, 6, 0xf7, 0x06, 0x26});
    put(291, {1, 2});

    const auto heard = Announcement::parse(bytes, Address::parse("0.0.0.0").value()).value();
    CHECK(heard.address.text() == "10.0.0.7");
    CHECK(heard.mac == "02:00:00:00:ab:01");
    CHECK(heard.serial == "010203040506f7");
    CHECK((heard.port == 1 && heard.version == 0x2606 && heard.sequence == 0x102));
    CHECK(heard.streams_per_sensor() == 1);
    bytes[238] = 'M';
    CHECK(!Announcement::parse(bytes, heard.address));
}

// One broadcast a second. For each: R for a reboot, s while settling, and a dot otherwise.
std::string story(const std::vector<int> &numbers,
                  uint16_t Announcement::*field = &Announcement::sequence) {
    RebootWatch watch;
    Clock::time_point now;
    std::string text;
    for (const int number : numbers) {
        now += 1s;
        if (number < 0)
            continue;
        Announcement heard;
        heard.*field = static_cast<uint16_t>(number);
        text += watch.hear(heard, now) ? 'R' : watch.is_settling(now) ? 's' : '.';
    }
    return text;
}

TEST_CASE("a sequence of requests shows a reboot, and then must be still for 3 s") {
    CHECK(story({0, 20, 20, 0x100, 0x180, 0x180}) == "......");
    CHECK(story({0, 20, 0, 0, 0, 0}) == "..Rss.");
    CHECK(story({0, 20, 0, 1, 2, 3, 4, 4, 4, 4}) == "..Rssssss.");
    CHECK(story({0xfff0, 0xfff0, 8, 8}) == "....");
    CHECK(story({0xfff0, 0xfff0, 0}) == "..R");
}

TEST_CASE("a count of the broadcasts shows a reboot too, though it is never still") {
    CHECK(story({500, 501, 502, 0, 1, 2, 3, 4}) == "...Rss..");
    CHECK(story({0xfffe, 0xffff, 0, 1, -1, 3}) == ".....");

    std::vector<int> unheard(100, -1);
    unheard.front() = 5;
    unheard.back() = 104;
    CHECK(story(unheard) == "..");
    unheard.back() = 40;
    CHECK(story(unheard) == ".R");
}

TEST_CASE("with no sequence, the seconds show a restart") {
    CHECK(story({255, 256, 257, 0, 1, 2, 3}, &Announcement::seconds) == "...Rss.");
    CHECK(story({0xffff, 0, 1}, &Announcement::seconds) == "...");
}

std::string warning(const std::string &size, uint32_t mtu = 4200, Words words = {}) {
    words.insert({{"wire", "hsb"}, {"slot_size", size}});
    return warn_of_sizes(Settings::from_words(words), mtu).value_or("");
}

TEST_CASE("a size that an FPGA would change gets a warning that names the result") {
    for (const char *size : {"32", "64", "384", "4096"})
        CHECK(warning(size).empty());
    CHECK_THAT(warning("96"), contains("would send 64 bytes of a 96-byte frame"));
    CHECK_THAT(warning("8"), contains("would send 0 bytes") && contains("of 32 or 64"));
    CHECK_THAT(warning("130"), contains("would pad a reply of 130 bytes to 132"));
    CHECK_THAT(warning("8192"), contains("each 4096 bytes of a longer reply"));
    CHECK_THAT(warning("2048", 1500), contains("more than 1456 bytes does not fit"));
    CHECK_THAT(warning("2048", 4200, {{"board", "10.0.0.2"}}), contains("at most 1456 bytes"));
    CHECK((packet_size_for(1500) == 1408 && packet_size_for(4096) == 3968));
    CHECK((packet_size_for(9000) == 4096 && packet_size_for(68) == 0));
}

TEST_CASE("board implies the peer, and is kept in words without it") {
    const auto settings = Settings::from_words({{"wire", "hsb"},
                                                {"board", "192.168.0.2"},
                                                {"sensor", "2"},
                                                {"stride", "8KiB"},
                                                {"numbering", "page"}});
    CHECK(settings.peer == Peer{Address::parse("192.168.0.2").value(), 6});
    CHECK(settings.for_engine(0).stride == 8192);
    CHECK(settings.for_engine(0).flags == LOWLAT_SETTING_PAGE_NUMBERING);
    CHECK(Settings::from_words(settings.to_words()) == settings);
}

TEST_CASE("a Sensor Bridge's settings are refused with the reason") {
    auto [words, reason] = GENERATE(table<Words, std::string>({
        {Words{{"board", "fd00::2"}}, "board: 'fd00::2' is not valid; use the board's own IPv4"},
        {Words{{"board", "10.0.0.2"}, {"qpn", "2"}}, "qpn: board implies the peer"},
        {Words{{"board", "10.0.0.2"}, {"sensor", "16"}}, "from 0 to 15"},
        {Words{{"board", "10.0.0.2"}, {"slot_size", "64MiB"}}, "at most 8 GiB"},
        {Words{{"board", "10.0.0.2"}, {"wire", "rc"}}, "board: it does not apply to the rc wire"},
        {Words{{"sensor", "1"}}, "add board"},
        {Words{{"stride", "4100"}}, "a multiple of 128 from 4096"},
        {Words{{"stride", "4096"}, {"metadata", "true"}}, "a multiple of 128 from 4224"},
        {Words{{"numbering", "frame"}}, "use psn or page"},
        {Words{{"peer", "10.0.0.2"}, {"qpn", "2"}, {"packet_size", "1500"}}, "from 128 to 4096"},
    }));
    words.insert({"wire", "hsb"});
    CHECK_THROWS_WITH(Settings::from_words(words), contains(reason));
}

} // namespace
} // namespace lowlat::board
