// SPDX-License-Identifier: MIT
// lowlatctl bench latency, rate and bandwidth.
#include "common/util/words.hpp"
#include "tools/bench/command/stages.hpp"
#include "tools/bench/report/report.hpp"
#include "tools/ctl/daemon_client.hpp"
#include "tools/fpga/queue_pair.hpp"

#include <lowlat/stripe.h>

#include <filesystem>
#include <fstream>
#include <sys/prctl.h>

namespace lowlat::bench {
namespace {

// The first flag given that the loop wire has no use for.
const char *flag_for_hsb(const Options &options) {
    for (const auto &[given, flag] :
         {std::pair(!options.via.empty(), "--via"), std::pair(!options.device.empty(), "--device"),
          std::pair(!options.peer_device.empty(), "--peer-device"),
          std::pair(options.peer_cpu.has_value(), "--peer-cpu"),
          std::pair(options.reflect, "--reflect"),
          std::pair(options.engine == own_engine, "--engine application"),
          std::pair(options.engine == plain, "--engine plain")})
        if (given)
            return flag;
    return nullptr;
}

void refuse_contradictions(const Options &options) {
    if (const char *flag = flag_for_hsb(options); flag != nullptr && options.wire == "loop")
        throw Failure(
            Cause::invalid,
            "{}: the loop wire has no network and no peer; leave it out, or use --wire hsb", flag);
    if (options.application_cpu && (options.reflect || options.engine == plain))
        throw Failure(Cause::invalid, "--application-cpu: there is no application with {}",
                      options.reflect ? "--reflect" : "--engine plain");
    if (options.engine == own_engine && (options.reflect || options.application_cpu))
        throw Failure(Cause::invalid,
                      "{}: on the application engine, the application polls on the "
                      "poller's CPU; leave it out",
                      options.reflect ? "--reflect" : "--application-cpu");
    if (options.engine == plain && options.plan.idle_channels != std::vector{0U})
        throw Failure(Cause::invalid, "--idle-channels: the plain loop has no channels; use "
                                      "--engine kernel or user");
}

// Several devices imply rc, and lanes imply reflection.
void plan_lanes(Options &options) {
    const size_t nics = sys::list_items(options.device).size();
    const size_t peers = sys::list_items(options.peer_device).size();
    if (!options.peer_device.empty() && peers != nics)
        throw Failure(Cause::invalid,
                      "--peer-device: it names {}, and --device {}; give one for each, in the same "
                      "order",
                      peers, options.device.empty() ? 0 : nics);
    if (nics > LOWLAT_STRIPE_MAX_MEMBERS)
        throw Failure(Cause::invalid, "--device: {} are too many; use at most {}", nics,
                      LOWLAT_STRIPE_MAX_MEMBERS);
    if (nics > 1 && options.wire.empty() && options.plan.measure != Measure::latency)
        options.wire = "rc";
    if (nics > 1 && !has_lanes(options.wire))
        throw Failure(Cause::invalid, "--device: only bench rate and bench bandwidth take several, "
                                      "with --wire rc or ud");
    if (!has_lanes(options.wire))
        return;

    if (options.engine == plain || options.engine == own_engine)
        throw Failure(Cause::invalid, "--engine {}: it has only the hsb wire; use kernel or user",
                      options.engine);
    if (options.application_cpu)
        throw Failure(Cause::invalid, "--application-cpu: on {} the pollers answer; leave it out",
                      options.wire);
    if (options.wire == "ud" && std::ranges::max(options.plan.sizes) > LOWLAT_MAX_DATAGRAM)
        throw Failure(Cause::invalid, "--sizes: a datagram has at most {} bytes; use --wire rc",
                      LOWLAT_MAX_DATAGRAM);
    options.plan.nics = static_cast<uint32_t>(nics);
    options.reflect = true;
}

// Before the run, which may be long; but what is there stays until there is a plot to replace it.
void check_writable(const std::filesystem::path &file) {
    std::error_code error;
    const auto status = std::filesystem::status(file, error);
    const auto tested = exists(status) ? file : file.parent_path() / ".";
    if (is_directory(status))
        errno = EISDIR;
    else if (access(tested.c_str(), W_OK) == 0)
        return;
    throw Failure(Cause::invalid, "--svg: cannot write {}: {}", quote(file.string()),
                  describe_errno(errno));
}

void write_file(const std::string &name, const std::string &text) {
    std::ofstream file(name);
    if (!(file << text << std::flush))
        throw Failure(Cause::failed, "--svg: cannot write {}: {}", quote(name),
                      describe_errno(errno));
}

std::optional<std::string> obstacle_to_hsb() {
    try {
        if (working_devices(std::nullopt).empty())
            return "no RDMA device has a link and an address";
        DaemonClient().call<std::vector<ChannelInfo>>("ListChannels");
    } catch (const Failure &failure) {
        return failure.what();
    }
    if (geteuid() != 0)
        return "that needs root; run the command again with sudo";
    return std::nullopt;
}

std::vector<std::string> engines_for(const Options &options) {
    if (!options.engine.empty())
        return {options.engine};
    if (options.plan.compare && options.wire == "hsb" && options.reflect)
        return {"kernel", "user", std::string(plain)};
    if (options.plan.compare && options.wire == "hsb")
        return {"kernel", "user", std::string(own_engine), std::string(plain)};
    return {"kernel", "user"};
}

// One line on a terminal, rewritten, and wiped at the end.
class ProgressLine {
public:
    ProgressLine() = default;
    ProgressLine(const ProgressLine &) = delete;
    ProgressLine &operator=(const ProgressLine &) = delete;
    ProgressLine(ProgressLine &&) = delete;
    ProgressLine &operator=(ProgressLine &&) = delete;
    ~ProgressLine() {
        if (shown_)
            std::fputs("\r\033[K", stderr);
    }

