// SPDX-License-Identifier: MIT
#include "daemon/application_engine.hpp"

#include "common/host/files.hpp"
#include "common/host/rdma.hpp"
#include "user/application/supervisor.hpp"
#include "user/channel_base.hpp"

#include <algorithm>
#include <sys/stat.h>

namespace lowlat {
namespace {

using user::application::Supervisor;

constexpr std::string_view devices_folder = "/sys/class/infiniband/";

// A device keeps it when it is renamed, and one that comes back under its old name has another.
// It is that of the verbs node, which goes first: Soft-RoCE then waits until the device is closed.
std::optional<ino_t> identity_of(const std::string &device) {
    const std::string nodes = "/sys/class/infiniband_verbs/";
    const sys::Files files;
    struct stat status {};
    for (const std::string &node : files.list(nodes))
        if (files.text(nodes + node + "/ibdev") == device &&
            stat((nodes + node).c_str(), &status) == 0)
            return status.st_ino;
    return std::nullopt;
}

bool has_link(const std::string &device) {
    return sys::Files()
        .text(fmt::format("{}{}/ports/{}/state", devices_folder, device, rdma_port))
        .ends_with("ACTIVE");
}

class ApplicationEngine final : public Engine {
public:
    void create(const std::string &name, const lowlat_settings &settings, const std::string &device,
                const std::string &note) override {
        try {
            if (channels_.size() == LOWLAT_MAX_CHANNELS)
                user::fail(ENOSPC, "adding it");
            Channel &channel = channels_.try_emplace(name, name, settings, commons_).first->second;
            channel.supervisor.note = note;
            if (!device.empty())
                channel.bind(device);
        } catch (const std::system_error &error) {
            explain(error, name, settings, device);
        }
    }

    void bind(const Observed &channel, const std::string &device) override {
        channels_.at(channel.name).bind(device);
    }

    void connect(const std::string &name, const std::optional<lowlat_path> &path) override {
        find(name).connect(path);
    }

    void set_packet_sizes(const std::string &name, lowlat_packet_sizes sizes) override {
        find(name).set_packet_sizes(sizes);
    }

    void retune(const std::string &name, const lowlat_settings &settings) override {
        find(name).retune(settings);
    }

    void start_run(const std::string &name) override { find(name).start_run(); }

    std::vector<lowlat_miss> misses(const std::string &name) override {
        return find(name).misses();
    }

    Attachment tap(const std::string &name, uint32_t /*snap_length*/) override {
        throw Failure(Cause::invalid,
                      "channel '{}' is on the application engine, which has no poller to tap; "
                      "record on engine kernel or user",
                      name);
    }

    // The settings, or the attach, are refused before it comes to any of these.
    void set_fallback(const std::string & /*name*/,
                      const std::optional<lowlat_fallback> & /*rule*/) override {
        refuse();
    }
    void set_standby(const std::string & /*name*/, bool /*waits*/) override { refuse(); }
    void set_route(const std::string & /*name*/, const lowlat_path & /*path*/) override {
        refuse();
    }
    std::optional<std::vector<lowlat_address>> destinations(const std::string & /*name*/) override {
        refuse();
    }
    void join(const std::string & /*name*/, const lowlat_address & /*group*/) override { refuse(); }

    void set_note(const std::string &name, const std::string &note) override {
        find(name).note = note;
    }

    void remove(const std::string &name) override { channels_.erase(name); }

    Attachment attach(const Observed &channel, const lowlat_holder &holder, uint32_t /*flags*/,
                      uint32_t /*worker*/) override {
        try {
            ticker_.run(true);
            return find(channel.name).attach(holder);
        } catch (const std::system_error &error) {
            explain(error, channel.name, channel.settings, "");
        }
    }

    std::vector<Observed> observe() override {
        std::vector<Observed> all;
        all.reserve(channels_.size());
        for (const auto &[name, channel] : channels_)
            all.push_back(observe(name));
        return all;
    }

    Observed observe(const std::string &name) override {
        commons_.control.dispatch(false);
        Channel &channel = channels_.at(name);
        follow_device(channel);
        Observed seen = channel.supervisor.observe();
        // Dispatching took the event that would have brought read_events().
        if (!commons_.due.empty() || !commons_.news.empty() || devices_changed_)
            commons_.attention.ring();
        return seen;
    }

    bool read_events(const Listener &listener) override {
        commons_.control.dispatch(false);
        for (const std::string &name : std::exchange(commons_.due, {}))
            if (channels_.contains(name))
                find(name).tend();
        listener.hear(std::exchange(commons_.news, {}));
        return std::exchange(devices_changed_, false);
    }

    [[nodiscard]] int event_fd() const override { return commons_.control.fd(); }

private:
    struct Channel {
        Channel(const std::string &name, const lowlat_settings &settings, user::Commons &commons)
            : supervisor(name, settings, commons) {}

        void bind(const std::string &name) {
            device = identity_of(name);
            supervisor.bind(device ? name : "", rdma_port);
        }

        Supervisor supervisor;
        std::optional<ino_t> device;
    };

    [[noreturn]] static void refuse() {
        throw Failure(Cause::invalid, "the application engine has no poller for that");
    }

    // The application's own limits apply to its memory.
    [[nodiscard]] Needs measure(const lowlat_settings &settings) const override {
        return {user::plan_layout(settings).size, INT64_MAX};
    }

    [[nodiscard]] std::string_view memory_advice() const override { return ""; }

    Supervisor &find(const std::string &name) { return channels_.at(name).supervisor; }

    // lowlatd keeps no device open for this engine, so it gets no event from one.
    void follow_device(Channel &channel) {
        if (!channel.device || identity_of(channel.supervisor.device()) == channel.device)
            return;
        const auto devices = sys::Files().list(std::string(devices_folder));
        const auto renamed = std::ranges::find(devices, channel.device, identity_of);
        if (renamed != devices.end()) {
            channel.supervisor.note_device(*renamed, has_link(*renamed));
        } else {
            channel.device.reset();
            channel.supervisor.bind("", rdma_port);
        }
        devices_changed_ = true;
    }

    void tick() {
        std::map<std::string, bool> links;
        bool any_held = false;
        for (auto &[name, channel] : channels_) {
            if (!channel.supervisor.is_held())
                continue;
            any_held = true;
            follow_device(channel);
            const std::string device = channel.supervisor.device();
            if (!links.contains(device))
                links[device] = has_link(device);
            channel.supervisor.note_device(device, links[device]);
            channel.supervisor.remind();
        }
        ticker_.run(any_held);
    }

    user::Commons commons_;
    user::Events::Watch attention_ = commons_.control.watch(commons_.attention.fd(), [] {});
    user::Ticker ticker_{commons_.control, [this] { tick(); }};
    std::map<std::string, Channel> channels_;
    bool devices_changed_ = false;
};

} // namespace

std::unique_ptr<Engine> make_application_engine() { return std::make_unique<ApplicationEngine>(); }

} // namespace lowlat
