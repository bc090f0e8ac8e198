// SPDX-License-Identifier: MIT
#include "daemon/registry.hpp"

#include "common/host/accounts.hpp"
#include "common/host/cpus.hpp"
#include "daemon/descriptors.hpp"
#include "daemon/log.hpp"

#include <algorithm>

namespace lowlat {
namespace {

lowlat_settings for_engine(const Settings &settings) {
    return settings.for_engine(settings.cpu ? *settings.cpu : default_poller_cpu(settings.device));
}

Observed with_holder_name(Observed channel) {
    if (channel.holder)
        channel.holder_name = user_name(channel.holder->uid);
    return channel;
}

} // namespace

Registry::Registry(Engines &engines) : engines_(engines) {
    for (const Observed &channel : observe()) {
        try {
            wanted_[channel.name] = Wanted::from_note(channel.note);
        } catch (const std::exception &error) {
            log("channel {}: only root may attach, since its settings are unreadable: {}",
                channel.name, printable(error.what()));
            wanted_[channel.name] = Wanted::from_engine(channel);
        }
    }
}

Wanted &Registry::find(const std::string &name) {
    const auto found = wanted_.find(name);
    if (found == wanted_.end())
        throw Failure(Cause::not_found, "no channel {}; see: lowlatctl channel list", quote(name));
    return found->second;
}

Engine &Registry::engine_of(const std::string &name) {
    return engines_.named(find(name).settings.engine);
}

Observed Registry::observe(const std::string &name) {
    return with_holder_name(engine_of(name).observe(name));
}

std::vector<Observed> Registry::observe() {
    std::vector<Observed> channels;
    for (Engine *engine : engines_.all())
        for (Observed &channel : engine->observe())
            channels.push_back(with_holder_name(std::move(channel)));
    std::ranges::sort(channels, {}, &Observed::name);
    return channels;
}

void Registry::create(const std::string &name, const Wanted &wanted, const std::string &device) {
    require_descriptors(descriptors_to_grow);
    engines_.named(wanted.settings.engine)
        .create(name, for_engine(wanted.settings), device, wanted.to_note());
    wanted_[name] = wanted;
    follower_(name, &wanted.settings);
}

void Registry::update(const std::string &name, const Wanted &wanted) {
    if (wanted != find(name))
        engine_of(name).set_note(name, wanted.to_note());
    find(name) = wanted;
}

void Registry::erase(const std::string &name) {
    engine_of(name).remove(name);
    follower_(name, nullptr);
    wanted_.erase(name);
}

void Registry::follow(Follower follower) {
    follower_ = std::move(follower);
    for (const auto &[name, wanted] : wanted_)
        follower_(name, &wanted.settings);
}

void Registry::check_room_to_replace(const std::map<std::string, Settings> &channels) {
    require_descriptors(descriptors_to_grow);
    std::map<std::string, std::map<std::string, lowlat_settings>> coming;
    std::map<std::string, uint64_t> freed_bytes;
    for (const auto &[name, settings] : channels) {
        coming[settings.engine][name] = for_engine(settings);
        freed_bytes[find(name).settings.engine] += observe(name).memory_size;
    }
    for (const auto &[engine, its_channels] : coming)
        engines_.named(engine).check_room(its_channels, freed_bytes[engine]);
}

} // namespace lowlat
