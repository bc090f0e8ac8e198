// SPDX-License-Identifier: MIT
// lowlatctl bench answer: the answering side of every wire but loop. It cleans up when its input
// ends.
#include "common/util/words.hpp"
#include "tools/bench/command/machine.hpp"
#include "tools/bench/command/options.hpp"
#include "tools/bench/command/temporary_channels.hpp"
#include "tools/bench/measure/answerers.hpp"
#include "tools/bench/measure/protocol.hpp"

#include <csignal>

namespace lowlat::bench {
namespace {

Fields describe(const fpga::Target &target, const Datapath &datapath) {
    Fields fields = to_fields(target);
    add_fields(fields, datapath);
    return fields;
}

class Answerer {
public:
    Fields serve(const Fields &request) {
        const std::string &verb = request.text("do");
        if (verb == "greet")
            return greet(request);
        if (!place_.cpu)
            throw Failure(Cause::failed, "{} came before the greeting", quote(verb));
        if (verb == "open")
            return open(read_setup(request));
        if (verb == "look")
            return to_fields(look());
        if (verb == "describe-lane")
            return to_fields(describe_lane_end(sys::list_items(request.text("devices")), {}));
        if (verb == "open-lane")
            return open_lane(request);
        if (verb == "connect")
            connect({request.address("address"), request.number("qpn"), 0});
        else if (verb == "connect-lane")
            channels().connect(
                {request.address("address"), request.number("qpn"), 0, request.number("mtu")},
                request.number("lane"));
        else if (verb == "close")
            close();
        else
            throw Failure(Cause::failed, "{} is no request", quote(verb));
        return Fields().set("done", 1);
    }

private:
    Fields greet(const Fields &request) {
        if (request.number("version") != protocol_version)
            throw Failure(Cause::failed,
                          "the answering side has lowlat {}; install one release on both hosts",
                          LOWLAT_RELEASE);
        place_.device = choose_working_device(request.text("device"), std::nullopt);
        place_.reflect = request.number("reflect") != 0;

        Placement wanted = read_placement(request);
        if (request.text("boot_id") != boot_id())
            wanted.peer.reset();
        const Seating seating = seat_threads(wanted, place_.device);
        cpus_ = seating.cpus;
        place_.cpu = cpus_.poller;
        const std::string &wait = request.text("wait");
        application_sleeps_ =
            cpus_.application &&
            (wait.empty() ? cpus_.shares_cpu(cpus_.application) : wait == "sleep");

        return to_fields(cpus_)
            .set("device", place_.device)
            .set("address", verbs::choose_gid(place_.device, std::nullopt).address.text())
            .set("soft_roce", is_soft_roce(place_.device))
            .set("emulated_cpus", cpus_are_emulated())
            .set("usable_cpus", seating.usable)
            .set("beside_a_channel", seating.beside_a_channel)
            .set("application_sleeps", application_sleeps_);
    }

    Fields open(const Setup &setup) {
        close();
        if (setup.engine == plain) {
            loop_.emplace(place_.device, setup.size, slots_for(setup.size), setup.batch);
            return describe(loop_->target(), {"verbs", std::nullopt, ""});
        }
        ChannelInfo info = channels().add(setup, place_);
        // This one makes the queue pair, and spins where a poller would.
        if (info.engine == own_engine) {
            echo_.emplace(Channel::open(TemporaryChannels::measured), cpus_.poller.value_or(0),
                          false);
            info = channels_->info();
        }
        return describe(fpga::target_of(info),
                        {info.datapath.value_or("verbs"), info.blueflame, info.datapath_text()});
    }

    Fields open_lane(const Fields &request) {
        Settings place =
            lane_place(request.text("wire"), request.text("device"), request.number("cpu"));
        place.reflect = true;
        return Fields().set(
            "qpn", channels().add_lane(request.number("lane"), read_setup(request), place).qpn);
    }

    TemporaryChannels &channels() { return channels_ ? *channels_ : channels_.emplace(); }

    void connect(const Peer &peer) {
        if (loop_ && !plain_) {
            loop_->connect(peer.address, peer.qpn);
            plain_.emplace(*loop_, cpus_.poller.value_or(0));
            return;
        }
        if (!channels_)
            throw Failure(Cause::failed, "there is nothing to connect");
        channels_->connect(peer);
        if (cpus_.application && !echo_)
            echo_.emplace(Channel::open(TemporaryChannels::measured,
                                        LOWLAT_KEEP_HOT | (application_sleeps_ ? LOWLAT_SLEEP : 0)),
                          *cpus_.application, application_sleeps_);
    }

    Inside look() {
        Inside inside;
        if (plain_) {
            inside.turns = plain_->take_turns();
        } else if (channels_) {
            const ChannelStats before = std::exchange(stats_, channels_->stats());
            inside = inside_between(before, stats_);
        }
        if (echo_)
            inside.application = echo_->take_times();
        return inside;
    }

    void close() {
        plain_.reset();
        loop_.reset();
        echo_.reset();
        stats_ = {};
        if (channels_)
            channels_->remove();
    }

    Settings place_;
    Placement cpus_;
    bool application_sleeps_ = false;
    ChannelStats stats_;
    std::optional<TemporaryChannels> channels_;
    std::optional<Echo> echo_;
    std::optional<verbs::PlainLoop> loop_;
    std::optional<PlainThread> plain_;
};

} // namespace

int answer() {
    if (isatty(STDIN_FILENO) != 0)
        throw Failure(Cause::invalid, "bench answer takes its orders from another lowlatctl, over "
                                      "pipes; see: lowlatctl bench latency --help");
    const auto &stop = stop_on_signals();
    // Ctrl-C reaches both sides, and the other still wants the figures.
    std::signal(SIGINT, SIG_IGN);
    verbs::promise_one_thread_per_queue();

    Answerer answerer;
    LineReader input(STDIN_FILENO);
    while (const auto line = input.next([&] { return stop.load(); })) {
        const auto request = Fields::parse(*line);
        if (!request)
            throw Failure(Cause::invalid, "{} is not a request of lowlatctl bench", quote(*line));
        Fields reply;
        try {
            reply = answerer.serve(*request);
        } catch (const std::exception &error) {
            const auto *failure = dynamic_cast<const Failure *>(&error);
            reply.set("error", error.what())
                .set("usage", failure != nullptr && failure->cause() == Cause::invalid);
        }
        if (!write_line(STDOUT_FILENO, reply))
            break;
    }
    return 0;
}

} // namespace lowlat::bench
