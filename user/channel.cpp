// SPDX-License-Identifier: MIT
#include "user/channel.hpp"

namespace lowlat::user {

Channel::Channel(std::string name, const lowlat_settings &settings, std::shared_ptr<Poller> poller,
                 Commons &commons, const OpenQueue &open)
    : ChannelBase(settings), member_(engine_, std::move(poller)), name_(std::move(name)),
      commons_(commons), memory_(std::make_unique<Memory>(name_, memory_size())) {
    lowlat_engine_set_memory(&engine_, memory_->file().base());
    if (open) {
        memory_->watch_for_holes();
        open_queue(open);
    }
    lowlat_lifecycle_return_engine(&life_);
}

Channel::~Channel() { lowlat_lifecycle_remove(&life_); }

void Channel::announce_state() {
    commons_.news.changes.push_back({name_, engine_.state, engine_.generation});
    commons_.attention.ring();
}

void Channel::announce_vacancy() {
    commons_.news.vacancies.push_back(name_);
    commons_.attention.ring();
}

void Channel::tend() {
    if (queue_ && queue_->device_is_leaving())
        lowlat_lifecycle_unbind(&life_);
    else if (queue_ && (member_.needs_care() || queue_->broken()))
        lowlat_lifecycle_recover(&life_); // if it is too soon, a tick brings us back
    for (uint32_t worker = 0; worker < clients_.size(); worker++)
        if (clients_[worker].has_gone)
            try_to_detach(worker);
    drop_returned_fittings();
    lowlat_lifecycle_update_state(&life_);
    if (member_.take_call_for_route())
        commons_.news.wanting_routes.push_back(name_);
}

void Channel::replace_damaged_memory() {
    if (!memory_->damaged())
        return;
    if (engine_.attached != 0)
        fail(EUCLEAN, "replacing its memory");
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

void Channel::bind(const OpenQueue &open) {
    replace_damaged_memory();
    const Takeover takeover(life_);
    memory_->watch_for_holes();
    open_queue(open);
}

void Channel::set_fallback(const std::optional<lowlat_fallback> &rule) {
    if (rule && !lowlat_fallback_valid(&*rule, &engine_.settings))
        fail(EINVAL, "checking its fallback");
    std::vector<std::byte> fresh(rule ? lowlat_fallbacks_size(&engine_, &*rule) : 0);
    void *unused = rule ? fresh.data() : nullptr;
    lowlat_lifecycle_set_fallback(&life_, rule ? &*rule : nullptr, &unused);
    if (unused == fallback_memory_.data())
        fallback_memory_ = std::move(fresh);
}

void Channel::set_standby(bool waits) { lowlat_lifecycle_set_standby(&life_, waits); }

void Channel::retune(const lowlat_settings &settings, std::shared_ptr<Poller> poller) {
    if (!lowlat_engine_can_retune(&engine_, &settings))
        fail(EINVAL, "checking its settings");
    const Takeover takeover(life_);
    lowlat_engine_retune(&engine_, &settings);
    // The old one's thread ends only once the channel runs again.
    if (poller)
        member_.swap_poller(poller);
}

Attachment Channel::tap(uint32_t snap_length) {
    if (tap_)
        fail(EBUSY, "tapping it");
    Attachment client;
    tap_ = std::make_unique<Tap>(engine_.settings, snap_length, client, name_, commons_);
    lowlat_lifecycle_set_tap(&life_, tap_->state());
    return client;
}

void Channel::let_poller_play_card() {
    const Takeover takeover(life_);
    os_.player = this;
    os_.play_card = [](void *self) { return static_cast<Channel *>(self)->play_card(); };
}

// With no cable, what is sent goes nowhere.
bool Channel::play_card() {
    VirtualBoard *card = virtual_board();
    if (card == nullptr)
        return false;
    while (const auto reply = card->transmit())
        if (cable_)
            cable_->carry_reply(*reply);
    if (cable_)
        cable_->carry_frames(*card, engine_.settings.batch);
    return cable_ != nullptr;
}

Attachment Channel::plug_cable() {
    if (cable_)
        fail(EBUSY, "plugging a cable into it");
    Attachment client;
    auto cable = std::make_unique<Cable>(engine_.layout.pair, client, name_, commons_);
    const Takeover takeover(life_);
    cable_ = std::move(cable);
    // Its sender has a numbering of its own.
    lowlat_engine_forget_peer(&engine_);
    return client;
}

void Channel::drop_returned_fittings() {
    if (tap_ && tap_->is_returned()) {
        lowlat_lifecycle_set_tap(&life_, nullptr);
        tap_.reset();
    }
    if (cable_ && cable_->is_returned()) {
        std::unique_ptr<Cable> unplugged; // it is freed once the poller runs again
        const Takeover takeover(life_);
        cable_.swap(unplugged);
    }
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

Attachment Channel::attach(const lowlat_holder &holder, uint32_t flags, uint32_t worker) {
    Client &client = clients_.at(worker);
    // As with the module, a client that has closed its channel can open it again at once.
    while (client.has_gone)
        try_to_detach(worker);
    check_step(lowlat_lifecycle_check_attach(&life_, worker, flags), "attaching to it");
    replace_damaged_memory();

    Attachment attachment;
    attachment[LOWLAT_FD_MEMORY] = memory_->file().share();
    Lease lease(attachment, commons_.wakeups);
    lease.on_kick(commons_.wakeups, [this] { member_.wake(); });
    lease.on_return(commons_.control, [this, &client] {
        client.has_gone = true;
        commons_.due.insert(name_);
    });
    // The poller notifies no worker that is not attached.
    notify_fds_[worker] = client.lease.emplace(std::move(lease)).notify_fd();
    client.holder = holder;
    lowlat_lifecycle_attach(&life_, worker, flags);
    return attachment;
}

// Between tries, the control plane's event loop has its turn.
void Channel::try_to_detach(uint32_t worker) {
    if (!lowlat_lifecycle_try_detach(&life_, worker)) {
        commons_.due.insert(name_);
        commons_.attention.ring();
        return;
    }
    notify_fds_[worker] = -1;
    clients_[worker].lease.reset();
    clients_[worker].has_gone = false;
}

void Channel::observe_clients(Observed &channel) const {
    for (uint32_t worker = 0; const Client &client : clients_) {
        lowlat_worker_report report = lowlat_engine_read_worker(&engine_, worker++);
        if (client.has_gone)
            report.state = LOWLAT_WORKER_FREE;
        if (report.state == LOWLAT_WORKER_ATTACHED) {
            report.holder = client.holder;
            channel.holder = channel.holder.value_or(client.holder);
        }
        if (has_several_workers(&engine_))
            channel.workers.push_back(report);
    }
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
    channel.has_standby = engine_.has_standby;
    observe_clients(channel);

    for (unsigned counter = LOWLAT_C_PAD + 1; counter <= LOWLAT_C_MAX; counter++)
        if (__u64 value = 0;
            lowlat_engine_read_counter(&engine_, static_cast<lowlat_counter>(counter), &value))
            channel.counters.at(counter) = value;
    read_turnarounds(*engine_.stats, channel);
    return channel;
}

} // namespace lowlat::user
