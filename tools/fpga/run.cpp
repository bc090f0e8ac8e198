// SPDX-License-Identifier: MIT
#include "tools/fpga/run.hpp"

#include "tools/fpga/pacer.hpp"

#include <utility>

namespace lowlat::fpga {
namespace {

using std::chrono::nanoseconds;

constexpr uint64_t longest_sleep_ns = 10'000'000;

// Files are written while no reply is awaited or, failing that, once this much has piled up.
constexpr size_t small_write = 4096;
constexpr size_t large_write = size_t{1} << 20U;

uint64_t now_ns() {
    return static_cast<uint64_t>(
        nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count());
}

class Run {
public:
    Run(Cable &cable, Script &script, Logs &logs, const Target &target, const Plan &plan)
        : cable_(cable), script_(script), logs_(logs), target_(target), plan_(plan),
          psn_(plan.first_psn), page_(plan.first_page % target.pages) {}

    Outcome finish(const std::atomic<bool> &stop) && {
        const Link::ReplyReader reader = std::bind_front(&Run::take_reply, this);
        for (;;) {
            const bool progressed = cable_.poll(reader);
            const uint64_t now = now_ns();
            forget_overdue(now);
            if (awaited_ == 0)
                script_.rest();
            logs_.flush(awaited_ == 0 ? small_write : large_write);

            const bool more = sent_.end < plan_.frames && !script_has_ended_ && !stop;
            if (!more && is_over(now))
                break;
            const bool open = more && window_is_open() && !cable_.next_frame().empty();
            // Ahead of its time, so that no round trip includes the filling.
            if (open && !cue_)
                script_has_ended_ = !(cue_ = script_.fill(cable_.next_frame()));
            else if (open && cue_ && now >= due_at(*cue_))
                send_next(*cue_, now);
            else if (plan_.sleep && !progressed)
                cable_.sleep(nanoseconds(open && cue_ ? due_at(*cue_) - now : longest_sleep_ns));
        }
        retire_until(sent_.end);
        logs_.flush(1);
        outcome_.unanswered += script_.replies_owed();
        outcome_.missing += script_.replies_owed();
        outcome_.next_psn = psn_;
        outcome_.next_page = page_;
        return std::move(outcome_);
    }

private:
    enum class State : uint8_t { skipped, unasked, awaited, overdue, answered, wrong, fallback };

    struct Frame {
        uint64_t due_at = 0;
        uint64_t sent_at = 0;
        uint64_t answered_at = 0;
        State state = State::skipped;
        bool is_required = false;
    };

    Frame &frame(uint64_t number) { return frames_[number - first_]; }

    [[nodiscard]] bool window_is_open() const {
        return plan_.window == 0 || awaited_ < plan_.window;
    }

    [[nodiscard]] bool is_over(uint64_t now) const {
        return awaited_ == 0 && ((cable_.all_written() && script_.replies_owed() == 0) ||
                                 now > last_sent_at_ + plan_.timeout_ns);
    }

    // The first frame sets the schedule going.
    [[nodiscard]] uint64_t due_at(const Script::Cue &cue) const {
        if (sent_.end == 0)
            return 0;
        return plan_.keeps_own_times ? started_at_ + cue.at_ns : pacer_.due_at();
    }

    // The last frame is always sent, since only a later frame can show a loss.
    [[nodiscard]] bool skips(uint64_t number) const {
        return plan_.skip_every != 0 && number + 1 != plan_.frames &&
               number % plan_.skip_every >= plan_.skip_every - plan_.skip_run;
    }

    void send_next(Script::Cue cue, uint64_t now) {
        const uint64_t number = sent_.end++;
        if (number == 0)
            pacer_ = Pacer(started_at_ = now, plan_.interval_ns);
        Frame &sent = frames_.emplace_back();
        sent.due_at = plan_.keeps_own_times ? started_at_ + cue.at_ns : pacer_.send(now);
        sent.sent_at = last_sent_at_ = now;
        cue_.reset();
        if (number != 0 && number == plan_.restart_at)
            psn_ = page_ = 0;
        psn_ += target_.packets_in(cue.length, static_cast<uint32_t>(plan_.packet_size));

        if (skips(number)) {
            outcome_.skipped++;
        } else {
            cable_.send({static_cast<uint32_t>(page_), psn_ - 1, cue.length,
                         plan_.hole_every != 0 && sent_.end % plan_.hole_every == 0});
            outcome_.sent++;
            outcome_.late_ns = std::max(outcome_.late_ns, now - sent.due_at);
            sent.state = plan_.expect_replies ? State::awaited : State::overdue;
            if (cue.reply == Script::Reply::none)
                sent.state = State::unasked;
            sent.is_required = cue.reply == Script::Reply::required && plan_.expect_replies;
            awaited_ += sent.state == State::awaited ? 1 : 0;
        }
        page_ = (page_ + 1) % target_.pages;
        psn_ %= 1U << 24U;
        if (!plan_.expect_replies)
            pacer_.drop_backlog(now);
    }

