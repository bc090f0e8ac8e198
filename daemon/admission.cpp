// SPDX-License-Identifier: MIT
#include "daemon/admission.hpp"

#include "daemon/descriptors.hpp"
#include "daemon/log.hpp"

namespace lowlat {
namespace {

constexpr size_t most_standbys = 16; // of one channel

// The module remembers that an earlier lowlatd had standbys. They have this long to ask again.
constexpr std::chrono::seconds time_to_return(2);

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

void check_can_run_engine(const Applicant &applicant) {
    const auto refuse = [&](const char *why) {
        throw Failure(Cause::invalid,
                      "channel '{}' is on the application engine, which has no poller, {}; or use "
                      "engine kernel or user",
                      applicant.name, why);
    };
    if ((applicant.flags & LOWLAT_ATTACH_TAGGED_WORDS) != 0)
        refuse("and a GPU client cannot poll the NIC. Decode on a CPU");
    if ((applicant.features & LOWLAT_FEATURE_OWN_ENGINE) == 0)
        refuse("and this client never runs a turn. Link it with a newer libclient");
    if (applicant.stands_by())
        refuse("so nobody could keep frames for a standby. Open it without LOWLAT_STANDBY");
}

Holder describe(const Applicant &applicant) {
    return holder_of(applicant.holder, user_name(applicant.holder.uid));
}

[[noreturn]] void refuse_as_held(const Observed &channel, const Holder &holder) {
    if (channel.workers.empty())
        throw Failure(Cause::busy, "channel '{}' is held by {}; one application at a time",
                      channel.name, holder.text());
    throw Failure(Cause::busy,
                  "all {0} workers of channel '{1}' are taken; see: lowlatctl stats {1}",
                  channel.workers.size(), channel.name);
}

} // namespace

Admission::Admission(asio::io_context &io, Registry &registry, Reconciler &reconciler,
                     Configurator &configurator)
    : registry_(registry), reconciler_(reconciler), configurator_(configurator),
      inheritance_(io, time_to_return) {
    inheritance_.async_wait([this](const auto &error) {
        if (error)
            return;
        for (const Observed &channel : registry_.observe())
            if (channel.has_standby && !standbys_.contains(channel.name))
                end_vacancy(channel.name);
    });
}

const Settings &Admission::check_right(const Applicant &applicant) {
    const Settings &settings = configurator_.find_made(applicant.name).settings;
    if (!may_attach(applicant.caller, settings))
        refuse_attach(applicant.name, applicant.caller, settings);
    return settings;
}

Attachment Admission::give_feeds(const Applicant &applicant) {
    const std::string &name = applicant.name;
    const Settings &settings = check_right(applicant);
    require_descriptors(descriptors_to_grow);
    if ((applicant.flags & LOWLAT_ATTACH_CABLE) != 0)
        return registry_.engine_of(name).plug_cable(name);
    if (settings.wire != LOWLAT_WIRE_HSB)
        throw Failure(Cause::invalid, "channel '{}' is on the {} wire; only hsb can be recorded",
                      name, wire_name(settings.wire));
    if (applicant.snap_length > LOWLAT_MAX_SNAP_LENGTH)
        throw Failure(Cause::invalid, "a snap length is at most {}", LOWLAT_MAX_SNAP_LENGTH);
    return registry_.engine_of(name).tap(name, applicant.snap_length);
}

void Admission::check(const Applicant &applicant) {
    const Settings &settings = check_right(applicant);
    if (settings.reflect)
        throw Failure(Cause::busy,
                      "channel '{}' reflects every message itself; add it again without --reflect",
                      applicant.name);
    if (!settings.has_poller())
        check_can_run_engine(applicant);
    if (settings.workers > 1 && (applicant.features & LOWLAT_FEATURE_WORKERS) == 0)
        throw Failure(Cause::invalid,
                      "channel '{}' has {} workers, and this program's libclient is from before "
                      "workers. Link it with a newer libclient, or with the shared one",
                      applicant.name, settings.workers);
}

void Admission::attach(const Applicant &applicant, const Observed &channel, const lowlat_seat &seat,
                       int socket) {
    const bool has_poller = registry_.find(channel.name).settings.has_poller();
    // Then the application's first orders have the device and the path.
    if (!has_poller)
        reconciler_.reconcile(channel.name);
    const Attachment attachment =
        registry_.engine_of(channel.name)
            .attach(channel, applicant.holder, applicant.flags & LOWLAT_ATTACH_FLAGS, seat.worker);
    const uint32_t features = (has_poller ? 0 : LOWLAT_FEATURE_OWN_ENGINE) |
                              (seat.workers > 1 ? LOWLAT_FEATURE_WORKERS : 0);
    send_attachment(socket, attachment, features, seat);
}

void Admission::admit(const Applicant &applicant, const std::shared_ptr<Stranger> &connection) {
    const std::string &name = applicant.name;
    if ((applicant.flags & (LOWLAT_ATTACH_TAP | LOWLAT_ATTACH_CABLE)) != 0) {
        send_attachment(connection->fd(), give_feeds(applicant), 0);
        return;
    }
    check(applicant);
    if (applicant.stands_by()) {
        enlist(applicant, connection);
        return;
    }
    const Observed channel = registry_.observe(name);
    const auto seat = channel.free_seat();
    if (!seat)
        refuse_as_held(channel, channel.attached().value_or(Holder{}));
    // A holder that has just gone has left the channel to its standby.
    if (const auto standbys = standbys_of(name); !standbys.empty())
        refuse_as_held(channel, standbys.front());
    if (channel.has_standby)
        end_vacancy(name);
    attach(applicant, channel, *seat, connection->fd());
}

void Admission::enlist(const Applicant &applicant, const std::shared_ptr<Stranger> &connection) {
    const std::string &name = applicant.name;
    require_descriptors(descriptors_to_grow);
    if (standbys_[name].size() == most_standbys)
        throw Failure(Cause::busy, "channel '{}' has {} standbys, which is the most", name,
                      most_standbys);
    standbys_[name].push_back({applicant, connection});
    connection->once_gone([this, name, waiting = std::weak_ptr(connection)] {
        const auto gone = waiting.lock();
        if (!gone || !standbys_.contains(name))
            return;
        std::erase_if(standbys_.at(name),
                      [&](const Standby &each) { return each.connection == gone; });
        serve_standbys(name);
    });
    serve_standbys(name);
}

void Admission::serve_standbys(const std::string &name) {
    const auto found = standbys_.find(name);
    if (found == standbys_.end())
        return;
    for (auto &queue = found->second; !queue.empty(); queue.pop_front()) {
        const auto &[applicant, connection] = queue.front();
        try {
            check(applicant);
            // First, or a holder could go unannounced between the two.
            registry_.engine_of(name).set_standby(name, true);
            const Observed channel = registry_.observe(name);
            const auto seat = channel.free_seat();
            if (!seat)
                return;
            attach(applicant, channel, *seat, connection->fd());
            log("channel {}: its standby {} has {} now", name, describe(applicant).text(),
                seat->workers > 1 ? fmt::format("worker {}", seat->worker) : "it");
        } catch (const std::exception &error) {
            send_refusal(connection->fd(), error);
        }
    }
    standbys_.erase(found);
    end_vacancy(name);
}

void Admission::end_vacancy(const std::string &name) {
    if (registry_.contains(name) && registry_.observe(name).has_standby)
        registry_.engine_of(name).set_standby(name, false);
}

std::vector<Holder> Admission::standbys_of(const std::string &name) const {
    std::vector<Holder> holders;
    if (const auto found = standbys_.find(name); found != standbys_.end())
        for (const auto &[applicant, connection] : found->second)
            holders.push_back(describe(applicant));
    return holders;
}

} // namespace lowlat
