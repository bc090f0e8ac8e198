// SPDX-License-Identifier: MIT
#include "tools/bench/command/temporary_channels.hpp"

#include <lowlat/abi/attach.h>
#include <lowlat/stripe.h>

#include <fcntl.h>
#include <sys/file.h>
#include <thread>

namespace lowlat::bench {
namespace {

using Side = TemporaryChannels::Side;

constexpr std::string_view prefix = "lowlatctl-bench-";
constexpr std::string_view sending = "lowlatctl-bench-sending";

// Far above any gap between messages, yet what a killed run leaves does not spin for ever.
constexpr uint64_t idle_ns = 10 * second;

// Long enough for ARP to ask three times, or for a run that is ending to clean up.
template <typename Condition> bool comes_true(Condition condition) {
    const uint64_t deadline = monotonic_ns() + 3500 * millisecond;
    while (!condition()) {
        if (monotonic_ns() > deadline)
            return false;
        std::this_thread::sleep_for(std::chrono::milliseconds(20));
    }
    return true;
}

std::string engine_of(const Setup &setup) {
    return setup.engine.substr(0, setup.engine.find(on_verbs));
}

bool is_ours(const ChannelInfo &info) { return info.name.starts_with(prefix) && !info.file; }

Fd open_lock(Side side) {
    const char *folder = secure_getenv("LOWLAT_RUN_DIR");
    const auto path = fmt::format(
        "{}/bench{}.lock", folder != nullptr && *folder != '\0' ? folder : LOWLAT_RUN_DIRECTORY,
        side == Side::sending ? "-sending" : "");
    Fd lock(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600));
    if (!lock && errno == EACCES)
        throw Failure(Cause::denied, "only root may add channels; run the command again with sudo");
    if (!lock)
        throw Failure(Cause::failed, "cannot open {}: {}", printable(path), describe_errno(errno));
    return lock;
}

bool try_lock(const Fd &lock) { return flock(lock.get(), LOCK_EX | LOCK_NB) == 0; }

} // namespace

Settings settings_for(const Setup &setup, Settings place) {
    place.engine = engine_of(setup);
    if (setup.engine.ends_with(on_verbs))
        place.direct = Direct::off;
    place.slots = slots_for(setup.size);
    place.slot_size = setup.size;
    if (place.wire == LOWLAT_WIRE_RC)
        place.slot_size = std::max<uint32_t>(setup.size, LOWLAT_STRIPE_MIN_SLOT_SIZE);
    place.batch = setup.batch;
    place.idle_ns = idle_ns;
    return place;
}

Settings idle_settings_for(const Setup &setup, Settings place) {
    place.engine = engine_of(setup);
    place.slots = 1;
    place.slot_size = smallest_message;
    place.idle_ns = 0;
    return place;
}

Settings lane_place(std::string_view wire, const std::string &device, uint32_t cpu) {
    Settings place;
    place.wire = wire == "rc" ? LOWLAT_WIRE_RC : LOWLAT_WIRE_UD;
    place.device = device;
    place.cpu = cpu;
    return place;
}

Inside inside_between(const ChannelStats &before, const ChannelStats &after) {
    Inside inside;
    inside.both.count = after.turnaround.count - before.turnaround.count;
    inside.both.total_ns = after.turnaround.sum_ns - before.turnaround.sum_ns;
    for (const Bucket &bucket : after.turnaround.histogram) {
        const auto &earlier = before.turnaround.histogram;
        const auto same = std::ranges::find(earlier, bucket.low_ns, &Bucket::low_ns);
        if (same == earlier.end() || same->count != bucket.count)
            inside.both.worst_ns =
                std::min(bucket.high_ns, after.turnaround.max_ns.value_or(UINT64_MAX));
    }
    inside.turns.count = after.empty_turns.value_or(0) - before.empty_turns.value_or(0);
    inside.turns.total_ns = after.empty_turns_ns.value_or(0) - before.empty_turns_ns.value_or(0);
    return inside;
}

