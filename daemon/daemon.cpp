// SPDX-License-Identifier: MIT
// Joins the daemon's parts to one event loop.
#include "daemon/daemon.hpp"

#include "common/host/check.hpp"
#include "daemon/attach_server.hpp"
#include "daemon/bus_server.hpp"
#include "daemon/kernel_engine.hpp"
#include "daemon/log.hpp"
#include "daemon/module.hpp"
#include "daemon/rendezvous.hpp"

#include <boost/asio/signal_set.hpp>
#include <systemd/sd-daemon.h>

#include <list>
#include <poll.h>
#include <sys/resource.h>

namespace lowlat {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

// Events come in bursts, and the GID table follows an address by a moment.
constexpr auto after_event = 20ms;
constexpr auto while_waiting = 500ms;

bus::Connection connect_and_own_name() {
    auto connection = bus::connect_to_system_bus();
    own_bus_name(connection.get());
    return connection;
}

class Daemon {
public:
    Daemon(const DaemonOptions &options, ModuleUse module)
        : engines_(module), connection_(connect_and_own_name()),
          channels_(registry_, reconciler_, options.config_file),
          bus_(connection_.get(), channels_, [this] { reconcile_within(while_waiting); }),
          attach_(io_, channels_, options.run_directory) {}

    void run(const Config &config) {
        registry_.follow(std::bind_front(&Rendezvous::follow, &rendezvous_));
        reconciler_.inherit_streams();
        try {
            channels_.apply(config);
        } catch (const Failure &failure) {
            log("{}", failure.what());
        }
        retry_if_waiting();
        for (Engine *engine : engines_.all())
            engine_watches_.emplace_back(io_, engine->event_fd()).whenever_readable([this, engine] {
                on_event(*engine);
            });
        route_watch_.whenever_readable([this] {
            if (routes_.read_events())
                reconcile_all_within(after_event);
        });
        wait_for_signal();
        serve_bus();
        log("lowlatd " LOWLAT_RELEASE " is ready");
        sd_notify(0, "READY=1");
        if (uint64_t limit_us = 0; sd_watchdog_enabled(0, &limit_us) > 0)
            feed_watchdog(std::chrono::microseconds(limit_us));

        // Whatever one request or event does, the daemon goes on.
        while (!io_.stopped()) {
            try {
                io_.run();
            } catch (const std::exception &error) {
                log("{}", error.what());
                reconcile_all_within(while_waiting);
            }
        }
        sd_notify(0, "STOPPING=1");
        if (lost_bus_)
            throw Failure(Cause::failed, "the system bus has gone; kernel channels keep running");
    }

private:
    void reconcile_within(Clock::duration delay) {
        if (reconcile_due_ && reconcile_timer_.expiry() <= Clock::now() + delay)
            return;
        reconcile_due_ = true;
        reconcile_timer_.expires_after(delay);
        reconcile_timer_.async_wait([this](const auto &error) {
            if (error)
                return;
            reconcile_due_ = false;
            auto changed = std::exchange(changed_, {});
            if (std::exchange(host_changed_, false))
                reconciler_.reconcile();
            else
                reconciler_.reconcile_some(std::move(changed));
            retry_if_waiting();
        });
    }

    void reconcile_all_within(Clock::duration delay) {
        host_changed_ = true;
        reconcile_within(delay);
    }

    void retry_if_waiting() {
        if (reconciler_.waiting())
            reconcile_within(while_waiting);
    }

    void announce(const std::string &name, uint32_t state, uint32_t generation) {
        log("channel {}: {}, generation {}", name, state_name(state), generation);
        changed_.insert(name);
        bus_.announce(name, state, generation);
    }

    void on_event(Engine &engine) {
        if (engine.read_events({std::bind_front(&Daemon::announce, this),
                                std::bind_front(&Reconciler::give_wanted_route, &reconciler_)}))
            reconcile_all_within(after_event);
        retry_if_waiting();
        if (changed_.empty())
            return;
        reconcile_within(after_event);
        serve_bus();
    }

    void feed_watchdog(std::chrono::microseconds limit) {
        sd_notify(0, "WATCHDOG=1");
        watchdog_timer_.expires_after(limit / 3);
        watchdog_timer_.async_wait([this, limit](const auto &error) {
            if (!error)
                feed_watchdog(limit);
        });
    }

    void wait_for_signal() {
        signals_.async_wait([this](const auto &error, int number) {
            if (error || number != SIGHUP) {
                io_.stop();
                return;
            }
            wait_for_signal();
            reconcile_within(while_waiting);
            channels_.reload();
        });
    }

    // sd-bus must be asked afresh what to wait for after anything that touched it.
    void serve_bus() {
        const int processed = sd_bus_process(connection_.get(), nullptr);
        const int events = sd_bus_get_events(connection_.get());
        uint64_t deadline_us = 0;
        if (events < 0 || sd_bus_get_timeout(connection_.get(), &deadline_us) < 0) {
            lost_bus_ = true;
            io_.stop();
            return;
        }

        const auto again = [this] { serve_bus(); };
        bus_watch_.cancel();
        bus_timer_.cancel();
        bus_watch_.once(Watch::Direction::wait_read, again);
        if ((events & POLLOUT) != 0)
            bus_watch_.once(Watch::Direction::wait_write, again);
        // One message at a time, so that a chatty client cannot starve attach.
        if (processed > 0 || deadline_us != UINT64_MAX) {
            const std::chrono::microseconds at(processed > 0 ? 0 : deadline_us);
            bus_timer_.expires_at(Clock::time_point(at));
            bus_timer_.async_wait([again](const auto &error) {
                if (!error)
                    again();
            });
        }
    }

    asio::io_context io_{1};
    asio::signal_set signals_{io_, SIGTERM, SIGINT, SIGHUP};
    Engines engines_;
    Routes routes_;
    bus::Connection connection_;
    Registry registry_{engines_};
    Reconciler reconciler_{io_, registry_, routes_};
    Channels channels_;
    Rendezvous rendezvous_{io_, reconciler_};
    BusServer bus_;
    AttachServer attach_;

    std::list<Watch> engine_watches_;
    Watch route_watch_{io_, routes_.event_fd()};
    Watch bus_watch_{io_, sd_bus_get_fd(connection_.get())};
    asio::steady_timer bus_timer_{io_};
    asio::steady_timer reconcile_timer_{io_};
    asio::steady_timer watchdog_timer_{io_};
    std::set<std::string> changed_; // channels, since the last reconciling
    bool host_changed_ = false;
    bool reconcile_due_ = false;
    bool lost_bus_ = false;
};

// A user channel takes up to seven descriptors, and the usual limit is 1024.
void raise_descriptor_limit() {
    if (rlimit limit{}; getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

} // namespace

void run_daemon(const DaemonOptions &options) {
    // Read first: a bad file must change nothing, not even load the module.
    const Config config = load_config(options.config_file, check_against_host);
    std::signal(SIGPIPE, SIG_IGN);
    raise_descriptor_limit();
    Daemon(options, module_use(config, options.no_module)).run(config);
}

void load_module_for(const DaemonOptions &options) {
    try {
        load_module();
    } catch (const Failure &failure) {
        if (module_use(load_config(options.config_file, check_against_host), options.no_module) ==
            ModuleUse::required)
            throw;
        log("{}", failure.what());
    }
}

void remove_channels_and_unload() {
    if (!module_is_loaded())
        return;
    {
        KernelEngine engine;
        const auto no_other_daemon = connect_and_own_name();
        for (const Observed &channel : engine.observe())
            engine.remove(channel.name);
    }
    unload_module();
}

} // namespace lowlat
