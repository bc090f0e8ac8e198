// SPDX-License-Identifier: MIT
#include "daemon/configurator.hpp"

#include "common/host/check.hpp"
#include "daemon/descriptors.hpp"
#include "daemon/log.hpp"

#include <algorithm>

namespace lowlat {
namespace {

using Clock = std::chrono::steady_clock;

bool suits_host(const Settings &settings) {
    try {
        check_against_host(settings);
        return !settings.cpu || CpuList::online().contains(*settings.cpu);
    } catch (const Failure &) {
        return false;
    }
}

} // namespace

void Configurator::erase(const std::string &name) {
    if (registry_.contains(name))
        registry_.erase(name);
    reconciler_.forget(name);
}

void Configurator::give_up(const std::string &name) {
    unmet_.erase(name);
    replaced_.erase(name);
}

void Configurator::check_sensor_is_free(const std::string &name, const Settings &settings,
                                        bool among_files_too) const {
    if (!settings.board)
        return;
    for (const auto &[other_name, other] : registry_.all())
        if (other_name != name && other.settings.board == settings.board &&
            (among_files_too || other.file.empty()))
            throw Failure(Cause::exists,
                          "sensor {} of board {} already feeds channel '{}'; choose another with "
                          "--sensor, or remove that channel",
                          settings.board->sensor, settings.board->address.text(), other_name);
}

// Removes a channel that is about to be made anew.
void Configurator::replace(const std::string &name) {
    if (registry_.find(name).programmed_generation != 0)
        replaced_.insert(name);
    erase(name);
}

void Configurator::apply_one(const std::string &name, const ConfiguredChannel &configured) {
    const Settings &settings = configured.settings;
    const Wanted *old = registry_.contains(name) ? &registry_.find(name) : nullptr;
    // A channel that is as it should be stays, even if its CPU or its account has gone.
    if (old == nullptr || old->settings != settings) {
        require_descriptors(descriptors_to_work);
        check_against_host(settings);
    }
    // Loading the files has checked them against each other, and they may be swapping sensors.
    check_sensor_is_free(name, settings, false);

    const bool keep = old != nullptr && old->has_resources_for(settings);
    Wanted wanted = keep ? *old : Wanted{};
    if (wanted.settings.peer != settings.peer || wanted.settings.board != settings.board) {
        wanted.connected.reset();
        wanted.stand_in.reset();
        wanted.lapse = {};
        wanted.programmed_generation = 0;
    }
    wanted.settings = settings;
    wanted.is_retuned = false;
    wanted.file = printable(configured.file.string());
    if (keep) {
        registry_.update(name, wanted);
        return;
    }

    if (old != nullptr && old->file.empty())
        throw Failure(Cause::exists,
                      "channel '{0}' was added by hand with other settings, and stays; remove it "
                      "with: lowlatctl channel remove {0}",
                      name);
    if (old != nullptr) {
        registry_.check_room_to_replace({{name, settings}});
        replace(name);
    }
    if (replaced_.contains(name))
        wanted.programmed_generation = Wanted::earlier_channel;
    // Its device may come later; the reconciler binds it.
    registry_.create(name, wanted, "");
    replaced_.erase(name);
}

bool Configurator::is_unmade(const std::string &name) const {
    return !registry_.contains(name) && unmet_.contains(name);
}

Wanted &Configurator::find_made(const std::string &name) {
    if (is_unmade(name))
        throw Failure(Cause::not_found, "channel '{}' has not been made: {}", name,
                      unmet_.at(name).cause);
    return registry_.find(name);
}

// Returns the channels that are now as they should be.
std::set<std::string> Configurator::try_each() {
    std::set<std::string> done;
    for (auto &[name, unmet] : unmet_) {
        try {
            apply_one(name, unmet.configured);
            done.insert(name);
        } catch (const std::exception &error) {
            unmet.cause = error.what();
        }
    }
    std::erase_if(unmet_, [&](const auto &each) { return done.contains(each.first); });
    return done;
}

// Channels that trade places between the engines can each be waiting for the other's memory.
bool Configurator::make_room() {
    std::map<std::string, Settings> waiting;
    for (const auto &[name, unmet] : unmet_) {
        const Settings &settings = unmet.configured.settings;
        if (registry_.contains(name) && !registry_.find(name).file.empty() &&
            registry_.find(name).settings.engine != settings.engine && suits_host(settings))
            waiting.emplace(name, settings);
    }
    if (waiting.size() < 2)
        return false;
    try {
        registry_.check_room_to_replace(waiting);
    } catch (const Failure &) {
        return false; // Each already has its cause.
    }
    for (const auto &[name, settings] : waiting)
        replace(name);
    return true;
}

// What one channel gives up may be what another lacked.
std::set<std::string> Configurator::try_all() {
    std::set<std::string> all_done;
    for (bool progressed = true; progressed && !unmet_.empty();) {
        auto done = try_each();
        progressed = !done.empty() || make_room();
        all_done.merge(done);
    }
    return all_done;
}

// A try can take seconds, if a large channel fails late, and lowlatd serves nobody meanwhile.
void Configurator::retry_later(Clock::duration last_try) {
    constexpr int rest_for_each_try = 20;
    if (unmet_.empty())
        return;
    timer_.expires_after(
        std::max<Clock::duration>(std::chrono::seconds(1), rest_for_each_try * last_try));
    timer_.async_wait([this](const auto &error) {
        if (error)
            return;
        const auto start = Clock::now();
        const std::set<std::string> done = try_all();
        retry_later(done.empty() ? Clock::now() - start : Clock::duration());
        for (const std::string &name : done) {
            log("channel {}: it now has its configured settings", name);
            reconciler_.reconcile(name);
            changed_();
        }
    });
}

void Configurator::apply(const Config &config) {
    for (const auto &[name, wanted] : std::map(registry_.all()))
        if (!wanted.file.empty() && !config.contains(name))
            erase(name);
    std::erase_if(replaced_, [&](const std::string &name) { return !config.contains(name); });
    unmet_.clear();
    for (const auto &[name, configured] : config)
        unmet_[name] = {configured, ""};

    try_all();
    retry_later({});
    reconciler_.reconcile();

    std::vector<std::string> failures;
    failures.reserve(unmet_.size());
    for (const auto &[name, unmet] : unmet_)
        failures.push_back(fmt::format("{}:{}: {}", printable(unmet.configured.file.string()),
                                       unmet.configured.line, unmet.cause));
    if (!failures.empty())
        throw Failure(Cause::failed, "{}; the rest is applied, and lowlatd keeps trying",
                      fmt::join(failures, "; "));
}

} // namespace lowlat
