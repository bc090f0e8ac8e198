// SPDX-License-Identifier: MIT
#include "tools/bench/measure/rounds.hpp"

#include "common/util/failure.hpp"

#include <numeric>
#include <set>
#include <utility>

namespace lowlat::bench {
namespace {

constexpr uint64_t slice_ns = second / 2; // between two reports of progress
constexpr uint64_t warm_up_ns = 20 * millisecond;
constexpr uint64_t lead_in_ns = 2 * millisecond;
constexpr uint64_t probe_messages = 21;
constexpr uint32_t emulated_window = 16;

// A contender at one point, while it is measured.
struct Entry {
    Setup setup;
    Tally tally;
    Contender figures;
};

// The control comes last, after the contender that it repeats.
std::vector<Comparison> compare(const std::vector<Contender> &contenders, bool more_is_faster) {
    const size_t rivals = contenders.size() - 1;
    const Contender &reference = contenders[rivals - 1];
    const auto control = Ratio::of(contenders.back().rounds, reference.rounds);
    if (!control)
        return {};

    std::vector<Comparison> comparisons;
    for (size_t against = rivals - 1; against != 0; against--)
        for (size_t at = 0; at < against; at++)
            if (const auto ratio = Ratio::of(contenders[at].rounds, contenders[against].rounds))
                comparisons.push_back({contenders[at].name, contenders[against].name, *ratio,
                                       judge(*ratio, *control, more_is_faster)});
    comparisons.push_back({contenders.back().name, reference.name, *control, std::nullopt});
    return comparisons;
}

double per_second(uint64_t count, uint64_t ns) {
    return static_cast<double>(count) * second / static_cast<double>(ns);
}

class Rounds {
public:
    Rounds(const Plan &plan, Stage &stage, const Progress &progress, const std::atomic<bool> &stop)
        : plan_(plan), stage_(stage), progress_(progress), stop_(stop) {
        const bool sweeps = plan.batches.size() * plan.idle_channels.size() * plan.nics > 1;
        const uint64_t usual_rounds = sweeps ? 4 : 1;
        rounds_ = plan.rounds.value_or(plan.compare ? 12 : usual_rounds);
        rounds_ = std::min(rounds_, plan.count.value_or(rounds_));
        result_.measure = plan.measure;
        result_.scene = stage.scene();
        result_.budget_ns = plan.budget_ns;
    }

    Result run() && {
        try {
            choose_engines();
            for (const uint32_t size : plan_.sizes)
                measure_size(size);
        } catch (const std::runtime_error &error) {
            summarise();
            const std::string why = stop_ ? "interrupted" : error.what();
            if (result_.points.empty() && stop_)
                throw Failure(Cause::failed, "{}", why);
            if (result_.points.empty())
                throw;
            result_.cut_short = why;
        }
        if (const auto note = result_.note_on_rival())
            result_.scene.notes.push_back(*note);
        return std::move(result_);
    }

private:
    [[nodiscard]] bool paced() const { return plan_.measure == Measure::latency; }

    void check_stop() const {
        if (stop_)
            throw Failure(Cause::failed, "interrupted");
    }

    // Half of the slots at most, so that no message is overwritten.
    [[nodiscard]] uint32_t window_for(uint32_t size) const {
        const uint32_t most = slots_for(size) / 2;
        const uint64_t wanted =
            plan_.window.value_or(result_.scene.emulated ? emulated_window : most);
        return static_cast<uint32_t>(std::min<uint64_t>(wanted, most));
    }

    // Shows that the engine answers at this size, and about how soon.
    uint64_t probe(const std::string &engine, uint32_t size) {
        check_stop();
        Exchange exchange(stage_.open({engine, size, plan_.batches.front(), 0, plan_.nics}),
                          {1, plan_.timeout_ns}, 0, stop_);
        Tally tally;
        try {
            exchange.ping(probe_messages, tally);
        } catch (const Failure &failure) {
            throw Failure(Cause::failed, "{} with {}-byte messages: {}{}", engine, size,
                          failure.what(),
                          result_.scene.wire == "loop"
                              ? ""
                              : "; check the cable, the addresses, and that the MTU is 4200");
        }
        stage_.close();
        check_stop();
        return Distribution::of(std::move(tally.round_trips_ns)).percentile_ns[0].value_or(0);
    }