std::vector<uint32_t> cpus_of_other_channels() {
    std::vector<uint32_t> cpus;
    try {
        for (const auto &info : DaemonClient().call<std::vector<ChannelInfo>>("ListChannels"))
            if (!is_ours(info))
                cpus.push_back(info.cpu);
    } catch (const Failure &) {
        return {};
    }
    return cpus;
}

TemporaryChannels::TemporaryChannels(Side side) : side_(side) {
    // First, since a missing lowlatd explains a missing folder.
    daemon_.call<std::vector<ChannelInfo>>("ListChannels");
    lock_ = open_lock(side);
    if (!comes_true([&] { return try_lock(lock_); }))
        throw Failure(Cause::busy, "another benchmark is running on this host; wait for it to end");
    remove_all();
}

TemporaryChannels::~TemporaryChannels() {
    try {
        remove_all();
    } catch (const std::exception &error) {
        std::fprintf(stderr, "lowlatctl: the next benchmark will remove this one's channels: %s\n",
                     error.what());
    }
}

void TemporaryChannels::remove(const std::string &name) {
    daemon_.call<std::string>("RemoveChannel", name, false);
}

// The other side's go too, if nobody has its lock.
void TemporaryChannels::remove_all() {
    const Fd other_lock = open_lock(side_ == Side::sending ? Side::answering : Side::sending);
    const bool is_alone = try_lock(other_lock);
    for (const auto &info : daemon_.call<std::vector<ChannelInfo>>("ListChannels"))
        if (is_ours(info) &&
            (is_alone || info.name.starts_with(sending) == (side_ == Side::sending)))
            remove(info.name);
}

ChannelInfo TemporaryChannels::add(const Setup &setup, const Settings &place) {
    remove();
    uint32_t &idle = idle_[engine_of(setup)];
    const auto idle_name = [&](uint32_t number) {
        return fmt::format("{}idle-{}-{}", prefix, engine_of(setup), number);
    };
    for (; idle > setup.idle_channels; idle--)
        remove(idle_name(idle));
    for (; idle < setup.idle_channels; idle++)
        daemon_.call<ChannelInfo>("AddChannel", idle_name(idle + 1),
                                  idle_settings_for(setup, place).to_words(), false);

    return add_next(setup, place);
}

ChannelInfo TemporaryChannels::add_lane(uint32_t lane, const Setup &setup, const Settings &place) {
    return lane == 0 ? add(setup, place) : add_next(setup, place);
}

ChannelInfo TemporaryChannels::add_next(const Setup &setup, const Settings &place) {
    auto info = daemon_.call<ChannelInfo>("AddChannel", name_of(lanes_),
                                          settings_for(setup, place).to_words(), false);
    lanes_++;
    return info;
}

std::string TemporaryChannels::name_of(uint32_t lane) const {
    const std::string first(side_ == Side::sending ? sending : measured);
    return lane == 0 ? first : fmt::format("{}-{}", first, lane + 1);
}

void TemporaryChannels::connect(const Peer &peer, uint32_t lane) {
    auto info = daemon_.call<ChannelInfo>("ConnectChannel", name_of(lane), peer.to_words(), false);
    const auto is_up = [&] {
        if (info.state != "up")
            info = this->info(lane);
        return info.state == "up";
    };
    if (!comes_true(is_up))
        throw Failure(Cause::failed, "the channel is {}: {}", info.state,
                      info.detail.value_or("see: journalctl -u lowlatd"));
}

ChannelInfo TemporaryChannels::info(uint32_t lane) {
    return daemon_.call<ChannelInfo>("GetChannel", name_of(lane));
}

ChannelStats TemporaryChannels::stats() {
    return daemon_.call<std::vector<ChannelStats>>("GetStats", name_of(0)).at(0);
}

void TemporaryChannels::remove() {
    while (lanes_ != 0)
        remove(name_of(--lanes_));
}

} // namespace lowlat::bench
