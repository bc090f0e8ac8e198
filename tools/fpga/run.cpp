// SPDX-License-Identifier: MIT
#include "tools/fpga/run.hpp"

#include "tools/fpga/pacer.hpp"

#include <algorithm>
#include <cstring>
#include <random>
#include <utility>

namespace lowlat::fpga {
namespace {

using std::chrono::nanoseconds;

constexpr uint64_t longest_sleep_ns = 10'000'000;

uint64_t now_ns() {
    return static_cast<uint64_t>(
        nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count());
}

class Run {
public:
    Run(Link &link, const Target &target, const Plan &plan)
        : link_(link), target_(target), plan_(plan), psn_(plan.first_psn),
          page_(plan.first_page % target.pages), expected_(target.frame_size) {
        // Touched now, so that no round trip pays for growing them.
        frames_.resize(plan.frames);
        outcome_.round_trips_ns.resize(plan.frames);
        outcome_.round_trips_ns.clear();
    }

    Outcome finish(const std::atomic<bool> &stop) && {
        const Link::ReplyReader reader = std::bind_front(&Run::check_reply, this);
        pacer_ = Pacer(now_ns(), plan_.interval_ns);
        for (;;) {
            const bool progressed = link_.poll(reader);
            const uint64_t now = now_ns();
            forget_overdue(now);

            const bool more = next_ < plan_.frames && !stop;
            if (!more && oldest_ == next_ &&
                (link_.all_written() || now > last_sent_at_ + plan_.timeout_ns))
                break;
            const bool open = more && window_is_open() && !link_.next_frame().empty();
            // Ahead of its time, so that no round trip includes the filling.
            if (open && !std::exchange(next_is_filled_, true))
                fill(link_.next_frame(), next_);
            else if (open && now >= pacer_.due_at())
                send_next(now);
            else if (plan_.sleep && !progressed)
                link_.sleep(nanoseconds(open ? pacer_.due_at() - now : longest_sleep_ns));
        }
        outcome_.key = key_;
        outcome_.next_psn = psn_;
        outcome_.next_page = page_;
        std::ranges::sort(outcome_.round_trips_ns);
        return std::move(outcome_);
    }

private:
    enum class State : uint8_t { unsent, awaited, overdue, answered };

    struct Frame {
        uint64_t due_at = 0;
        uint64_t sent_at = 0;
        State state = State::unsent;
    };

    [[nodiscard]] bool window_is_open() const {
        return plan_.window == 0 || awaited_ < plan_.window;
    }

    // The number is mixed with this run's key, so a reply to an earlier run cannot pass.
    void fill(std::span<std::byte> frame, uint64_t number) const {
        uint64_t word = number ^ key_;
        for (size_t at = 0; at < frame.size(); at += sizeof(word)) {
            std::memcpy(&frame[at], &word, std::min(sizeof(word), frame.size() - at));
            word = (word ^ word >> 29U) * 0x9e3779b97f4a7c15U + at;
        }
    }

    // The last frame is always sent, since only a later frame can show a loss.
    [[nodiscard]] bool skips(uint64_t number) const {
        return plan_.skip_every != 0 && number + 1 != plan_.frames &&
               number % plan_.skip_every >= plan_.skip_every - plan_.skip_run;
    }

    void send_next(uint64_t now) {
        const uint64_t due_at = pacer_.send(now);
        last_sent_at_ = now;
        next_is_filled_ = false;
        const uint64_t number = next_++;
        if (number != 0 && number == plan_.restart_at)
            psn_ = page_ = 0;
        psn_ += link_.packets_per_frame();

        if (skips(number)) {
            outcome_.skipped++;
        } else {
            outcome_.late_ns = std::max(outcome_.late_ns, now - due_at);
            frames_[number] = {due_at, now, plan_.expect_replies ? State::awaited : State::overdue};
            link_.stage_frame(static_cast<uint32_t>(page_), psn_ - 1,
                              plan_.hole_every != 0 && next_ % plan_.hole_every == 0);
            link_.write_staged();
            outcome_.sent++;
            awaited_ += plan_.expect_replies ? 1 : 0;
        }
        page_ = (page_ + 1) % target_.pages;
        psn_ %= 1U << 24U;
        if (!plan_.expect_replies)
            pacer_.drop_backlog(now);
    }

    void forget_overdue(uint64_t now) {
        for (; oldest_ != next_; oldest_++) {
            Frame &frame = frames_[oldest_];
            if (frame.state != State::awaited)
                continue;
            if (now - frame.sent_at < plan_.timeout_ns)
                break;
            frame.state = State::overdue;
            awaited_--;
        }
    }

    void check_reply(std::span<const std::byte> reply) {
        const uint64_t arrived_at = now_ns();
        uint64_t number = 0;
        std::memcpy(&number, reply.data(), std::min(sizeof(number), reply.size()));
        number ^= key_;
        fill(expected_, number);
        if (number >= next_ || frames_[number].state == State::unsent ||
            !std::ranges::equal(reply, expected_)) {
            outcome_.wrong++;
            return;
        }

        Frame &frame = frames_[number];
        if (frame.state == State::answered) {
            outcome_.repeated++;
            return;
        }
        awaited_ -= frame.state == State::awaited ? 1 : 0;
        frame.state = State::answered;
        outcome_.round_trips_ns.push_back(arrived_at - frame.due_at);
    }

    Link &link_;
    const Target &target_;
    const Plan &plan_;
    uint64_t key_ = std::random_device()() * uint64_t{0x10001};
    uint64_t psn_;
    uint64_t page_;
    uint64_t next_ = 0;
    uint64_t oldest_ = 0; // no frame before it is awaited
    uint64_t awaited_ = 0;
    Pacer pacer_{0, 0};
    uint64_t last_sent_at_ = 0;
    bool next_is_filled_ = false;
    std::vector<Frame> frames_;
    std::vector<std::byte> expected_;
    Outcome outcome_;
};

} // namespace

Outcome run(Link &link, const Target &target, const Plan &plan, const std::atomic<bool> &stop) {
    return Run(link, target, plan).finish(stop);
}

} // namespace lowlat::fpga
