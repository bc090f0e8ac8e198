// SPDX-License-Identifier: MIT
#include "daemon/user_engine.hpp"

#include "common/config/settings.hpp"
#include "common/host/rdma.hpp"
#include "common/util/failure.hpp"
#include "user/channel.hpp"
#include "user/engine.hpp"
#include "user/verbs_queue.hpp"
#include "user/virtual_queue.hpp"

namespace lowlat {
namespace {

class UserEngine final : public Engine {
public:
    void create(const std::string &name, const lowlat_settings &settings, const std::string &device,
                const std::string &note) override {
        try {
            engine_.add(name, settings, queue_on(device)).note = note;
        } catch (const std::system_error &error) {
            explain(error, name, settings, device);
        }
    }

    void bind(const Observed &channel, const std::string &device) override {
        try {
            engine_.find(channel.name).bind(queue_on(device));
            start_if_virtual(engine_.find(channel.name));
        } catch (const std::system_error &error) {
            explain(error, channel.name, channel.settings, device);
        }
    }

    void connect(const std::string &name, const std::optional<lowlat_path> &path) override {
        act_on(name, [&](user::Channel &channel) { channel.connect(path); });
    }

    void set_packet_sizes(const std::string &name, lowlat_packet_sizes sizes) override {
        act_on(name, [&](user::Channel &channel) { channel.set_packet_sizes(sizes); });
    }

    void retune(const std::string &name, const lowlat_settings &settings) override {
        try {
            engine_.retune(name, settings);
        } catch (const std::system_error &error) {
            explain(error, name, settings, "");
        }
    }

    void start_run(const std::string &name) override { engine_.find(name).start_run(); }

    std::vector<lowlat_miss> misses(const std::string &name) override {
        return engine_.find(name).misses();
    }

    Attachment tap(const std::string &name, uint32_t snap_length) override {
        return fit("recorder", name,
                   [&](user::Channel &channel) { return channel.tap(snap_length); });
    }

    Attachment plug_cable(const std::string &name) override {
        if (engine_.find(name).virtual_board() == nullptr)
            return Engine::plug_cable(name);
        return fit("lowlat-fpga", name, std::mem_fn(&user::Channel::plug_cable));
    }

    void set_fallback(const std::string &name,
                      const std::optional<lowlat_fallback> &rule) override {
        act_on(name, [&](user::Channel &channel) { channel.set_fallback(rule); });
    }

    void set_standby(const std::string &name, bool waits) override {
        act_on(name, [&](user::Channel &channel) { channel.set_standby(waits); });
    }

    void set_route(const std::string &name, const lowlat_path &path) override {
        act_on(name, [&](user::Channel &channel) { channel.set_route(path); });
    }

    std::optional<std::vector<lowlat_address>> destinations(const std::string &name) override {
        std::vector<lowlat_address> addresses;
        act_on(name, [&](user::Channel &channel) { addresses = channel.destinations(); });
        return addresses;
    }

    void join(const std::string &name, const lowlat_address &group) override {
        act_on(name, [&](user::Channel &channel) { channel.join(group); });
    }

    void set_note(const std::string &name, const std::string &note) override {
        engine_.find(name).note = note;
    }

    void remove(const std::string &name) override { engine_.remove(name); }

    Attachment attach(const Observed &channel, const lowlat_holder &holder, uint32_t flags,
                      uint32_t worker) override {
        try {
            return engine_.find(channel.name).attach(holder, flags, worker);
        } catch (const std::system_error &error) {
            explain(error, channel.name, channel.settings, "");
        }
    }

    std::vector<Observed> observe() override { return engine_.observe(); }

    Observed observe(const std::string &name) override { return engine_.observe(name); }

    bool read_events(const Listener &listener) override {
        listener.hear(engine_.take_news());
        bool changed = false;
        for (const auto &device : open_devices())
            changed = device->take_change() || changed;
        return changed;
    }

    [[nodiscard]] int event_fd() const override { return engine_.event_fd(); }

private:
    [[nodiscard]] Needs measure(const lowlat_settings &settings) const override {
        return {user::plan_layout(settings).size, engine_.memory_left()};
    }

    [[nodiscard]] std::string_view memory_advice() const override { return ""; }

    void act_on(const std::string &name, const auto &action) {
        try {
            action(engine_.find(name));
        } catch (const std::system_error &error) {
            throw Failure(Cause::failed, "channel '{}' failed in {}", name, error.what());
        }
    }

    Attachment fit(const char *what, const std::string &name,
                   const std::function<Attachment(user::Channel &)> &make) {
        // This also notices that the last one has gone.
        const Observed channel = engine_.observe(name);
        try {
            return make(engine_.find(name));
        } catch (const std::system_error &error) {
            if (error.code().value() == EBUSY)
                refuse_second(what, name);
            explain(error, name, channel.settings, "");
        }
    }

    static void start_if_virtual(user::Channel &channel) {
        if (channel.virtual_board() == nullptr)
            return;
        channel.let_poller_play_card();
        channel.connect(user::virtual_path());
    }

    user::OpenQueue queue_on(const std::string &name) {
        if (name == virtual_device)
            return user::open_virtual_queue;
        if (name.empty())
            return {};
        return std::bind_front(user::open_verbs_queue, device_named(name),
                               std::ref(engine_.commons().wakeups));
    }

    std::shared_ptr<user::Device> device_named(const std::string &name) {
        look_at_devices();
        for (const auto &device : open_devices())
            if (device->name() == name && !device->is_leaving())
                return device;
        auto device = std::make_shared<user::Device>(name, rdma_port, engine_.commons().control,
                                                     [this] { engine_.all_are_due(); });
        devices_.push_back(device);
        return device;
    }

    std::vector<std::shared_ptr<user::Device>> open_devices() {
        std::erase_if(devices_, [](const auto &each) { return each.expired(); });
        return {devices_.begin(), devices_.end()};
    }

    void look_at_devices() {
        for (const auto &device : open_devices())
            device->look_again();
    }

    std::vector<std::weak_ptr<user::Device>> devices_;
    user::Engine engine_{[this] { look_at_devices(); }};
};

} // namespace

std::unique_ptr<Engine> make_user_engine() { return std::make_unique<UserEngine>(); }

} // namespace lowlat