    [[nodiscard]] Progress progress() const {
        if (!shown_)
            return {};
        return [](const Setup &setup, double done) {
            fmt::print(stderr, "\r\033[K{:3.0f}%  {}, {} bytes", 100 * done, setup.engine,
                       setup.size);
        };
    }

private:
    bool shown_ = isatty(STDERR_FILENO) != 0;
};

std::unique_ptr<Stage> make_stage(const Options &options, const std::atomic<bool> &stop) {
    if (has_lanes(options.wire))
        return make_lanes_stage(options, stop);
    return options.wire == "hsb" ? make_hsb_stage(options, stop) : make_loop_stage(options);
}

Result run(const Options &options) {
    const auto &stop = stop_on_signals();
    const auto stage = make_stage(options, stop);
    // Otherwise each sleep may last 50 us longer than asked.
    prctl(PR_SET_TIMERSLACK, 1);
    const ClockQuality clock = examine_clock();
    const ProgressLine line;
    Result result = run_rounds(options.plan, *stage, line.progress(), stop);
    result.scene.clock = clock;
    return result;
}

} // namespace

int measure(Options options) {
    refuse_contradictions(options);
    plan_lanes(options);
    if (!options.svg.empty())
        check_writable(options.svg);
    verbs::promise_one_thread_per_queue();

    std::optional<std::string> obstacle;
    if (options.wire.empty() && flag_for_hsb(options) == nullptr)
        obstacle = obstacle_to_hsb();
    if (options.wire.empty())
        options.wire = obstacle ? "loop" : "hsb";
    options.plan.engines = engines_for(options);

    Result result = run(options);
    if (obstacle)
        result.scene.notes.insert(result.scene.notes.begin(),
                                  "No NIC was measured: " + *obstacle + ".");
    if (options.json)
        fmt::print("{}", to_json_text(result));
    else
        fmt::print("{}", options.csv ? to_csv(result) : to_text(result));
    if (options.csv && result.cut_short)
        fmt::print(stderr, "lowlatctl: the run was cut short: {}\n", printable(*result.cut_short));
    if (!options.svg.empty())
        write_file(options.svg, to_svg(result));
    return result.fine() ? 0 : 1;
}

} // namespace lowlat::bench
