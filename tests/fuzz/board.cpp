// SPDX-License-Identifier: MIT
// What a board, or anything that poses as one, can send: broadcasts, and replies to requests.
#include "daemon/board/reboot_watch.hpp"
#include "daemon/board/stream.hpp"
#include "tests/fuzz/target.hpp"

namespace lowlat::fuzz {
namespace {

using namespace board;

std::vector<uint8_t> take_datagram(std::string_view &input, size_t most) {
    const size_t size = std::min(most, input.size());
    std::vector<uint8_t> bytes(input.begin(), input.begin() + size);
    input.remove_prefix(size);
    return bytes;
}

void check_broadcasts(std::string_view input) {
    RebootWatch watch;
    Clock::time_point now;
    while (!input.empty()) {
        const auto heard = Announcement::parse(take_datagram(input, 300), Address{});
        if (!heard)
            continue;
        require(is_printable(heard->mac + heard->serial + heard->type), "a board is safe to print");
        require(heard->serial.size() == 14, "the serial has seven bytes");
        const bool rebooted = watch.hear(*heard, now += std::chrono::seconds(1));
        require(!rebooted || watch.is_settling(now), "a board settles after a reboot");
        require(!watch.hear(*heard, now), "a broadcast that is heard twice is no reboot");
    }
}

// Each reply is a byte with its length, and then the datagram. Every request has the sequence 0.
class Scripted final : public Registers {
public:
    explicit Scripted(std::string_view replies) : replies_(replies) {}

    std::vector<uint32_t> written;

private:
    Reply ask(Request request) override {
        if (request.value)
            written.push_back(request.address);
        while (!replies_.empty()) {
            const size_t size = take_datagram(replies_, 1).front() % 20U;
            if (const auto reply = Reply::parse(take_datagram(replies_, size), request))
                return *reply;
        }
        throw BoardFailure(BoardFailure::Kind::silent, "it does not answer");
    }

    std::string_view replies_;
};

void check_replies(std::string_view input) {
    const Place place{.port = 1, .sensor = 1};
    const Destination to{.address = *Address::parse("10.0.0.1"),
                         .pages = 1,
                         .frame_size = 2048,
                         .largest_packet = 1408};
    Scripted board(input);
    unless_refused(
        [&] {
            const Survey survey = survey_stream(board, place, to);
            require(board.written.empty(), "a survey only reads");
            require(survey.packet_size != 0 && survey.packet_size % 128 == 0 &&
                        survey.packet_size <= to.largest_packet,
                    "the packets fit the link");
            start_stream(board, place, to, survey);
            stop_stream(board, place, to);
            return true;
        },
        Cause::failed);
    for (const uint32_t address : board.written)
        require(address - 0x1080 < 0x40 || address - 0x02010304 < 12 || address == 0x01210000,
                "only the stream's and its port's registers are written");
}

} // namespace

void check(std::string_view input) {
    if (input.starts_with('r'))
        check_replies(input.substr(1));
    else
        check_broadcasts(input);
}

std::vector<std::string> seeds() {
    using namespace std::string_literals;
    std::string broadcast = "\1"s + std::string(235, '\0') + "\xe0\x38NVDA\0\2"s;
    broadcast.resize(300, '\1');
    std::string replies = "r\x0e\x94\1\0\0\0\0\0\0\0\x80\0\0\x26\x06"s;
    for (int count = 0; count < 24; count++)
        replies += "\x0e\x94\1"s + std::string(12, '\0');
    return {broadcast + broadcast, replies};
}

} // namespace lowlat::fuzz
