// SPDX-License-Identifier: MIT
// This process is the application. The user engine's poller is one of its threads.
#include "tools/bench/command/stages.hpp"
#include "tools/bench/command/temporary_channels.hpp"
#include "tools/bench/measure/paths.hpp"
#include "user/engine.hpp"

namespace lowlat::bench {
namespace {

constexpr const char *measured = TemporaryChannels::measured;

class LoopStage final : public Stage {
public:
    explicit LoopStage(const Options &options) {
        const Seating seating =
            seat_threads({cpu_or_any(options.cpu), cpu_or_any(options.application_cpu), {}}, "");
        const Placement &cpus = scene_.cpus = seating.cpus;
        pin_this_thread(cpus.application.value_or(0));
        place_.wire = LOWLAT_WIRE_LOOP;
        place_.cpu = cpus.poller;

        scene_.wire = scene_.path = "loop";
        scene_.emulated = cpus_are_emulated();
        scene_.application_sleeps =
            options.wait.empty() ? cpus.shares_cpu(cpus.application) : options.wait == "sleep";
        if (scene_.emulated)
            scene_.notes.emplace_back(emulated_cpus_note);
        if (options.wait.empty() && scene_.application_sleeps)
            scene_.notes.emplace_back(
                "The application shares the poller's CPU, so waking is part of the figures.");
        if (seating.beside_a_channel)
            scene_.notes.emplace_back(beside_a_channel_note);
    }

    [[nodiscard]] Scene scene() const override { return scene_; }

    Path &open(const Setup &setup) override {
        close();
        return path_.emplace(setup.engine == "user" ? open_here(setup) : open_in_daemon(setup),
                             setup.size, scene_.application_sleeps);
    }

    Inside look() override {
        Inside inside = path_ ? path_->take_inside() : Inside{};
        const ChannelStats before = stats_;
        if (engine_)
            stats_ = engine_->observe(measured).stats();
        else if (channels_)
            stats_ = channels_->stats();
        inside.turns = inside_between(before, stats_).turns;
        return inside;
    }

    void close() override {
        path_.reset();
        engine_.reset();
        stats_ = {};
        if (channels_)
            channels_->remove();
    }

private:
    Channel open_here(const Setup &setup) {
        const uint32_t cpu = place_.cpu.value_or(0);
        user::Engine &engine = engine_.emplace();
        for (uint32_t idle = 0; idle < setup.idle_channels; idle++)
            engine.add(fmt::format("idle-{}", idle),
                       idle_settings_for(setup, place_).for_engine(cpu));
        engine.add(measured, settings_for(setup, place_).for_engine(cpu));
        return engine.open(measured, LOWLAT_KEEP_HOT);
    }

    Channel open_in_daemon(const Setup &setup) {
        (channels_ ? *channels_ : channels_.emplace()).add(setup, place_);
        return Channel::open(measured, LOWLAT_KEEP_HOT);
    }

    Scene scene_;
    Settings place_;
    ChannelStats stats_;
    std::optional<TemporaryChannels> channels_;
    std::optional<user::Engine> engine_;
    std::optional<LoopPath> path_;
};

} // namespace

std::unique_ptr<Stage> make_loop_stage(const Options &options) {
    return std::make_unique<LoopStage>(options);
}

} // namespace lowlat::bench
