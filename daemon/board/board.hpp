// SPDX-License-Identifier: MIT
// One port of a Sensor Bridge: keeps its streams pointed at their channels. It talks to the board
// only when something has changed, and then on a thread of its own.
#pragma once

#include "daemon/asio.hpp"
#include "daemon/board/reboot_watch.hpp"
#include "daemon/board/stream.hpp"

#include <deque>
#include <map>
#include <thread>

namespace lowlat::board {

// What happens to a channel's stream. These run on the event loop.
struct StreamEvents {
    // Before the stream starts, so that its first frame gets the right length.
    std::function<void(const std::string &channel, uint32_t packet_size)> on_packet_size;
    std::function<void(const std::string &channel, uint32_t generation)> on_programmed;
    std::function<void(const std::string &channel)> on_reboot;
    // The channel may have gone by then, or have another stream.
    std::function<void(const std::string &channel)> on_stopped;
};

struct StreamWish {
    uint32_t sensor = 0;
    std::optional<Destination> destination; // empty while the channel cannot take frames

    // These count only in a channel's first wish: what an earlier lowlatd programmed.
    std::optional<Destination> inherited;
    bool is_sending = false;
};

class Board {
public:
    // `on_idle` runs when it has no stream and nothing left to do. It must not destroy the board.
    Board(asio::io_context &io, const Address &address, const StreamEvents &events,
          std::function<void()> on_idle);

    void want(const std::string &channel, const StreamWish &wish);
    void remove(const std::string &channel);
    void hear(const Announcement &heard);

    [[nodiscard]] bool is_idle() const { return streams_.empty() && stops_.empty() && !busy_; }
    // Why the channel's stream is not programmed, or what was assumed to program it.
    [[nodiscard]] std::optional<std::string> detail_of(const std::string &channel) const;

private:
    struct Pointing {
        Place place;
        Destination destination;

        bool operator==(const Pointing &) const = default;
    };

    struct Attempts {
        uint32_t failures = 0;
        Clock::time_point next_at;
        std::string problem;
    };

    struct Stream {
        uint32_t sensor = 0;
        std::optional<Destination> wanted;
        std::optional<Pointing> given; // the board may be sending there
        bool is_confirmed = false;     // and it is, unless it has rebooted unheard
        bool is_inherited = false;     // from an earlier lowlatd, so the place is yet to be heard
        Attempts attempts;
    };

    struct Stop {
        std::string channel;
        Pointing pointing;
        bool is_inherited = false;
        Attempts attempts;
    };

    using Outcome = std::optional<BoardFailure>;

    [[nodiscard]] Place place_of(uint32_t sensor) const;
    [[nodiscard]] bool may_talk() const;
    [[nodiscard]] bool is_programmed(const Stream &stream) const;
    Stream *find(const std::string &channel, const Pointing &pointing);

    void advance();
    bool start_next_exchange();
    void survey(const std::string &channel, const Pointing &pointing);
    void start(const std::string &channel, const Pointing &pointing, const Survey &survey);
    void stop_first();
    void note_failure(const std::string &channel, Attempts &attempts, const BoardFailure &failure);

    // Runs `work` on the thread, and then `done` on the event loop.
    void exchange(std::function<void(Registers &)> work, std::function<void(const Outcome &)> done);

    asio::io_context &io_;
    Address address_;
    const StreamEvents &events_;
    std::function<void()> on_idle_;
    Clock::time_point listening_since_ = Clock::now();
    RebootWatch watch_;
    std::map<std::string, Stream> streams_;
    std::deque<Stop> stops_;
    uint16_t sequence_ = 0;
    bool busy_ = false;
    bool rebooted_while_busy_ = false;
    asio::steady_timer timer_;
    std::jthread thread_;
};

} // namespace lowlat::board
