// SPDX-License-Identifier: MIT
#include "user/channel_base.hpp"

namespace lowlat::user {
namespace {

ChannelBase &channel_of(void *owner) { return *static_cast<ChannelBase *>(owner); }

} // namespace

const lowlat_lifecycle_ops ChannelBase::ops = {
    .start_poller = [](void *owner) { channel_of(owner).start_poller(); },
    .stop_poller = [](void *owner) { channel_of(owner).stop_poller(); },
    .wake_poller = [](void *owner) { channel_of(owner).wake_poller(); },
    .announce_state = [](void *owner) { channel_of(owner).announce_state(); },
    .announce_vacancy = [](void *owner) { channel_of(owner).announce_vacancy(); },
    .has_link = [](void *owner) { return channel_of(owner).queue_->has_link(); },
    .is_broken = [](void *owner) { return channel_of(owner).queue_->broken(); },
    .modify_qp =
        [](void *owner, const lowlat_qp_transition *transition) {
            return -channel_of(owner).queue_->modify(*transition);
        },
    .create_ah =
        [](void *owner, const lowlat_path *path, void **route) {
            *route = channel_of(owner).queue_->create_ah(*path);
            return *route != nullptr ? 0 : -errno;
        },
    .destroy_ah = [](void *owner, void *route) { channel_of(owner).queue_->destroy_ah(route); },
    .close_queue = [](void *owner) { channel_of(owner).queue_.reset(); },
};

lowlat_layout plan_layout(const lowlat_settings &settings) {
    if (!lowlat_settings_valid(&settings))
        fail(EINVAL, "checking its settings");
    lowlat_layout layout{};
    lowlat_layout_plan(&layout, &settings, static_cast<uint32_t>(getpagesize()));
    return layout;
}

void read_turnarounds(const lowlat_stats &stats, Observed &channel) {
    channel.histogram.resize(LOWLAT_BUCKETS);
    channel.histogram.resize(lowlat_stats_read_histogram(&stats, channel.histogram.data()));
    channel.histogram.shrink_to_fit();
    channel.worst.resize(LOWLAT_WORST_KEPT);
    channel.worst.resize(lowlat_stats_read_worst(&stats, channel.worst.data()));
}

std::vector<lowlat_miss> read_misses(const lowlat_stats &stats) {
    std::vector<lowlat_miss> misses(std::size(stats.misses));
    misses.resize(lowlat_stats_read_misses(&stats, misses.data()));
    return misses;
}

ChannelBase::ChannelBase(const lowlat_settings &settings) {
    const lowlat_layout layout = plan_layout(settings);
    notify_fds_.assign(lowlat_worker_count(&settings), -1);
    os_.notify_fds = notify_fds_.data();
    private_memory_.resize(lowlat_engine_private_size(&settings, &layout));
    lowlat_engine_init(&engine_, &settings, &layout, &os_, private_memory_.data());
    lowlat_lifecycle_init(&life_, &engine_, &ops, this);
}

void ChannelBase::open_queue(const OpenQueue &open) {
    check_step(lowlat_lifecycle_check_bind(&life_), "giving it a device");
    auto queue = open({engine_, [this] { wake_poller(); }});
    queue->register_memory(engine_.memory);
    queue->use_registered_memory();
    queue_ = std::move(queue);
    lowlat_lifecycle_bound(&life_);
}

void ChannelBase::connect(const std::optional<lowlat_path> &path) {
    check_step(lowlat_lifecycle_connect(&life_, path ? &*path : nullptr), "connecting it");
}

void ChannelBase::set_packet_sizes(lowlat_packet_sizes sizes) {
    check_step(lowlat_lifecycle_set_packet_sizes(&life_, sizes), "setting the packet sizes");
}

} // namespace lowlat::user
