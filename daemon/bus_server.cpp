// SPDX-License-Identifier: MIT
#include "daemon/bus_server.hpp"

#include <cstring>

namespace lowlat {
namespace {

int get_version(sd_bus * /*connection*/, const char * /*path*/, const char * /*interface*/,
                const char * /*property*/, sd_bus_message *reply, void * /*self*/,
                sd_bus_error * /*error*/) {
    return sd_bus_message_append(reply, "s", LOWLAT_RELEASE);
}

// The usual bus takes messages of up to 32 MiB, and drops whoever sends a larger one.
constexpr size_t largest_reply = size_t{31} << 20U;
constexpr size_t page_size = size_t{512} << 10U;

// How many of the first fit in so many bytes on the bus.
size_t count_that_fit(const std::vector<ChannelStats> &channels, size_t bytes) {
    constexpr size_t channel_bytes = 2600;
    constexpr size_t bucket_bytes = 80;
    constexpr size_t worker_bytes = 640;
    size_t count = 0;
    for (size_t sum = 0; count < channels.size(); count++) {
        sum += channel_bytes + bucket_bytes * channels[count].turnaround.histogram.size() +
               worker_bytes * channels[count].workers.size();
        if (sum > bytes)
            break;
    }
    return count;
}

} // namespace

template <BusServer::Method method>
int BusServer::dispatch(sd_bus_message *call, void *self, sd_bus_error *error) noexcept {
    try {
        sd_bus_message *made = nullptr;
        bus::check(sd_bus_message_new_method_return(call, &made));
        const bus::Message reply(made);
        (static_cast<BusServer *>(self)->*method)(call, made);
        return sd_bus_message_get_expect_reply(call) != 0 ? sd_bus_send(nullptr, made, nullptr) : 1;
    } catch (const Failure &failure) {
        return sd_bus_error_set(error, failure.bus_error(), failure.what());
    } catch (const std::exception &other) {
        return sd_bus_error_set(error, SD_BUS_ERROR_FAILED, printable(other.what()).c_str());
    }
}

BusServer::BusServer(sd_bus *connection, Channels &channels, std::function<void()> changed)
    : connection_(connection), channels_(channels), changed_(std::move(changed)) {
    // Every method is open to all: those that change something check the caller themselves.
    constexpr auto open = SD_BUS_VTABLE_UNPRIVILEGED;
    // clang-format off
    static const sd_bus_vtable members[] = { // NOLINT(*-c-arrays)
        SD_BUS_VTABLE_START(0),
        SD_BUS_PROPERTY("Version", "s", get_version, 0, SD_BUS_VTABLE_PROPERTY_CONST),
        SD_BUS_METHOD_WITH_NAMES("AddChannel",
                                 "sa{ss}b", SD_BUS_PARAM(name) SD_BUS_PARAM(settings) SD_BUS_PARAM(save),
                                 "a{sv}", SD_BUS_PARAM(channel),
                                 dispatch<&BusServer::add_channel>, open),
        SD_BUS_METHOD_WITH_NAMES("ConnectChannel",
                                 "sa{ss}b", SD_BUS_PARAM(name) SD_BUS_PARAM(peer) SD_BUS_PARAM(save),
                                 "a{sv}", SD_BUS_PARAM(channel),
                                 dispatch<&BusServer::connect_channel>, open),
        SD_BUS_METHOD_WITH_NAMES("SetChannel",
                                 "sa{ss}b", SD_BUS_PARAM(name) SD_BUS_PARAM(changes) SD_BUS_PARAM(save),
                                 "a{sv}", SD_BUS_PARAM(channel),
                                 dispatch<&BusServer::set_channel>, open),
        SD_BUS_METHOD_WITH_NAMES("LendChannel",
                                 "sa{ss}", SD_BUS_PARAM(name) SD_BUS_PARAM(stand_in),
                                 "a{sv}", SD_BUS_PARAM(channel),
                                 dispatch<&BusServer::lend_channel>, open),
        SD_BUS_METHOD_WITH_NAMES("ReclaimChannel",
                                 "s", SD_BUS_PARAM(name),
                                 "a{sv}", SD_BUS_PARAM(channel),
                                 dispatch<&BusServer::reclaim_channel>, open),
        SD_BUS_METHOD_WITH_NAMES("RemoveChannel",
                                 "sb", SD_BUS_PARAM(name) SD_BUS_PARAM(save),
                                 "s", SD_BUS_PARAM(still_defined_in),
                                 dispatch<&BusServer::remove_channel>, open),
        SD_BUS_METHOD("Reload", "", "", dispatch<&BusServer::reload>, open),
        SD_BUS_METHOD_WITH_NAMES("GetChannel",
                                 "s", SD_BUS_PARAM(name),
                                 "a{sv}", SD_BUS_PARAM(channel),
                                 dispatch<&BusServer::get_channel>, open),
        SD_BUS_METHOD_WITH_NAMES("ListChannels",
                                 "", "",
                                 "aa{sv}", SD_BUS_PARAM(channels),
                                 dispatch<&BusServer::list_channels>, open),
        SD_BUS_METHOD_WITH_NAMES("GetStats",
                                 "s", SD_BUS_PARAM(name),
                                 "aa{sv}", SD_BUS_PARAM(channels),
                                 dispatch<&BusServer::get_stats>, open),
        SD_BUS_METHOD_WITH_NAMES("GetStatsAfter",
                                 "s", SD_BUS_PARAM(name),
                                 "aa{sv}", SD_BUS_PARAM(channels),
                                 dispatch<&BusServer::get_stats_after>, open),
        SD_BUS_METHOD_WITH_NAMES("ResetStats",
                                 "s", SD_BUS_PARAM(name),
                                 "aa{sv}", SD_BUS_PARAM(baseline),
                                 dispatch<&BusServer::reset_stats>, open),
        SD_BUS_METHOD_WITH_NAMES("GetBaseline",
                                 "s", SD_BUS_PARAM(name),
                                 "aa{sv}", SD_BUS_PARAM(baseline),
                                 dispatch<&BusServer::get_baseline>, open),
        SD_BUS_METHOD_WITH_NAMES("GetMisses",
                                 "s", SD_BUS_PARAM(name),
                                 "aa{sv}", SD_BUS_PARAM(misses),
                                 dispatch<&BusServer::get_misses>, open),
        SD_BUS_SIGNAL_WITH_NAMES("ChannelStateChanged",
                                 "sst", SD_BUS_PARAM(name) SD_BUS_PARAM(state) SD_BUS_PARAM(generation),
                                 0),
        SD_BUS_VTABLE_END,
    };
    // clang-format on
    sd_bus_slot *slot = nullptr;
    bus::check(
        sd_bus_add_object_vtable(connection, &slot, bus::path, bus::interface, members, this));
    object_.reset(slot);
}

// The bus's own record of the sender. sd-bus would read the groups from /proc, which can be raced.
Caller BusServer::identify(sd_bus_message *call) {
    // Nothing else reads this connection.
    while (sd_bus_process(questions_.get(), nullptr) > 0) {
    }

    sd_bus_message *answer = nullptr;
    bus::check(sd_bus_call_method(questions_.get(), "org.freedesktop.DBus", "/org/freedesktop/DBus",
                                  "org.freedesktop.DBus", "GetConnectionCredentials", nullptr,
                                  &answer, "s", sd_bus_message_get_sender(call)));
    const bus::Message owner(answer);

    Caller caller{static_cast<uid_t>(-1), {}};
    bus::check(sd_bus_message_enter_container(answer, 'a', "{sv}"));
    while (bus::check(sd_bus_message_enter_container(answer, 'e', "sv")) > 0) {
        const auto key = bus::read<std::string>(answer);
        if (key == "UnixUserID") {
            bus::check(sd_bus_message_read(answer, "v", "u", &caller.uid));
        } else if (key == "UnixGroupIDs") {
            bus::check(sd_bus_message_enter_container(answer, 'v', "au"));
            const void *groups = nullptr;
            size_t size = 0;
            bus::check(sd_bus_message_read_array(answer, 'u', &groups, &size));
            const auto *first = static_cast<const gid_t *>(groups);
            caller.groups.assign(first, first + size / sizeof(gid_t));
            bus::check(sd_bus_message_exit_container(answer));
        } else {
            bus::check(sd_bus_message_skip(answer, "v"));
        }
        bus::check(sd_bus_message_exit_container(answer));
    }
    return caller;
}

Caller BusServer::require_root(sd_bus_message *call) {
    Caller caller = identify(call);
    if (!is_administrator(caller))
        throw Failure(Cause::denied, "permission denied: only root may change channels; run the "
                                     "command again with sudo");
    return caller;
}

void BusServer::announce(const std::string &name, uint32_t state, uint32_t generation) {
    bus::check(sd_bus_emit_signal(connection_, bus::path, bus::interface, "ChannelStateChanged",
                                  "sst", name.c_str(), std::string(state_name(state)).c_str(),
                                  uint64_t{generation}));
}

void BusServer::add_channel(sd_bus_message *call, sd_bus_message *reply) {
    const Caller caller = require_root(call);
    const auto name = bus::read<std::string>(call);
    const auto settings = Settings::from_words(bus::read<Words>(call));
    channels_.add(name, settings, bus::read<bool>(call));
    changed_();
    bus::append(reply, channels_.info(name, caller));
}

void BusServer::connect_channel(sd_bus_message *call, sd_bus_message *reply) {
    const Caller caller = require_root(call);
    const auto name = bus::read<std::string>(call);
    const auto peer = Peer::from_only_words(bus::read<Words>(call));
    channels_.connect(name, peer, bus::read<bool>(call));
    changed_();
    bus::append(reply, channels_.info(name, caller));
}

void BusServer::set_channel(sd_bus_message *call, sd_bus_message *reply) {
    const Caller caller = require_root(call);
    const auto name = bus::read<std::string>(call);
    const auto changes = bus::read<Words>(call);
    channels_.set(name, changes, bus::read<bool>(call));
    bus::append(reply, channels_.info(name, caller));
}

void BusServer::reset_stats(sd_bus_message *call, sd_bus_message *reply) {
    const auto name = bus::read<std::string>(call);
    channels_.reset_stats(name, identify(call));
    bus::append(reply, channels_.baseline(name));
}

void BusServer::get_baseline(sd_bus_message *call, sd_bus_message *reply) {
    bus::append(reply, channels_.baseline(bus::read<std::string>(call)));
}

void BusServer::get_misses(sd_bus_message *call, sd_bus_message *reply) {
    bus::append(reply, channels_.misses(bus::read<std::string>(call)));
}

void BusServer::lend_channel(sd_bus_message *call, sd_bus_message *reply) {
    const Caller caller = require_root(call);
    const auto name = bus::read<std::string>(call);
    channels_.lend(name, Peer::from_only_words(bus::read<Words>(call)));
    changed_();
    bus::append(reply, channels_.info(name, caller));
}

void BusServer::reclaim_channel(sd_bus_message *call, sd_bus_message *reply) {
    const Caller caller = require_root(call);
    const auto name = bus::read<std::string>(call);
    channels_.reclaim(name);
    changed_();
    bus::append(reply, channels_.info(name, caller));
}

void BusServer::remove_channel(sd_bus_message *call, sd_bus_message *reply) {
    require_root(call);
    const auto name = bus::read<std::string>(call);
    bus::append(reply, channels_.remove(name, bus::read<bool>(call)));
}

void BusServer::reload(sd_bus_message *call, sd_bus_message * /*reply*/) {
    require_root(call);
    changed_();
    channels_.reload();
}

void BusServer::get_channel(sd_bus_message *call, sd_bus_message *reply) {
    bus::append(reply, channels_.info(bus::read<std::string>(call), identify(call)));
}

void BusServer::list_channels(sd_bus_message *call, sd_bus_message *reply) {
    bus::append(reply, channels_.infos(identify(call)));
}

void BusServer::get_stats(sd_bus_message *call, sd_bus_message *reply) {
    const auto name = bus::read<std::string>(call);
    const auto stats =
        name.empty() ? channels_.stats_after("") : std::vector{channels_.stats(name)};
    if (count_that_fit(stats, largest_reply) < stats.size())
        throw Failure(Cause::failed,
                      "the statistics of {} channels pass the bus's limit of 32 MiB for a message; "
                      "use GetStatsAfter",
                      stats.size());
    bus::append(reply, stats);
}

void BusServer::get_stats_after(sd_bus_message *call, sd_bus_message *reply) {
    auto stats = channels_.stats_after(bus::read<std::string>(call));
    stats.resize(count_that_fit(stats, page_size));
    bus::append(reply, stats);
}

} // namespace lowlat
