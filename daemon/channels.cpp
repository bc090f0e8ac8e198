// SPDX-License-Identifier: MIT
#include "daemon/channels.hpp"

#include "common/host/check.hpp"
#include "common/host/cpus.hpp"
#include "daemon/log.hpp"

#include <algorithm>

namespace lowlat {
namespace {

std::optional<std::string> unless_empty(const std::string &text) {
    return text.empty() ? std::nullopt : std::optional(text);
}

lowlat_settings for_engine(const Settings &settings) {
    return settings.for_engine(settings.cpu ? *settings.cpu : default_poller_cpu(settings.device));
}

Observed with_holder_name(Observed channel) {
    if (channel.holder)
        channel.holder_name = user_name(channel.holder->uid);
    return channel;
}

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

} // namespace

Channels::Channels(Engines &engines, Routes &routes, std::filesystem::path config_file)
    : engines_(engines), paths_(routes), config_file_(std::move(config_file)) {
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

Wanted &Channels::find(const std::string &name) {
    const auto found = wanted_.find(name);
    if (found == wanted_.end())
        throw Failure(Cause::not_found, "no channel {}; see: lowlatctl channel list", quote(name));
    return found->second;
}

Engine &Channels::engine_of(const std::string &name) {
    return engines_.named(find(name).settings.engine);
}

Observed Channels::observe(const std::string &name) {
    return with_holder_name(engine_of(name).observe(name));
}

std::vector<Observed> Channels::observe() {
    std::vector<Observed> channels;
    for (Engine *engine : engines_.all())
        for (Observed &channel : engine->observe())
            channels.push_back(with_holder_name(std::move(channel)));
    std::ranges::sort(channels, {}, &Observed::name);
    return channels;
}

void Channels::create(const std::string &name, const Wanted &wanted, const std::string &device) {
    engines_.named(wanted.settings.engine)
        .create(name, for_engine(wanted.settings), device, wanted.to_note());
    wanted_[name] = wanted;
    follower_(name, &wanted.settings);
}

void Channels::update(const std::string &name, const Wanted &wanted) {
    if (wanted != find(name))
        engine_of(name).set_note(name, wanted.to_note());
    find(name) = wanted;
}

void Channels::erase(const std::string &name) {
    engine_of(name).remove(name);
    follower_(name, nullptr);
    paths_.forget(name);
    meeting_problems_.erase(name);
    obstacles_.erase(name);
    wanted_.erase(name);
}

void Channels::apply(const std::string &name, const ConfiguredChannel &configured) {
    const auto found = wanted_.find(name);
    const bool keep =
        found != wanted_.end() && found->second.settings.same_resources(configured.settings);
    Wanted wanted = keep ? found->second : Wanted{};
    if (wanted.settings.peer != configured.settings.peer) {
        wanted.connected.reset();
        wanted.programmed_generation = 0;
    }
    wanted.settings = configured.settings;
    wanted.file = printable(configured.file.string());

    if (keep) {
        update(name, wanted);
        return;
    }
    if (found != wanted_.end()) {
        if (found->second.file.empty())
            throw Failure(Cause::exists,
                          "channel '{0}' was added by hand with other settings, and stays; remove "
                          "it with: lowlatctl channel remove {0}",
                          name);
        const bool same_engine = found->second.settings.engine == wanted.settings.engine;
        engines_.named(wanted.settings.engine)
            .check_room(name, for_engine(wanted.settings),
                        same_engine ? observe(name).memory_size : 0);
        if (found->second.programmed_generation != 0)
            wanted.programmed_generation = Wanted::earlier_channel;
        erase(name);
    }
    // Its device may come later; reconcile() binds it.
    create(name, wanted, "");
}

void Channels::apply(const Config &config) {
    for (const auto &[name, wanted] : std::map(wanted_))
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
    reconcile();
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
    if (wanted_.contains(name))
        throw Failure(Cause::exists,
                      "channel '{0}' already exists; remove it with: lowlatctl channel remove {0}",
                      name);

    Wanted wanted;
    wanted.settings = settings;
    // Pinned now, so that a second device cannot make the choice ambiguous later.
    if (settings.wire != LOWLAT_WIRE_LOOP)
        wanted.settings.device = choose_device(settings.device, rdma_devices());
    const auto file = save ? saved_file(name, wanted) : std::filesystem::path();
    wanted.file = printable(file.string());

    try {
        create(name, wanted, wanted.settings.device);
    } catch (const AwaitsLink &) {
        create(name, wanted, "");
    }
    try {
        if (save)
            save_channel(file, name, wanted.settings);
    } catch (...) {
        erase(name);
        throw;
    }
    reconcile(name);
}

void Channels::connect(const std::string &name, const Peer &peer, bool save) {
    Wanted wanted = find(name);
    if (wanted.settings.wire == LOWLAT_WIRE_LOOP)
        throw Failure(Cause::invalid, "channel '{}' is on the loop wire, which has no peer", name);
    if (wanted.settings.meets_peer())
        throw Failure(Cause::invalid, "channel '{}' finds its peer by itself, since it {}", name,
                      wanted.settings.listen ? "listens" : "dials");
    peer.check_for(wanted.settings.wire);

    wanted.connected = peer;
    wanted.programmed_generation = 0;
    if (save) {
        const auto file = saved_file(name, wanted);
        wanted.settings.peer = peer;
        wanted.file = printable(file.string());
        save_channel(file, name, wanted.settings);
    }
    update(name, wanted);
    reconcile(name);
}

std::string Channels::remove(const std::string &name, bool save) {
    std::string file = find(name).file;
    if (save) {
        std::filesystem::remove(saved_file(name, find(name)));
        file.clear();
    }
    erase(name);
    return file;
}

Bound Channels::bound(const Observed &channel, PortCache &ports) {
    if (!channel.queue)
        throw Failure(Cause::failed, "channel '{}' has no RDMA device", channel.name);
    return {engine_of(channel.name), channel, find(channel.name), ports.of(channel.queue->device)};
}

void Channels::follow_paths(Observed channel, PortCache &ports) {
    Wanted wanted = find(channel.name);
    const bool has_peer =
        !wanted.settings.meets_peer() && paths_.follow_peer(bound(channel, ports));
    const bool newly = has_peer && wanted.programmed_generation == 0;
    if (newly || channel.settings.wire == LOWLAT_WIRE_UD)
        channel = observe(channel.name);
    if (newly) {
        wanted.programmed_generation = channel.generation;
        update(channel.name, wanted);
    }
    if (channel.settings.wire == LOWLAT_WIRE_UD)
        paths_.follow_datagrams(bound(channel, ports));
}

void Channels::note_obstacle(const std::string &name, const Failure &failure) {
    if (std::exchange(obstacles_[name], failure.what()) != failure.what())
        log("channel {}: {}", name, failure.what());
}

void Channels::reconcile(Observed channel, PortCache &ports) {
    const std::string name = channel.name;
    if (channel.settings.wire == LOWLAT_WIRE_LOOP || !wanted_.contains(name))
        return;
    try {
        if (!channel.queue) {
            Wanted wanted = find(name);
            wanted.device = choose_device(
                wanted.device.empty() ? wanted.settings.device : wanted.device, rdma_devices());
            engine_of(name).bind(channel, wanted.device);
            update(name, wanted);
            channel = observe(name);
        }
        if (channel.queue)
            follow_paths(channel, ports);
        obstacles_.erase(name);
    } catch (const Failure &failure) {
        note_obstacle(name, failure);
    }
}

void Channels::give_wanted_route(const std::string &name) {
    if (!wanted_.contains(name))
        return;
    try {
        PortCache ports;
        paths_.give_wanted_route(bound(observe(name), ports));
    } catch (const Failure &failure) {
        note_obstacle(name, failure);
    }
}

void Channels::reconcile(const std::string &name) {
    PortCache ports;
    reconcile(observe(name), ports);
}

void Channels::reconcile() {
    PortCache ports;
    for (Observed &channel : observe())
        reconcile(std::move(channel), ports);
}

void Channels::reconcile_some(std::set<std::string> changed) {
    PortCache ports;
    for (const auto &[name, obstacle] : obstacles_)
        changed.insert(name);
    for (const std::string &name : changed)
        if (wanted_.contains(name))
            reconcile(observe(name), ports);
}

void Channels::follow(Follower follower) {
    follower_ = std::move(follower);
    for (const auto &[name, wanted] : wanted_)
        follower_(name, &wanted.settings);
}

Greeting::End Channels::own_end(const std::string &name, const Address &near) {
    return paths_.own_end(observe(name), settings_of(name), near);
}

void Channels::disconnect(const std::string &name) {
    const Observed channel = observe(name);
    if (channel.fault != LOWLAT_FAULT_NONE && channel.state == LOWLAT_STATE_FAILED)
        log("channel {}: {}", name, describe_fault(channel));
    if (channel.path)
        engine_of(name).connect(name, std::nullopt);
}

void Channels::meet(const std::string &name, const Greeting::End &ours, const Greeting::End &theirs,
                    bool connect) {
    PortCache ports;
    const Observed channel = observe(name);
    const Bound end = bound(channel, ports);
    if (theirs.qpn == 0)
        throw Failure(Cause::failed, "the other end has no RDMA device");
    const lowlat_path path = paths_.path_between(end, ours, theirs);
    if (connect)
        end.engine.connect(name, path);
}

void Channels::report_meeting(const std::string &name, const std::string &problem) {
    if (problem.empty())
        meeting_problems_.erase(name);
    else if (std::exchange(meeting_problems_[name], problem) != problem)
        log("channel {}: {}", name, problem);
}

std::optional<std::string> Channels::detail(const Observed &channel) const {
    const Wanted &wanted = wanted_.at(channel.name);
    if (channel.state == LOWLAT_STATE_DOWN && channel.queue)
        return fmt::format("the link of {} is down; see: rdma link",
                           printable(channel.queue->device));
    if (const auto obstacle = obstacles_.find(channel.name); obstacle != obstacles_.end())
        return obstacle->second;
    if (const auto problem = meeting_problems_.find(channel.name);
        problem != meeting_problems_.end())
        return problem->second;
    if (const auto &listen = wanted.settings.listen; listen && channel.state == LOWLAT_STATE_READY)
        return fmt::format("waiting for the other end to dial {}", listen->text());
    if (wanted.settings.meets_peer())
        return std::nullopt;
    if (channel.settings.wire == LOWLAT_WIRE_RC && wanted.programmed_generation != 0 &&
        channel.state != LOWLAT_STATE_UP)
        return fmt::format("{}; start both ends again with `lowlatctl channel connect`",
                           channel.path ? describe_fault(channel) : "the QP has changed");
    if (channel.state == LOWLAT_STATE_READY && !wanted.peer())
        return fmt::format("no peer; give it one with: lowlatctl channel connect {} --peer IP "
                           "--qpn N",
                           channel.name);
    if (wanted.programmed_generation != 0 && wanted.programmed_generation != channel.generation)
        return "the QP number or rkey has changed, so the peer needs reprogramming; "
               "`lowlatctl channel connect` clears this note";
    return std::nullopt;
}

ChannelInfo Channels::describe(const Observed &channel, const Caller &caller,
                               PortCache &ports) const {
    const Wanted &wanted = wanted_.at(channel.name);
    const auto &peer = wanted.peer();
    ChannelInfo info = channel.info();
    info.detail = detail(channel);
    info.engine = wanted.settings.engine;
    info.user = unless_empty(wanted.settings.user);
    info.group = unless_empty(attach_group(wanted.settings));
    info.file = unless_empty(wanted.file);
    const Words words = wanted.settings.to_words();
    for (const auto &[key, field] :
         {std::pair("listen", &info.listen), std::pair("dial", &info.dial),
          std::pair("allow", &info.allow), std::pair("multicast", &info.multicast)})
        if (words.contains(key))
            *field = words.at(key);
    info.traffic_class = wanted.settings.traffic_class;
    if (wanted.settings.wire == LOWLAT_WIRE_UD)
        info.qkey = wanted.settings.qkey;
    if (!info.device)
        info.device = unless_empty(wanted.settings.device);
    if (peer) {
        info.peer = peer->address.text();
        info.peer_qpn = peer->qpn;
    }
    if (!may_attach(caller, wanted.settings))
        info.rkey.reset();

    if (channel.queue && !channel.path) {
        try {
            const auto ranked = rank_gids(ports.of(channel.queue->device).gids,
                                          peer ? std::optional(peer->address) : std::nullopt);
            if (!ranked.empty()) {
                info.gid = ranked.front().address.gid_text();
                info.gid_index = ranked.front().index;
            }
        } catch (const Failure &failure) {
            info.detail = failure.what();
        }
    }
    return info;
}

ChannelInfo Channels::info(const std::string &name, const Caller &caller) {
    PortCache ports;
    return describe(observe(name), caller, ports);
}

std::vector<ChannelInfo> Channels::infos(const Caller &caller) {
    PortCache ports;
    std::vector<ChannelInfo> result;
    for (const Observed &channel : observe())
        if (wanted_.contains(channel.name))
            result.push_back(describe(channel, caller, ports));
    return result;
}

std::vector<ChannelStats> Channels::stats(const std::string &name) {
    if (!name.empty())
        return {observe(name).stats()};
    std::vector<ChannelStats> result;
    for (const Observed &channel : observe())
        result.push_back(channel.stats());
    return result;
}

Attachment Channels::attach(const std::string &name, const Caller &caller,
                            const lowlat_holder &holder, uint32_t flags) {
    const Settings &settings = find(name).settings;
    if (!may_attach(caller, settings))
        refuse_attach(name, caller, settings);
    if (settings.reflect)
        throw Failure(Cause::busy,
                      "channel '{}' reflects every message itself; add it again without --reflect",
                      name);
    const Observed channel = observe(name);
    if (const auto other = channel.attached())
        throw Failure(Cause::busy, "channel '{}' is held by {}; one application at a time", name,
                      other->text());
    return engine_of(name).attach(channel, holder, flags);
}

} // namespace lowlat