    void forget_overdue(uint64_t now) {
        for (; sent_.oldest != sent_.end; sent_.oldest++) {
            Frame &oldest = frame(sent_.oldest);
            if (oldest.state != State::awaited)
                continue;
            const bool is_overdue = now - oldest.sent_at >= plan_.timeout_ns;
            // No reply can come for it any more, so one of those fallbacks was its answer.
            if (!nameless_.empty() &&
                (is_overdue || awaited_ == 0 || sent_.end - sent_.oldest > target_.pages)) {
                oldest.state = State::fallback;
                oldest.answered_at = nameless_.front();
                nameless_.pop_front();
                continue;
            }
            if (!is_overdue)
                break;
            oldest.state = State::overdue;
            awaited_--;
        }
        script_.forget(sent_.oldest);
        retire_until(sent_.oldest - std::min(sent_.oldest, script_.memory()));
    }

    void retire_until(uint64_t end) {
        constexpr std::array outcomes = {"skipped",  "no reply wanted", "unanswered", "unanswered",
                                         "answered", "wrong",           "fallback"};
        for (; first_ < end; first_++, frames_.pop_front()) {
            const Frame &old = frames_.front();
            const uint64_t round_trip_ns = old.answered_at - old.due_at;
            logs_.add_time(first_, old.due_at - started_at_,
                           old.answered_at != 0 ? std::optional(round_trip_ns) : std::nullopt,
                           outcomes.at(static_cast<size_t>(old.state)));
            if (old.state == State::overdue) {
                outcome_.unanswered++;
                outcome_.missing += old.is_required ? 1 : 0;
            }
            if (plan_.budget_ns != 0 && old.state > State::unasked &&
                (old.state != State::answered || round_trip_ns > plan_.budget_ns))
                outcome_.misses++;
        }
    }

    void count(Script::Verdict verdict) {
        if (verdict == Script::Verdict::right)
            outcome_.answered++;
        else
            (verdict == Script::Verdict::wrong ? outcome_.wrong : outcome_.fallbacks)++;
    }

    void take_reply(Bytes reply) {
        const uint64_t arrived_at = now_ns();
        const auto [verdict, number] = script_.match(reply, sent_);
        logs_.add_reply(reply);
        if (verdict == Script::Verdict::fallback && target_.has_nameless_fallbacks && number &&
            awaited_ != 0) {
            nameless_.push_back(arrived_at);
            awaited_--;
            return count(verdict);
        }
        if (!number)
            return count(verdict);
        if (*number < first_ || *number >= sent_.end || frame(*number).state == State::skipped)
            return count(Script::Verdict::wrong);

        Frame &answered = frame(*number);
        // With none awaited, a frame that still seems to be has had a nameless fallback.
        if (answered.state > State::overdue ||
            (answered.state == State::awaited && awaited_ == 0)) {
            outcome_.repeated++;
            return;
        }
        count(verdict);
        awaited_ -= answered.state == State::awaited ? 1 : 0;
        answered.answered_at = arrived_at;
        if (verdict == Script::Verdict::right) {
            answered.state = State::answered;
            outcome_.round_trips.add(arrived_at - answered.due_at);
        } else if (verdict == Script::Verdict::wrong) {
            answered.state = State::wrong;
            outcome_.first_wrong = outcome_.first_wrong.value_or(*number);
        } else {
            answered.state = State::fallback;
        }
    }

    Cable &cable_;
    Script &script_;
    Logs &logs_;
    const Target &target_;
    const Plan &plan_;
    uint64_t psn_;
    uint64_t page_;
    Pacer pacer_{0, 0};
    uint64_t started_at_ = 0;
    uint64_t last_sent_at_ = 0;
    std::optional<Script::Cue> cue_; // of the frame that is filled, and not sent yet
    bool script_has_ended_ = false;

    std::deque<Frame> frames_; // from `first_` on
    uint64_t first_ = 0;
    uint64_t awaited_ = 0;          // less one for each nameless fallback
    std::deque<uint64_t> nameless_; // when each came that no frame has been given yet
    Script::Sent sent_{0, 0,
                       [this](uint64_t number) { return frame(number).state == State::awaited; }};
    Outcome outcome_;
};

} // namespace

Outcome run(Cable &cable, Script &script, Logs &logs, const Target &target, const Plan &plan,
            const std::atomic<bool> &stop) {
    return Run(cable, script, logs, target, plan).finish(stop);
}

} // namespace lowlat::fpga
