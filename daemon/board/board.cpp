// SPDX-License-Identifier: MIT
#include "daemon/board/board.hpp"

#include "daemon/board/control_socket.hpp"
#include "daemon/log.hpp"
#include "user/thread.hpp"

#include <boost/asio/post.hpp>

#include <algorithm>

namespace lowlat::board {
namespace {

using namespace std::chrono_literals;

constexpr auto listening_time = 2s;
constexpr auto while_waiting = 100ms;
constexpr uint32_t most_tries_to_stop = 3;

// A request that reaches the board disturbs hololink, so only silence is met with endless tries.
Clock::time_point time_of_next_try(BoardFailure::Kind kind, uint32_t failures) {
    constexpr uint32_t most_confusions = 6;
    if (kind == BoardFailure::Kind::silent)
        return Clock::now() + std::min(failures, 4U) * 1s;
    if (kind == BoardFailure::Kind::confused && failures < most_confusions)
        return Clock::now() + (1U << (failures - 1)) * 1s;
    return Clock::time_point::max();
}

} // namespace

Board::Board(asio::io_context &io, const Address &address, const StreamEvents &events,
             std::function<void()> on_idle)
    : io_(io), address_(address), events_(events), on_idle_(std::move(on_idle)), timer_(io) {}

Place Board::place_of(uint32_t sensor) const {
    if (const auto &heard = watch_.latest())
        return {heard->port, sensor, heard->streams_per_sensor()};
    return {.sensor = sensor};
}

bool Board::may_talk() const {
    const auto now = Clock::now();
    return watch_.latest() ? !watch_.is_settling(now) : now - listening_since_ >= listening_time;
}

bool Board::is_programmed(const Stream &stream) const {
    return stream.is_confirmed && stream.wanted &&
           stream.given == Pointing{place_of(stream.sensor), *stream.wanted};
}

// Nothing if the channel has changed, or the board has rebooted, during an exchange.
Board::Stream *Board::find(const std::string &channel, const Pointing &pointing) {
    const auto found = streams_.find(channel);
    if (found == streams_.end() || rebooted_while_busy_)
        return nullptr;
    Stream &stream = found->second;
    const bool same =
        stream.wanted == pointing.destination && place_of(stream.sensor) == pointing.place;
    return same ? &stream : nullptr;
}

void Board::want(const std::string &channel, const StreamWish &wish) {
    if (streams_.contains(channel) && streams_.at(channel).sensor != wish.sensor)
        remove(channel);
    const auto [entry, is_new] = streams_.try_emplace(channel);
    Stream &stream = entry->second;
    stream.sensor = wish.sensor;
    if (std::exchange(stream.wanted, wish.destination) != wish.destination)
        stream.attempts = {};
    if (is_new && wish.inherited) {
        stream.given = {place_of(wish.sensor), *wish.inherited};
        stream.is_confirmed = wish.is_sending;
        stream.is_inherited = true;
    }
    advance();
}

void Board::remove(const std::string &channel) {
    const auto removed = streams_.extract(channel);
    if (!removed)
        return;
    if (const Stream &stream = removed.mapped(); stream.given)
        stops_.push_back({channel, *stream.given, stream.is_inherited, {}});
    advance();
}

void Board::hear(const Announcement &heard) {
    const auto now = Clock::now();
    const bool is_first = !watch_.latest();
    bool rebooted = watch_.hear(heard, now);
    if (is_first && now - listening_since_ >= listening_time) {
        watch_.assume_reboot(now);
        rebooted = true;
    }
    // Ours go on from the board's, so that none of them looks like a reboot.
    sequence_ = rebooted ? heard.sequence : std::max(sequence_, heard.sequence);
    rebooted_while_busy_ = busy_ && (rebooted_while_busy_ || rebooted);

    for (auto &[channel, stream] : streams_) {
        if (stream.given && std::exchange(stream.is_inherited, false))
            stream.given->place = place_of(stream.sensor);
        if (rebooted) {
            stream.is_confirmed = false;
            stream.attempts = {};
        }
    }
    advance();
    if (!rebooted)
        return;
    log("board {}: it has started afresh", address_.text());
    for (const auto &[channel, stream] : streams_)
        events_.on_reboot(channel);
}

void Board::advance() {
    if (busy_)
        return;
    if (is_idle()) {
        timer_.cancel();
        on_idle_();
        return;
    }
    if (may_talk() && start_next_exchange())
        return;

    const auto awaits_try = [this](const auto &each) {
        const Stream &stream = each.second;
        return stream.wanted && !is_programmed(stream) &&
               stream.attempts.next_at != Clock::time_point::max();
    };
    if (stops_.empty() && std::ranges::none_of(streams_, awaits_try))
        return;
    timer_.expires_after(while_waiting);
    timer_.async_wait([this](const auto &error) {
        if (!error)
            advance();
    });
}

// Stops come first, since a later stream may have the same registers.
bool Board::start_next_exchange() {
    const auto now = Clock::now();
    for (auto &[channel, stream] : streams_)
        if (stream.given && stream.given->place != place_of(stream.sensor))
            stops_.push_back({channel, *std::exchange(stream.given, std::nullopt), false, {}});
    if (!stops_.empty()) {
        if (now >= stops_.front().attempts.next_at)
            stop_first();
        return busy_;
    }

    // The one that has waited longest, so that a failing stream cannot starve another.
    const std::pair<const std::string, Stream> *next = nullptr;
    for (const auto &each : streams_)
        if (const Stream &stream = each.second;
            stream.wanted && !is_programmed(stream) && now >= stream.attempts.next_at &&
            (next == nullptr || stream.attempts.next_at < next->second.attempts.next_at))
            next = &each;
    if (next != nullptr)
        survey(next->first, {place_of(next->second.sensor), *next->second.wanted});
    return busy_;
}

void Board::survey(const std::string &channel, const Pointing &pointing) {
    const auto found = std::make_shared<Survey>();
    exchange(
        [=](Registers &board) {
            *found = survey_stream(board, pointing.place, pointing.destination);
        },
        [=, this](const Outcome &failure) {
            Stream *stream = find(channel, pointing);
            if (stream == nullptr)
                return;
            if (failure) {
                note_failure(channel, stream->attempts, *failure);
                return;
            }
            try {
                events_.on_packet_size(channel, found->packet_size);
            } catch (const std::exception &error) {
                note_failure(channel, stream->attempts,
                             {BoardFailure::Kind::confused, "{}", error.what()});
                return;
            }
            stream->given = pointing;
            stream->is_confirmed = stream->is_inherited = false;
            start(channel, pointing, *found);
        });
}

void Board::start(const std::string &channel, const Pointing &pointing, const Survey &survey) {
    const auto takes_replies = std::make_shared<bool>();
    exchange(
        [=](Registers &board) {
            *takes_replies = start_stream(board, pointing.place, pointing.destination, survey);
        },
        [=, this](const Outcome &failure) {
            Stream *stream = find(channel, pointing);
            if (stream == nullptr)
                return;
            if (failure) {
                note_failure(channel, stream->attempts, *failure);
                return;
            }
            stream->is_confirmed = true;
            stream->attempts = {};
            log("channel {}: sensor {} of board {} {}, with packets of {} bytes{}", channel,
                stream->sensor, address_.text(),
                survey.is_programmed ? "was already programmed" : "is programmed",
                survey.packet_size, *takes_replies ? "" : "; the board takes no replies for it");
            events_.on_programmed(channel, pointing.destination.generation);
        });
}

void Board::stop_first() {
    Pointing pointing = stops_.front().pointing;
    if (stops_.front().is_inherited)
        pointing.place = place_of(pointing.place.sensor);
    exchange([=](Registers &board) { stop_stream(board, pointing.place, pointing.destination); },
             [=, this](const Outcome &failure) {
                 Attempts &attempts = stops_.front().attempts;
                 attempts.next_at = Clock::now() + 1s;
                 if (failure && ++attempts.failures < most_tries_to_stop)
                     return;
                 if (failure)
                     log("board {}: sensor {} may still be sending, since {}", address_.text(),
                         pointing.place.sensor, failure->what());
                 const std::string channel = stops_.front().channel;
                 stops_.pop_front();
                 events_.on_stopped(channel);
             });
}

void Board::note_failure(const std::string &channel, Attempts &attempts,
                         const BoardFailure &failure) {
    attempts.next_at = time_of_next_try(failure.kind(), ++attempts.failures);
    if (std::exchange(attempts.problem, failure.what()) != failure.what())
        log("channel {}: board {} cannot be programmed: {}", channel, address_.text(),
            failure.what());
}

void Board::exchange(std::function<void(Registers &)> work,
                     std::function<void(const Outcome &)> done) {
    const auto finish = [this, done = std::move(done)](const Outcome &outcome, uint16_t sequence) {
        busy_ = false;
        if (!rebooted_while_busy_)
            sequence_ = sequence;
        try {
            done(outcome);
        } catch (const std::exception &error) {
            log("board {}: {}", address_.text(), error.what());
        }
        rebooted_while_busy_ = false;
        advance();
    };
    const auto talk = [&io = io_, address = address_, first = sequence_, work = std::move(work),
                       finish](const std::stop_token &stop) {
        uint16_t sequence = first;
        Outcome outcome;
        try {
            ControlSocket board(address, sequence, stop);
            work(board);
        } catch (const BoardFailure &failure) {
            outcome = failure;
        }
        asio::post(io, [=] { finish(outcome, sequence); });
    };
    thread_ = user::start_thread("lowlat-board", talk);
    busy_ = true;
}

std::optional<std::string> Board::detail_of(const std::string &channel) const {
    const auto found = streams_.find(channel);
    if (found == streams_.end() || !found->second.wanted)
        return std::nullopt;
    const Stream &stream = found->second;
    const std::string board = "board " + address_.text();
    const bool assumed = !watch_.latest() && may_talk();
    const auto assumption = fmt::format("no broadcast from {} was heard, so port 0 and the usual "
                                        "numbering of sensors are assumed, and a reboot will go "
                                        "unnoticed",
                                        board);

    if (is_programmed(stream))
        return assumed ? std::optional(assumption) : std::nullopt;
    if (watch_.is_settling(Clock::now()))
        return fmt::format("{} has rebooted and needs reprogramming, which follows once it has "
                           "been quiet for {} s",
                           board, RebootWatch::quiet_time.count());
    if (stream.attempts.problem.empty())
        return "programming " + board;
    const bool gave_up = stream.attempts.next_at == Clock::time_point::max();
    return fmt::format("{} cannot be programmed: {}{}{}", board, stream.attempts.problem,
                       gave_up ? "; lowlatd tries again when it reboots, or lowlatd restarts" : "",
                       assumed ? "; " + assumption : "");
}

} // namespace lowlat::board
