// SPDX-License-Identifier: MIT
#include "user/channel.hpp"

#include <algorithm>

namespace lowlat::user {
namespace {

// How long the last sends of a departing client may take.
constexpr uint64_t settle_ns = 100'000'000;

// A peer can cause fault after fault, and each costs firmware commands.
constexpr uint64_t reset_spacing_ns = 100'000'000;

} // namespace

class Channel::Takeover {
public:
    // Handles what has arrived. A flood cannot keep us here.
    explicit Takeover(Channel &channel) : channel_(channel) {
        channel.member_.stop();
        uint32_t turns = channel.engine_.nic.receive_depth / channel.engine_.settings.batch + 1;
        while (turns-- != 0 && channel.poll_here()) {
        }
    }
    Takeover(const Takeover &) = delete;
    Takeover &operator=(const Takeover &) = delete;
    Takeover(Takeover &&) = delete;
    Takeover &operator=(Takeover &&) = delete;
    ~Takeover() {
        channel_.update_state();
        channel_.member_.start();
    }

private:
    Channel &channel_;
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
    use_memory(std::make_unique<Memory>(name_, layout.size));
    if (open_queue)
        use_queue(open_queue);
    const Takeover first_start(*this);
}

Channel::~Channel() {
    member_.stop();
    close_queue();
    removed_ = true;
    update_state();
}

bool Channel::poll_here() {
    const uint64_t now = now_ns();
    lowlat_engine_take_over(&engine_, now);
    return lowlat_engine_poll(&engine_, now);
}

lowlat_state Channel::observed_state() const {
    if (removed_)
        return LOWLAT_STATE_REMOVED;
    if (engine_.settings.wire == LOWLAT_WIRE_LOOP)
        return LOWLAT_STATE_UP;
    if (!queue_ || !queue_->has_link())
        return LOWLAT_STATE_DOWN;
    if (failed_)
        return LOWLAT_STATE_FAILED;
    return path_ ? LOWLAT_STATE_UP : LOWLAT_STATE_READY;
}

// The only place where a channel's state changes.
void Channel::update_state() {
    const lowlat_state state = observed_state();
    if (state == engine_.state && generation_ == engine_.generation)
        return;
    lowlat_engine_set_state(&engine_, state, generation_);
    commons_.announce(name_, state, generation_);
}

int Channel::restart_queue(bool connect) {
    const int error = queue_->restart(connect ? path_ : std::nullopt);
    failed_ = error != 0;
    lowlat_engine_nic_reset(&engine_, connect && !failed_ ? &*path_ : nullptr);
    return error;
}

// An rc peer would take the old numbers for repeats, and confirm messages that it never saw.
void Channel::resume_queue() {
    const bool ends = engine_.settings.wire == LOWLAT_WIRE_RC && path_;
    restart_queue(path_ && !ends);
    if (ends) {
        failed_ = true;
        engine_.fault = std::max<uint32_t>(engine_.fault, LOWLAT_FAULT_OTHER);
    }
}

void Channel::reset_queue() {
    lowlat_count(&engine_.stats, LOWLAT_C_QP_RESETS, 1);
    resume_queue();
    next_reset_at_ = now_ns() + reset_spacing_ns;
}

void Channel::close_queue() {
    if (queue_)
        queue_->halt();
    queue_.reset();
    lowlat_engine_nic_reset(&engine_, nullptr);
    path_.reset();
    failed_ = false;
}

void Channel::tend() {
    if (queue_ && queue_->device_is_leaving()) {
        const Takeover takeover(*this);
        close_queue();
    } else if (queue_ && (member_.needs_care() || queue_->broken()) && now_ns() >= next_reset_at_) {
        const Takeover takeover(*this);
        if (engine_.faulted || queue_->broken())
            reset_queue();
    }
    update_state();
    if (member_.take_call_for_route())
        commons_.ask_for_route(name_);
}

// Once the queue pair is empty. lowlatd keeps only this generation's routes up to date.
void Channel::start_generation() {
    generation_++;
    if (queue_)
        queue_->forget_routes();
}

void Channel::use_memory(std::unique_ptr<Memory> memory) {
    lowlat_engine_set_memory(&engine_, memory->file().base());
    memory_ = std::move(memory);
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
    lowlat_engine_nic_reset(&engine_, nullptr);
    use_memory(std::move(fresh));
    if (queue_)
        resume_queue();
    start_generation();
    old_memory_.empty(std::move(damaged));
}

void Channel::use_queue(const OpenQueue &open_queue) {
    if (queue_ || engine_.settings.wire == LOWLAT_WIRE_LOOP)
        fail(EALREADY, "giving it a device");
    auto queue = open_queue({engine_, member_});
    memory_->watch_for_holes();
    queue->register_memory(memory_->file().base());
    queue_ = std::move(queue);
    if (std::exchange(was_bound_, true))
        start_generation();
}

void Channel::bind(const OpenQueue &open_queue) {
    const Takeover takeover(*this);
    replace_damaged_memory();
    use_queue(open_queue);
}

void Channel::connect(const std::optional<lowlat_path> &path) {
    if (!queue_)
        fail(ENODEV, "connecting it");
    const Takeover takeover(*this);
    const bool is_new =
        path && lowlat_path_starts_generation(engine_.settings.wire, &last_path_, &*path);
    if (path) {
        // Another FPGA has a numbering of its own.
        if (!std::ranges::equal(path->peer_gid, last_path_.peer_gid))
            lowlat_hsb_forget(&engine_.hsb);
        last_path_ = *path;
    }
    path_ = path;
    const int error = restart_queue(path.has_value());
    if (is_new)
        start_generation();
    engine_.fault = LOWLAT_FAULT_NONE;
    if (error != 0)
        fail(error, "connecting it");
}

Queue &Channel::datagram_queue() {
    if (!queue_ || engine_.settings.wire != LOWLAT_WIRE_UD)
        fail(ENODEV, "finding its queue pair");
    return *queue_;
}

void Channel::set_route(const lowlat_path &path) {
    const Takeover takeover(*this);
    datagram_queue().set_route(path);
}

void Channel::join(const lowlat_address &group) { datagram_queue().join(group); }

Attachment Channel::attach(const lowlat_holder &holder, uint32_t flags) {
    if (lease_ || (engine_.settings.flags & LOWLAT_SETTING_REFLECT) != 0)
        fail(EBUSY, "attaching to it");
    const Takeover takeover(*this);
    replace_damaged_memory();
    update_state();

    Attachment client;
    client[LOWLAT_FD_MEMORY] = memory_->file().share();
    Lease lease(client, commons_.wakeups);
    lease.on_kick(commons_.wakeups, [this] { member_.wake(); });
    lease.on_return(commons_.control, [this] { detach(); });
    os_.notify_fd = lease_.emplace(std::move(lease)).notify_fd();
    holder_ = holder;
    lowlat_engine_attach(&engine_, flags);
    engine_.control->header.optional_features |= LOWLAT_OPTIONAL_MORTAL;
    return client;
}

// Lets what the client sent leave, and makes sure that the NIC has finished with its slots.
void Channel::settle_sends() {
    const uint64_t deadline = now_ns() + settle_ns;
    while (!lowlat_engine_sends_settled(&engine_) && !engine_.faulted && now_ns() < deadline) {
        if (poll_here())
            continue;
        if (!engine_.connected)
            break;
        std::this_thread::sleep_for(std::chrono::microseconds(100));
    }
    if (lowlat_engine_must_recall_sends(&engine_))
        reset_queue();
}

void Channel::detach() {
    const Takeover takeover(*this);
    settle_sends();
    lowlat_engine_detach(&engine_);
    os_.notify_fd = -1;
    lease_.reset();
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
    channel.path = path_;
    if (queue_)
        channel.queue = queue_->describe();
    channel.fault = lowlat_load(&engine_.fault);
    if (lowlat_address wanted{}; lowlat_engine_wanted_route(&engine_, &wanted))
        channel.wanted = wanted;
    if (lowlat_completion_error error{}; lowlat_engine_read_completion_error(&engine_, &error))
        channel.completion_error = error;
    if (lease_)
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
