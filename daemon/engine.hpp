// SPDX-License-Identifier: MIT
// What lowlatd asks of an engine, and the words for what an engine refuses.
#pragma once

#include "common/report/observed.hpp"
#include "common/util/failure.hpp"
#include "user/commons.hpp"
#include "user/lease.hpp"

#include <map>

namespace lowlat {

// The direct path cannot be proved yet. The channel can exist meanwhile, with no device.
class AwaitsLink : public Failure {
public:
    explicit AwaitsLink(const std::string &device)
        : Failure(Cause::failed, "the link of {} is down; see: rdma link", printable(device)) {}
};

class Engine {
public:
    struct Listener {
        std::function<void(const std::string &name, uint32_t state, uint32_t generation)> on_state;
        std::function<void(const std::string &name)> on_wanted_route;
        std::function<void(const std::string &name)> on_vacancy;

        void hear(const user::News &news) const;
    };

    struct Needs {
        uint64_t memory_size;
        uint64_t memory_left;
    };

    Engine() = default;
    Engine(const Engine &) = delete;
    Engine &operator=(const Engine &) = delete;
    Engine(Engine &&) = delete;
    Engine &operator=(Engine &&) = delete;
    virtual ~Engine() = default;

    // With no device, the channel starts down.
    virtual void create(const std::string &name, const lowlat_settings &settings,
                        const std::string &device, const std::string &note) = 0;
    virtual void bind(const Observed &channel, const std::string &device) = 0;
    virtual void connect(const std::string &name, const std::optional<lowlat_path> &path) = 0;
    virtual void set_packet_sizes(const std::string &name, lowlat_packet_sizes sizes) = 0;
    // Only the batch, the CPU and the times may differ.
    virtual void retune(const std::string &name, const lowlat_settings &settings) = 0;
    virtual void start_run(const std::string &name) = 0;
    virtual std::vector<lowlat_miss> misses(const std::string &name) = 0;
    virtual Attachment tap(const std::string &name, uint32_t snap_length) = 0;
    // Only the user engine has the virtual NIC.
    virtual Attachment plug_cable(const std::string &name);
    virtual void set_fallback(const std::string &name,
                              const std::optional<lowlat_fallback> &rule) = 0;
    // While a standby waits, a departing holder's frames are kept, and its going is announced.
    virtual void set_standby(const std::string &name, bool waits) = 0;
    virtual void set_route(const std::string &name, const lowlat_path &path) = 0;
    // Those that have a route. Nothing from a module that is too old to tell.
    virtual std::optional<std::vector<lowlat_address>> destinations(const std::string &name) = 0;
    virtual void join(const std::string &name, const lowlat_address &group) = 0;
    virtual void set_note(const std::string &name, const std::string &note) = 0;
    virtual void remove(const std::string &name) = 0;
    virtual Attachment attach(const Observed &channel, const lowlat_holder &holder, uint32_t flags,
                              uint32_t worker) = 0;

    virtual std::vector<Observed> observe() = 0;
    virtual Observed observe(const std::string &name) = 0;

    // Reads what made event_fd() readable. Returns whether a device may have changed.
    virtual bool read_events(const Listener &listener) = 0;
    [[nodiscard]] virtual int event_fd() const = 0;

    // Throws if one of these could not be created, even once `freed_bytes` have been given back.
    void check_room(const std::map<std::string, lowlat_settings> &channels,
                    uint64_t freed_bytes) const;

protected:
    [[nodiscard]] virtual Needs measure(const lowlat_settings &settings) const = 0;
    [[nodiscard]] virtual std::string_view memory_advice() const = 0;

    [[noreturn]] static void refuse_second(const char *what, const std::string &name);

    // Why the engine would not give a channel its resources.
    [[noreturn]] void explain(const std::system_error &error, const std::string &name,
                              const lowlat_settings &settings, const std::string &device) const;
};

} // namespace lowlat
