// SPDX-License-Identifier: MIT
#include "daemon/channels.hpp"

#include "common/host/check.hpp"
#include "daemon/describe.hpp"
#include "daemon/log.hpp"

namespace lowlat {
namespace {

[[noreturn]] void refuse_attach(const std::string &name, const Caller &caller,
                                const Settings &settings) {
    const std::string user = user_name(caller.uid);
    const std::string group = attach_group(settings);
    if (group.empty())
        throw Failure(Cause::denied,
                      "permission denied: channel '{0}' is for user {1}, not {2}; run the program "
                      "with: sudo -u {1}",
                      name, settings.user, user);
    throw Failure(Cause::denied,
                  "permission denied: channel '{0}' is for group {1}; join it, then log in again: "
                  "{3}sudo usermod -aG {1} {2}",
                  name, group, user, find_group(group) ? "" : "sudo groupadd -r " + group + " && ");
}

void check_takes_peer(const std::string &name, const Settings &settings, const Peer &peer) {
    if (settings.wire == LOWLAT_WIRE_LOOP)
        throw Failure(Cause::invalid, "channel '{}' is on the loop wire, which has no peer", name);
    if (settings.meets_peer())
        throw Failure(Cause::invalid, "channel '{}' finds its peer by itself, since it {}", name,
                      settings.listen ? "listens" : "dials");
    if (settings.board)
        throw Failure(Cause::busy,
                      "channel '{}' belongs to board {}, which is its peer; use another channel",
                      name, settings.board->address.text());
    peer.check_for(settings.wire);
}

} // namespace

void Channels::erase(const std::string &name) {
    registry_.erase(name);
    reconciler_.forget(name);
}

// Among the channels of files, loading the files has checked it, and they may be swapping sensors.
void Channels::check_sensor_is_free(const std::string &name, const Settings &settings,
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

void Channels::apply(const std::string &name, const ConfiguredChannel &configured) {
    const auto found = registry_.all().find(name);
    check_sensor_is_free(name, configured.settings, false);
    const bool keep = found != registry_.all().end() &&
                      found->second.settings.same_resources(configured.settings);
    Wanted wanted = keep ? found->second : Wanted{};
    if (wanted.settings.peer != configured.settings.peer ||
        wanted.settings.board != configured.settings.board) {
        wanted.connected.reset();
        wanted.stand_in.reset();
        wanted.lapse = {};
        wanted.programmed_generation = 0;
    }
    wanted.settings = configured.settings;
    wanted.file = printable(configured.file.string());

    if (keep) {
        registry_.update(name, wanted);
        return;
    }
    if (found != registry_.all().end()) {
        if (found->second.file.empty())
            throw Failure(Cause::exists,
                          "channel '{0}' was added by hand with other settings, and stays; remove "
                          "it with: lowlatctl channel remove {0}",
                          name);
        registry_.check_room_to_replace(name, wanted.settings);
        if (found->second.programmed_generation != 0)
            wanted.programmed_generation = Wanted::earlier_channel;
        erase(name);
    }
    // Its device may come later; the reconciler binds it.
    registry_.create(name, wanted, "");
}

void Channels::apply(const Config &config) {
    for (const auto &[name, wanted] : std::map(registry_.all()))
        if (!wanted.file.empty() && !config.contains(name))
            erase(name);

    std::vector<std::string> failures;
    for (const auto &[name, configured] : config) {
        try {
            apply(name, configured);
        } catch (const Failure &failure) {
            failures.push_back(fmt::format("{}:{}: {}", printable(configured.file.string()),
                                           configured.line, failure.what()));
        }
    }
    reconciler_.reconcile();
    if (!failures.empty())
        throw Failure(Cause::failed, "{}", fmt::join(failures, "; "));
}

void Channels::reload() {
    apply(load_config(config_file_, check_against_host));
    log("read {} again", config_file_.native());
}

std::filesystem::path Channels::saved_file(const std::string &name, const Wanted &wanted) const {
    auto file = saved_path(config_file_, name);
    const Config config = load_config(config_file_, [](const Settings &) {});
    const auto defined = config.find(name);
    if (defined != config.end() && defined->second.file != file)
        throw Failure(Cause::exists, "channel '{}' is defined at {}:{}; edit it there", name,
                      printable(defined->second.file.string()), defined->second.line);
    if (defined != config.end() && !wanted.file.empty() &&
        defined->second.settings != wanted.settings)
        throw Failure(Cause::exists,
                      "{} has changed since it was read; first run: sudo systemctl reload lowlatd",
                      printable(file.string()));
    check_saved_file(file, name);
    return file;
}

void Channels::add(const std::string &name, const Settings &settings, bool save) {
    check_channel_name(name);
    check_against_host(settings);
    if (registry_.contains(name))
        throw Failure(Cause::exists,
                      "channel '{0}' already exists; remove it with: lowlatctl channel remove {0}",
                      name);

    check_sensor_is_free(name, settings, true);

    Wanted wanted;
    wanted.settings = settings;
    // Pinned now, so that a second device cannot make the choice ambiguous later.
    if (settings.wire != LOWLAT_WIRE_LOOP)
        wanted.settings.device = choose_device(settings.device, rdma_devices());
    const auto file = save ? saved_file(name, wanted) : std::filesystem::path();
    wanted.file = printable(file.string());

    try {
        registry_.create(name, wanted, wanted.settings.device);
    } catch (const AwaitsLink &) {
        registry_.create(name, wanted, "");
    }
    try {
        if (save)
            save_channel(file, name, wanted.settings);
    } catch (...) {
        erase(name);
        throw;
    }
    reconciler_.reconcile(name);
}

void Channels::connect(const std::string &name, const Peer &peer, bool save) {
    Wanted wanted = registry_.find(name);
    check_takes_peer(name, wanted.settings, peer);
    wanted.connected = peer;
    wanted.stand_in.reset();
    wanted.programmed_generation = 0;
    if (save) {
        const auto file = saved_file(name, wanted);
        wanted.settings.peer = peer;
        wanted.file = printable(file.string());
        save_channel(file, name, wanted.settings);
    }
    registry_.update(name, wanted);
    reconciler_.reconcile(name);
}

void Channels::lend(const std::string &name, const Peer &stand_in) {
    Wanted wanted = registry_.find(name);
    if (wanted.settings.wire != LOWLAT_WIRE_HSB)
        throw Failure(Cause::invalid, "channel '{}' is on the {} wire; only hsb can be lent", name,
                      wire_name(wanted.settings.wire));
    check_takes_peer(name, wanted.settings, stand_in);

    // The stand-in's frames will say nothing of the own peer, so settle that now.
    if (const Observed channel = registry_.observe(name); !wanted.own_peer())
        wanted.programmed_generation = 0;
    else if (wanted.programmed_generation != 0 && !wanted.needs_reprogramming(channel))
        wanted.programmed_generation = channel.generation;
    wanted.stand_in = stand_in;
    registry_.update(name, wanted);
    reconciler_.reconcile(name);
}

void Channels::reclaim(const std::string &name) {
    Wanted wanted = registry_.find(name);
    if (!wanted.stand_in)
        return;
    if (!wanted.own_peer())
        wanted.programmed_generation = 0;
    // The stand-in's last frames are counted when its path goes, and only then does a lapse begin.
    if (registry_.observe(name).path)
        registry_.engine_of(name).connect(name, std::nullopt);
    wanted.stand_in.reset();
    wanted.lapse = {};
    registry_.update(name, wanted);
    reconciler_.reconcile(name);
}

std::string Channels::remove(const std::string &name, bool save) {
    std::string file = registry_.find(name).file;
    if (save) {
        std::filesystem::remove(saved_file(name, registry_.find(name)));
        file.clear();
    }
    erase(name);
    return file;
}

ChannelInfo Channels::info_of(const Observed &channel, const Caller &caller, PortCache &ports) {
    return describe(channel, registry_.find(channel.name), reconciler_.problem_of(channel.name),
                    caller, ports);
}

ChannelInfo Channels::info(const std::string &name, const Caller &caller) {
    PortCache ports;
    const Observed channel = registry_.observe(name);
    ChannelInfo info = info_of(channel, caller, ports);
    try {
        if (const auto seen = reconciler_.explain_silence(channel, ports))
            info.detail = info.detail ? *info.detail + "; " + *seen : *seen;
    } catch (const Failure &failure) {
        info.detail = failure.what();
    }
    return info;
}

std::vector<ChannelInfo> Channels::infos(const Caller &caller) {
    PortCache ports;
    std::vector<ChannelInfo> result;
    for (const Observed &channel : registry_.observe())
        if (registry_.contains(channel.name))
            result.push_back(info_of(channel, caller, ports));
    return result;
}

std::vector<ChannelStats> Channels::stats(const std::string &name) {
    std::vector<ChannelStats> result;
    for (const Observed &channel :
         name.empty() ? registry_.observe() : std::vector{registry_.observe(name)})
        result.emplace_back(channel.stats()).needs_reprogramming =
            registry_.contains(channel.name) &&
            registry_.find(channel.name).needs_reprogramming(channel);
    return result;
}

Attachment Channels::attach(const std::string &name, const Caller &caller,
                            const lowlat_holder &holder, uint32_t flags) {
    const Settings &settings = registry_.find(name).settings;
    if (!may_attach(caller, settings))
        refuse_attach(name, caller, settings);
    if (settings.reflect)
        throw Failure(Cause::busy,
                      "channel '{}' reflects every message itself; add it again without --reflect",
                      name);
    const Observed channel = registry_.observe(name);
    if (const auto other = channel.attached())
        throw Failure(Cause::busy, "channel '{}' is held by {}; one application at a time", name,
                      other->text());
    return registry_.engine_of(name).attach(channel, holder, flags);
}

} // namespace lowlat
