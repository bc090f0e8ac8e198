// SPDX-License-Identifier: MIT
#include "user/application/engine.hpp"

#include <sys/eventfd.h>
#include <sys/socket.h>
#include <thread>

namespace lowlat::user::application {
namespace {

// A system call would delay a frame, so the descriptors are asked only after this long a silence.
constexpr uint64_t silence_ns = 200'000'000;

// An inline send brings no completion, and destroying the queue pair would call it back.
constexpr std::chrono::milliseconds time_to_leave(10);

lowlat_orders first_orders(const Memfd &file) {
    if (file.size() < sizeof(lowlat_mailbox))
        fail(EPROTO, "reading lowlatd's orders");
    file.keep_from_children();
    for (int tries = 0; tries < 10'000; tries++) {
        if (const auto orders = collect(mailbox_in(file).orders))
            return *orders;
        lowlat_os_nap(nullptr);
    }
    fail(ETIMEDOUT, "reading lowlatd's orders");
}

// libclient calls the functions of the first base, which pass on to the members here.
class Engine final : public lowlat_own_engine, public ChannelBase {
public:
    Engine(const std::string &name, std::span<const int, LOWLAT_FD_COUNT> fds, Memfd mailbox_file,
           const lowlat_orders &orders, OpenDevice open_device)
        : lowlat_own_engine{}, ChannelBase(orders.settings), mailbox_(mailbox_in(mailbox_file)),
          orders_(orders), mailbox_file_(std::move(mailbox_file)),
          rings_(Memfd::create(name, ChannelBase::memory_size())),
          open_device_(std::move(open_device)), kick_fd_(fds[LOWLAT_FD_KICK]) {
        watches_.push_back(events_.watch(reminder_.fd(), [] {}));
        watches_.push_back(events_.watch(fds[LOWLAT_FD_NOTIFY],
                                         [this, fd = fds[LOWLAT_FD_NOTIFY]] { hear_lowlatd(fd); }));
        open_rings();
        try {
            carry_out_orders();
        } catch (const std::system_error &error) {
            // lowlatd says when a device or its link is back. Any other failure would last.
            report_.error = static_cast<uint32_t>(error.code().value());
            if (report_.error != ENODEV && report_.error != ENETDOWN) {
                lowlat_lifecycle_remove(&life_);
                throw;
            }
        }
        tell_lowlatd();
        offer_functions();
    }

    Engine(const Engine &) = delete;
    Engine &operator=(const Engine &) = delete;
    Engine(Engine &&) = delete;
    Engine &operator=(Engine &&) = delete;

    ~Engine() override {
        resume(now_ns());
        while (!lowlat_lifecycle_try_detach(&life_, 0)) {
        }
        if (engine_.nic.sq.posted != engine_.nic.sq.completed)
            std::this_thread::sleep_for(time_to_leave);
        lowlat_lifecycle_remove(&life_);
        tell_lowlatd();
    }

private:
    static Engine &of(lowlat_own_engine *engine) { return *static_cast<Engine *>(engine); }

    void offer_functions() {
        turn = [](lowlat_own_engine *self, unsigned looks) { of(self).take_turn(looks); };
        send = [](lowlat_own_engine *self) { return of(self).post_sends(); };
        catch_up = [](lowlat_own_engine *self) { of(self).take_all_frames(); };
        park = [](lowlat_own_engine *self) { return of(self).turn_and_park(); };
        close = [](lowlat_own_engine *self) { const std::unique_ptr<Engine> ending(&of(self)); };
        memory = rings_.base();
        lowlat_own_engine::memory_size = rings_.size();
        release = &mailbox_.release;
        fd = events_.fd();
    }

    void open_rings() {
        rings_.keep_from_children();
        rings_.populate();
        life_.generation = orders_.generation;
        lowlat_engine_share_stats(&engine_, &mailbox_.stats);
        lowlat_engine_set_memory(&engine_, rings_.base());
        lowlat_lifecycle_attach(&life_, 0, LOWLAT_ATTACH_KEEP_HOT);
        lowlat_engine_serve_owner(&engine_, &mailbox_.release);
        report_.rx_first = sole_worker(&engine_)->rx.head;
    }

    void take_turn(unsigned looks) noexcept {
        uint64_t now = now_ns();
        if (unlikely(parked_ || engine_.faulted || has_new_orders() ||
                     now - std::max(engine_.active_at, asked_at_) > silence_ns))
            now = attend(now);
        if (looks != 0)
            lowlat_hsb_may_have_frames(&engine_, looks);
        lowlat_engine_poll(&engine_, now);
    }

    int post_sends() noexcept {
        if (unlikely(has_new_orders() || !lowlat_hsb_send_waiting(&engine_))) {
            take_turn(0);
            lowlat_hsb_send_waiting(&engine_);
        }
        return 0;
    }

    // The turns are counted, so that a flood cannot keep it here.
    void take_all_frames() noexcept {
        if (likely(!lowlat_hsb_may_have_frames(&engine_, 1)))
            return;
        uint32_t turns = engine_.nic.receive_depth / engine_.settings.batch + 1;
        do
            take_turn(0);
        while (engine_.drained_at != engine_.polled_at && engine_.connected && turns-- != 0);
    }