    // Returns whether the engine took the direct path.
    bool enter(const std::string &engine) {
        slowest_ns_ = std::max(slowest_ns_, probe(engine, plan_.sizes.front()));
        engines_.push_back(engine);
        const auto datapath = stage_.datapath();
        if (datapath && !datapath->text.empty() && !engine.ends_with(on_verbs))
            result_.scene.notes.push_back(
                fmt::format("Datapath of {}: {}.", engine, datapath->text));
        return datapath && datapath->name == "direct";
    }

    void choose_engines() {
        std::vector<std::string> refusals;
        std::set<std::string> reasons;
        for (const std::string &engine : plan_.engines) {
            if (!plan_.compare && !engines_.empty())
                break;
            try {
                if (enter(engine) && plan_.compare)
                    enter(engine + std::string(on_verbs));
            } catch (const std::runtime_error &failure) {
                if (plan_.engines.size() == 1 || stop_)
                    throw;
                reasons.insert(failure.what());
                refusals.push_back(fmt::format("{} ({})", engine, failure.what()));
            }
        }
        if (engines_.empty() && reasons.size() == 1)
            throw Failure(Cause::failed, "{}", *reasons.begin());
        if (engines_.size() < (plan_.compare ? 2U : 1U))
            throw Failure(Cause::failed, "there is nothing to {}, since these cannot run: {}",
                          plan_.compare ? "compare" : "measure", fmt::join(refusals, ", "));
        for (const std::string &refusal : refusals)
            result_.scene.notes.push_back("Left out: " + refusal + ".");
    }

    void prepare(uint32_t size) {
        if (size != plan_.sizes.front()) {
            slowest_ns_ = 0;
            for (const std::string &engine : engines_)
                slowest_ns_ = std::max(slowest_ns_, probe(engine, size));
        }
        interval_ns_ = plan_.interval_ns.value_or(interval_for(slowest_ns_));

        for (const uint32_t idle : plan_.idle_channels)
            for (const uint32_t batch : plan_.batches)
                for (uint32_t nics = 1; nics <= plan_.nics; nics++)
                    add_group({"", size, batch, idle, nics});
    }

    void add_group(Setup setup) {
        auto &group = groups_.emplace_back(engines_.size() + (plan_.compare ? 1 : 0));
        for (size_t at = 0; at < group.size(); at++) {
            const bool control = at == engines_.size();
            setup.engine = engines_[control ? at - 1 : at];
            group[at].setup = setup;
            group[at].figures.name = control ? "control" : engines_[at];
        }
    }

    // In a fresh order each round, so that none always follows the same one.
    void measure_size(uint32_t size) {
        prepare(size);
        std::vector<size_t> order(groups_.front().size());
        std::iota(order.begin(), order.end(), 0);
        for (uint64_t round = 0; round < rounds_; round++) {
            for (size_t at = 0; at < groups_.size(); at++) {
                auto &group = groups_[round % 2 == 0 ? at : groups_.size() - 1 - at];
                std::ranges::shuffle(order, random_);
                for (const size_t index : order)
                    take_turn(group[index], round);
            }
        }
        summarise();
    }

    // Messages or, for a flood, nanoseconds.
    [[nodiscard]] uint64_t work_in(uint64_t round) const {
        const uint64_t duration_ns = plan_.duration_ns.value_or(second);
        const uint64_t least =
            plan_.duration_ns ? rounds_ : std::max<uint64_t>(1000, 100 * rounds_);
        const uint64_t total =
            paced()
                ? plan_.count.value_or(std::clamp(duration_ns / interval_ns_, least, most_messages))
                : duration_ns;
        return total / rounds_ + (round < total % rounds_ ? 1 : 0);
    }

    [[nodiscard]] uint64_t work_between_reports() const {
        return paced() ? std::max<uint64_t>(slice_ns / interval_ns_, 10) : slice_ns;
    }

    void report_progress(const Setup &setup, double of_turn) const {
        if (!progress_)
            return;
        const auto turns = plan_.sizes.size() * rounds_ * groups_.size() * groups_.front().size();
        progress_(setup, (static_cast<double>(turns_done_) + of_turn) / static_cast<double>(turns));
    }

