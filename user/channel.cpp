// SPDX-License-Identifier: MIT
#include "user/channel.hpp"

namespace lowlat::user {
namespace {

Channel &channel_of(void *owner) { return *static_cast<Channel *>(owner); }

} // namespace

const lowlat_lifecycle_ops Channel::ops = {
    .start_poller = [](void *owner) { channel_of(owner).member_.start(); },
    .stop_poller = [](void *owner) { channel_of(owner).member_.stop(); },
    .announce_state =
        [](void *owner) {
            Channel &channel = channel_of(owner);
            channel.commons_.news.changes.push_back(
                {channel.name_, channel.engine_.state, channel.engine_.generation});
            channel.commons_.care.ring();
        },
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

class Channel::Takeover {
public:
    explicit Takeover(lowlat_lifecycle &life) : life_(life) { lowlat_lifecycle_take_engine(&life); }
    Takeover(const Takeover &) = delete;
    Takeover &operator=(const Takeover &) = delete;
    Takeover(Takeover &&) = delete;
    Takeover &operator=(Takeover &&) = delete;
    ~Takeover() { lowlat_lifecycle_return_engine(&life_); }

private:
    lowlat_lifecycle &life_;
};

lowlat_layout plan_layout(const lowlat_settings &settings) {
    if (!lowlat_settings_valid(&settings))
        fail(EINVAL, "checking its settings");
    lowlat_layout layout{};
    lowlat_layout_plan(&layout, &settings, static_cast<uint32_t>(getpagesize()));
    return layout;
}

Channel::Channel(std::string name, const lowlat_settings &settings, std::shared_ptr<Poller> poller,
                 Commons &commons, const OpenQueue &open_queue)
    : member_(engine_, std::move(poller)), name_(std::move(name)), commons_(commons) {
    const lowlat_layout layout = plan_layout(settings);
    private_memory_.resize(lowlat_engine_private_size(&settings, &layout));
    lowlat_engine_init(&engine_, &settings, &layout, &os_, private_memory_.data());
    lowlat_lifecycle_init(&life_, &engine_, &ops, this);
    memory_ = std::make_unique<Memory>(name_, layout.size);
    lowlat_engine_set_memory(&engine_, memory_->file().base());
    if (open_queue)
        use_queue(open_queue);
    lowlat_lifecycle_return_engine(&life_);
}

Channel::~Channel() { lowlat_lifecycle_remove(&life_); }

void Channel::tend() {
    if (queue_ && queue_->device_is_leaving())
        lowlat_lifecycle_unbind(&life_);
    else if (queue_ && (member_.needs_care() || queue_->broken()))
        lowlat_lifecycle_recover(&life_); // if it is too soon, a tick brings us back
    if (lease_returned_)
        try_to_detach();
    lowlat_lifecycle_update_state(&life_);
    if (member_.take_call_for_route())
        commons_.news.wanting_routes.push_back(name_);
}

void Channel::replace_damaged_memory() {
    if (!memory_->damaged())
        return;
    if (lease_)
        fail(EBUSY, "replacing the memory that its client damaged");
    old_memory_.expect_emptied();
    Fd damaged = memory_->file().share();
    auto fresh = std::make_unique<Memory>(name_, memory_size());
    if (queue_) {
        fresh->watch_for_holes();
        queue_->register_memory(fresh->file().base());
    }
    const Takeover takeover(life_);
    lowlat_lifecycle_leave_memory(&life_);
    if (queue_)
        queue_->use_registered_memory();
    lowlat_lifecycle_enter_memory(&life_, fresh->file().base());
    memory_ = std::move(fresh);
    old_memory_.empty(std::move(damaged));
}

void Channel::use_queue(const OpenQueue &open_queue) {
    check_step(lowlat_lifecycle_check_bind(&life_), "giving it a device");
    auto queue = open_queue({engine_, member_});
    memory_->watch_for_holes();
    queue->register_memory(memory_->file().base());
    queue->use_registered_memory();
    queue_ = std::move(queue);
    lowlat_lifecycle_bound(&life_);
}

void Channel::bind(const OpenQueue &open_queue) {
    replace_damaged_memory();
    const Takeover takeover(life_);
    use_queue(open_queue);
}

void Channel::connect(const std::optional<lowlat_path> &path) {
    check_step(lowlat_lifecycle_connect(&life_, path ? &*path : nullptr), "connecting it");
}

void Channel::set_packet_sizes(lowlat_packet_sizes sizes) {
    check_step(lowlat_lifecycle_set_packet_sizes(&life_, sizes), "setting the packet sizes");
}

void Channel::set_route(const lowlat_path &path) {
    check_step(lowlat_lifecycle_set_route(&life_, &path), "making a route");
}

std::vector<lowlat_address> Channel::destinations() const {
    check_step(lowlat_lifecycle_check_datagrams(&life_), "listing its routes");
    std::vector<lowlat_address> addresses(LOWLAT_MAX_PEERS);
    addresses.resize(lowlat_engine_list_destinations(&engine_, addresses.data()));
    return addresses;
}

void Channel::join(const lowlat_address &group) {
    check_step(lowlat_lifecycle_check_datagrams(&life_), "joining a group");
    queue_->join(group);
}

Attachment Channel::attach(const lowlat_holder &holder, uint32_t flags) {
    // As with the module, a client that has closed its channel can open it again at once.
    while (lease_returned_)
        try_to_detach();
    check_step(lowlat_lifecycle_check_attach(&life_, flags), "attaching to it");
    replace_damaged_memory();

    Attachment client;
    client[LOWLAT_FD_MEMORY] = memory_->file().share();
    Lease lease(client, commons_.wakeups);
    lease.on_kick(commons_.wakeups, [this] { member_.wake(); });
    lease.on_return(commons_.control, [this] { lease_returned_ = true; });
    // With nobody attached, the poller notifies nobody.
    os_.notify_fd = lease_.emplace(std::move(lease)).notify_fd();
    holder_ = holder;
    lowlat_lifecycle_attach(&life_, flags);
    return client;
}

// Between tries, the control plane's event loop has its turn.
void Channel::try_to_detach() {
    if (!lowlat_lifecycle_try_detach(&life_)) {
        commons_.care.ring();
        return;
    }
    os_.notify_fd = -1;
    lease_.reset();
    lease_returned_ = false;
}

Observed Channel::observe() const {
    Observed channel;
    channel.name = name_;
    channel.state = engine_.state;
    channel.generation = engine_.generation;
    channel.settings = engine_.settings;
    channel.note = note;
    channel.stride = engine_.layout.pair.slot_stride;
    channel.memory_size = memory_size();
    if (life_.has_path)
        channel.path = life_.path;
    if (queue_)
        channel.queue = queue_->describe();
    channel.fault = lowlat_load(&engine_.fault);
    if (lowlat_address wanted{}; lowlat_engine_wanted_route(&engine_, &wanted))
        channel.wanted = wanted;
    if (lowlat_completion_error error{}; lowlat_engine_read_completion_error(&engine_, &error))
        channel.completion_error = error;
    if (lease_ && !lease_returned_)
        channel.holder = holder_;

    for (unsigned counter = LOWLAT_C_PAD + 1; counter <= LOWLAT_C_MAX; counter++)
        if (__u64 value = 0;
            lowlat_engine_read_counter(&engine_, static_cast<lowlat_counter>(counter), &value))
            channel.counters.at(counter) = value;
    channel.histogram.resize(LOWLAT_BUCKETS);
    channel.histogram.resize(lowlat_stats_read_histogram(&engine_.stats, channel.histogram.data()));
    channel.histogram.shrink_to_fit();
    channel.worst.resize(LOWLAT_WORST_KEPT);
    channel.worst.resize(lowlat_stats_read_worst(&engine_.stats, channel.worst.data()));
    return channel;
}

} // namespace lowlat::user