    bool turn_and_park() noexcept {
        resume(now_ns());
        ask_descriptors();
        take_turn(0);
        has_parked_ = true;
        // lowlatd repeats its orders while a fault awaits the next reset.
        parked_ = true;
        return engine_.faulted || lowlat_engine_park(&engine_);
    }

    void resume(uint64_t now) {
        if (std::exchange(parked_, false))
            lowlat_engine_resume(&engine_, now);
    }

    // Returns the time afterwards.
    [[gnu::noinline]] uint64_t attend(uint64_t now) {
        resume(now);
        if (now - std::max(engine_.active_at, asked_at_) > silence_ns) {
            ask_descriptors();
            // An event loop may still be waiting for what was just taken from it.
            if (has_parked_)
                reminder_.ring();
        }
        if (engine_.faulted || has_new_orders())
            obey();
        return now_ns();
    }

    void ask_descriptors() {
        events_.dispatch(false);
        if (std::exchange(has_event_, false))
            obey();
        asked_at_ = now_ns();
    }

    void hear_lowlatd(int lease) {
        std::array<std::byte, 256> unread{};
        ssize_t size = 0;
        do
            size = recv(lease, unread.data(), unread.size(), MSG_DONTWAIT);
        while (size > 0);
        lowlatd_has_gone_ = size == 0 || errno == ECONNRESET;
        has_event_ = true;
    }

    [[nodiscard]] bool has_new_orders() const {
        return lowlat_load(&mailbox_.orders.version) != seen_version_;
    }

    void obey() {
        seen_version_ = lowlat_load(&mailbox_.orders.version);
        const auto orders = collect(mailbox_.orders);
        if (orders && orders->version != orders_.version) {
            orders_ = *orders;
            if (queue_)
                queue_->look_again();
        }
        report_.error = 0;
        try {
            if (orders_.removed != 0 || lowlatd_has_gone_)
                lowlat_lifecycle_remove(&life_);
            else
                carry_out_orders();
        } catch (const std::system_error &error) {
            report_.error = static_cast<uint32_t>(error.code().value());
        } catch (const std::bad_alloc &) {
            report_.error = ENOMEM;
        }
        tell_lowlatd();
    }

    void follow_device() {
        if (queue_ && (binding_ != orders_.binding || queue_->device_is_leaving()))
            lowlat_lifecycle_unbind(&life_);
        if (queue_ || orders_.device[0] == '\0')
            return;
        const Takeover takeover(life_);
        open_queue(open_device_(orders_, events_, [this] { has_event_ = true; }));
        binding_ = orders_.binding;
    }

    void carry_out_orders() {
        if (!same_bytes(orders_.settings, engine_.settings) &&
            lowlat_engine_can_retune(&engine_, &orders_.settings))
            lowlat_engine_retune(&engine_, &orders_.settings);
        if (std::exchange(run_, orders_.run) != orders_.run)
            start_run();
        set_packet_sizes(orders_.packet_sizes);
        follow_device();
        if (!queue_)
            return;
        if (orders_.has_path == 0 && life_.has_path)
            connect(std::nullopt);
        if (orders_.has_path != 0 &&
            (!life_.has_path || life_.failed || !same_bytes(life_.path, orders_.path)))
            connect(orders_.path);
        if ((engine_.faulted || queue_->broken()) && !lowlat_lifecycle_recover(&life_))
            report_.error = EAGAIN;
        if (life_.failed)
            report_.error = EIO;
        lowlat_lifecycle_update_state(&life_);
    }

    void tell_lowlatd() {
        const Observed::Queue queue = queue_ ? queue_->describe() : Observed::Queue{};
        report_.obeyed = orders_.version;
        report_.state = engine_.state;
        report_.qpn = queue.qpn;
        report_.rkey = queue.rkey.value_or(0);
        report_.datapath = queue.datapath;
        lowlat_engine_read_completion_error(&engine_, &report_.completion_error);
        if (same_bytes(report_, told_))
            return;
        post(mailbox_.report, report_);
        told_ = report_;
        eventfd_write(kick_fd_, 1);
    }

    lowlat_mailbox &mailbox_;
    lowlat_orders orders_;
    uint32_t seen_version_ = orders_.version;
    __u64 asked_at_ = now_ns();
    bool parked_ = false;
    bool has_parked_ = false;
    bool has_event_ = false;
    bool lowlatd_has_gone_ = false;

    Memfd mailbox_file_;
    Memfd rings_;
    OpenDevice open_device_;
    uint32_t binding_ = 0;
    uint32_t run_ = orders_.run;
    lowlat_report report_{};
    lowlat_report told_{};
    int kick_fd_;
    Events events_;
    Bell reminder_;
    std::vector<Events::Watch> watches_;
};

} // namespace

lowlat_own_engine *start_engine(const std::string &name, std::span<const int, LOWLAT_FD_COUNT> fds,
                                OpenDevice open_device) {
    Memfd mailbox = Memfd::map(Fd::duplicate(fds[LOWLAT_FD_MEMORY]));
    const lowlat_orders orders = first_orders(mailbox);
    return std::make_unique<Engine>(name, fds, std::move(mailbox), orders, std::move(open_device))
        .release();
}

} // namespace lowlat::user::application