    void take_turn(Entry &entry, uint64_t round) {
        check_stop();
        Exchange exchange(stage_.open(entry.setup),
                          {window_for(entry.setup.size) * entry.setup.nics, plan_.timeout_ns},
                          round, stop_);
        entry.figures.datapath = stage_.datapath();
        Tally unused;
        exchange.flood(warm_up_ns, unused);
        stage_.look();

        Tally &tally = entry.tally;
        const auto timed_before = static_cast<ptrdiff_t>(tally.round_trips_ns.size());
        const uint64_t answered_before = tally.answered;
        const uint64_t elapsed_before = tally.elapsed_ns;
        const uint64_t work = work_in(round);
        const uint64_t slice = progress_ ? work_between_reports() : work;
        for (uint64_t done = 0; done < work && !stop_; done += slice) {
            report_progress(entry.setup, static_cast<double>(done) / static_cast<double>(work));
            const uint64_t part = std::min(slice, work - done);
            if (paced())
                exchange.pace({part, interval_ns_, lead_in_ns / interval_ns_ + 1}, tally);
            else
                exchange.flood(part, tally);
        }
        entry.figures.inside.add(stage_.look());
        stage_.close();
        check_stop();

        auto &figure = entry.figures.rounds.emplace_back();
        if (tally.elapsed_ns != elapsed_before)
            figure =
                per_second(tally.answered - answered_before, tally.elapsed_ns - elapsed_before);
        else if (std::ssize(tally.round_trips_ns) != timed_before)
            figure =
                median({tally.round_trips_ns.begin() + timed_before, tally.round_trips_ns.end()});
        turns_done_++;
    }

    [[nodiscard]] Contender finish(Entry entry) const {
        Tally &tally = entry.tally;
        Contender &figures = entry.figures;
        figures.answered = paced() ? tally.round_trips_ns.size() : tally.answered;
        figures.lost = tally.lost;
        figures.lateness = tally.lateness;
        if (const auto budget = plan_.budget_ns)
            figures.misses =
                tally.lost +
                static_cast<uint64_t>(std::ranges::count_if(
                    tally.round_trips_ns, [limit = *budget](uint64_t ns) { return ns > limit; }));
        if (tally.elapsed_ns != 0)
            figures.messages_per_second = per_second(tally.answered, tally.elapsed_ns);
        figures.round_trip = Distribution::of(std::move(tally.round_trips_ns));
        return std::move(figures);
    }

    void summarise() {
        for (auto &group : std::exchange(groups_, {})) {
            const Setup setup = group.front().setup;
            Point point{setup.size, setup.batch, setup.idle_channels, window_for(setup.size), {},
                        {},         {},          setup.nics};
            if (paced())
                point.interval_ns = interval_ns_;
            for (Entry &entry : group)
                point.contenders.push_back(finish(std::move(entry)));
            if (plan_.compare)
                point.comparisons = compare(point.contenders, !paced());
            if (std::ranges::any_of(point.contenders, [](const Contender &each) {
                    return each.answered + each.lost != 0;
                }))
                result_.points.push_back(std::move(point));
        }
    }

    const Plan &plan_;
    Stage &stage_;
    const Progress &progress_;
    const std::atomic<bool> &stop_;
    uint64_t rounds_ = 0;
    uint64_t turns_done_ = 0;
    std::mt19937_64 random_;
    std::vector<std::string> engines_;
    Result result_;

    // For the size in hand.
    uint64_t slowest_ns_ = 0;
    uint64_t interval_ns_ = 0;
    std::vector<std::vector<Entry>> groups_;
};

} // namespace

bool Result::fine() const {
    return !cut_short && std::ranges::all_of(points, [](const Point &point) {
        return std::ranges::all_of(point.contenders, [](const Contender &each) {
            return each.lost == 0 && each.misses.value_or(0) == 0;
        });
    });
}

std::optional<std::string> Result::note_on_rival() const {
    const auto is_plain = [](const Contender &each) { return each.name == plain; };
    if (scene.reflect || points.empty() || points.front().contenders.size() < 2 ||
        std::ranges::none_of(points.front().contenders, is_plain))
        return std::nullopt;
    return "The plain loop has no application, and the others do; --reflect compares like with "
           "like.";
}

Result run_rounds(const Plan &plan, Stage &stage, const Progress &progress,
                  const std::atomic<bool> &stop) {
    return Rounds(plan, stage, progress, stop).run();
}

} // namespace lowlat::bench
