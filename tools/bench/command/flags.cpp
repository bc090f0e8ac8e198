// SPDX-License-Identifier: MIT
#include "tools/bench/command/flags.hpp"

#include "common/config/settings.hpp"
#include "common/host/cpu_set.hpp"
#include "common/util/units.hpp"
#include "common/util/words.hpp"
#include "tools/bench/command/options.hpp"

#include <CLI/CLI.hpp>

namespace lowlat {
namespace {

using namespace bench;

// Two engines may each have this many, within a host's limit on channels.
constexpr uint32_t most_idle_channels = 500;

class Flags {
public:
    Flags(CLI::App &command, Options &options) : command_(command), options_(options) {}

    void add_all() {
        add_contenders();
        add_places();
        add_load();
        command_.add_flag("--json", options_.json, "Print JSON");
        command_.add_flag("--csv", options_.csv, "Print CSV")->excludes("--json");
        if (options_.plan.measure == Measure::latency)
            add_latency();
    }

private:
    // `set` returns whether the text was valid.
    CLI::Option *add(const std::string &flag, const char *type, const std::string &help,
                     const std::string &valid,
                     const std::function<bool(const std::string &)> &set) {
        const auto read = [flag, valid, set](const std::string &text) {
            if (!set(text))
                throw Failure(Cause::invalid, "{}: {} is not valid; use {}", flag, quote(text),
                              valid);
        };
        return command_.add_option_function<std::string>(flag, read, help)->type_name(type);
    }

    void add_text(const char *flag, const char *type, std::string &value, const char *valid,
                  const char *help) {
        add(flag, type, help, valid, [&value](const std::string &text) {
            value = text;
            return text.find_first_not_of(" \t\n") != std::string::npos;
        });
    }

    // A flag that is given again adds to the list.
    void add_devices(const char *flag, std::string &list, const char *help) {
        add(flag, "D", help, "names that `rdma link` shows, such as mlx5_0 or mlx5_0/1,mlx5_1/1",
            [&list](const std::string &text) {
                list += (list.empty() ? "" : ",") + text;
                return std::ranges::none_of(sys::list_items(text), [](const std::string &name) {
                    return sys::trim(name).empty();
                });
            })
            ->trigger_on_parse();
    }

    CLI::Option *add_choice(const char *flag, const char *type, std::string &value,
                            const std::vector<std::string> &choices, const char *help) {
        return add(flag, type, help, fmt::format("{}", fmt::join(choices, " or ")),
                   [&value, choices](const std::string &text) {
                       value = text;
                       return std::ranges::find(choices, text) != choices.end();
                   });
    }

    CLI::Option *add_number(const char *flag, std::optional<uint64_t> &value, uint64_t least,
                            uint64_t most, const char *help) {
        return add(flag, "N", help, fmt::format("a whole number from {} to {}", least, most),
                   [&value, least, most](const std::string &text) {
                       value = parse_number(text);
                       return value >= least && value <= most;
                   });
    }

    template <typename Value>
    CLI::Option *add_time(const char *flag, Value &value, uint64_t least, uint64_t most,
                          const char *help) {
        return add(flag, "T", help,
                   fmt::format("a time from {} to {} in ns, us, ms or s", write_duration(least),
                               write_duration(most)),
                   [&value, least, most](const std::string &text) {
                       value = parse_duration_ns(text).value_or(0);
                       return value >= least && value <= most;
                   });
    }

    void add_sweep(const char *flag, std::vector<uint32_t> &values, uint32_t least, uint32_t most,
                   const char *what, const char *example) {
        add(flag, "LIST",
            fmt::format("{}, such as {} (default: {})", what, example, fmt::join(values, ",")),
            fmt::format("values from {} to {}, such as {}", least, most, example),
            [&values, least, most](const std::string &text) {
                values = parse_sweep(text, least, most).value_or(std::vector<uint32_t>());
                return !values.empty();
            });
    }

    void add_contenders() {
        if (options_.plan.measure == Measure::latency)
            add_choice("--wire", "W", options_.wire, {"hsb", "loop"},
                       "hsb, or loop for no NIC (default: hsb, if it can run)");
        else
            add_choice("--wire", "W", options_.wire, {"hsb", "rc", "ud", "loop"},
                       "hsb, rc, ud, or loop for no NIC (default: hsb, or rc for several devices)");
        auto *engine = add_choice(
            "--engine", "E", options_.engine, {"kernel", "user", "application", "plain"},
            "kernel, user, application, or plain libibverbs (default: kernel, else user)");
        command_.add_flag("--compare", options_.plan.compare, "Measure every engine, in turns")
            ->excludes(engine);
        command_.add_flag("--reflect", options_.reflect, "The poller answers, with no application");
    }

    void add_places() {
        constexpr uint32_t last_cpu = sys::most_cpus - 1;
        add_devices("--device", options_.device, "RDMA device that answers; on rc and ud, a list");
        add_devices("--peer-device", options_.peer_device,
                    "RDMA device that sends; one for each that answers");
        add_text("--via", "COMMAND", options_.via, "a command such as 'ssh root@host'",
                 "Answer on another host, through a command such as 'ssh root@host'");
        add_number("--cpu", options_.cpu, 0, last_cpu, "The poller's CPU");
        add_number("--application-cpu", options_.application_cpu, 0, last_cpu,
                   "The application's CPU");
        add_number("--peer-cpu", options_.peer_cpu, 0, last_cpu, "The sender's CPU");
        add_choice("--wait", "HOW", options_.wait, {"spin", "sleep"},
                   "spin or sleep (default: sleep only where CPUs are too few)");
    }

    void add_load() {
        Plan &plan = options_.plan;
        add_sweep("--sizes", plan.sizes, smallest_message, largest_message, "Bytes in a message",
                  "32,56 or 2..4096");
        add_sweep("--batches", plan.batches, 1, LOWLAT_MAX_BATCH, "The poller's batch", "1..64");
        add_sweep("--idle-channels", plan.idle_channels, 0, most_idle_channels,
                  "Other channels on the poller", "0,255");
        add_time("--duration", plan.duration_ns, millisecond, 1000 * second,
                 "How long to measure each row (default: 1s)");
        add_number("--rounds", plan.rounds, 1, 1000,
                   "Turns for each row (default: 12 with --compare)");
        add_number("--window", plan.window, 1, 512, "Most messages unanswered, for each NIC");
        add_time("--timeout", plan.timeout_ns, millisecond, 3600 * second,
                 "When a reply counts as lost (default: 2s)");
    }

    void add_latency() {
        Plan &plan = options_.plan;
        add_text("--svg", "FILE", options_.svg, "a file's name", "Also plot the tail");
        add_number("--count", plan.count, 1, most_messages, "Messages for each row")
            ->excludes("--duration");
        add_time("--interval", plan.interval_ns, 100, second,
                 "Mean time between messages (default: 10us, or more on a slow path)");
        add_time("--budget", plan.budget_ns, 1, 3600 * second,
                 "Count slower round trips as misses, and exit 1 on any");
    }

    CLI::App &command_;
    Options &options_;
};

void add_measure(CLI::App &group, Chosen &chosen, Measure what, uint32_t size, const char *help) {
    const auto options = std::make_shared<Options>();
    options->plan.measure = what;
    options->plan.sizes = {size};
    CLI::App &command = *group.add_subcommand(std::string(measure_name(what)), help);
    Flags(command, *options).add_all();
    command.callback([&chosen, options] { chosen = [options] { return measure(*options); }; });
}

} // namespace

void add_bench_commands(CLI::App &app, Chosen &chosen) {
    CLI::App &group = *app.add_subcommand("bench", "Measure latency, message rate or bandwidth");
    group.require_subcommand(1);
    add_measure(group, chosen, Measure::latency, 32, "Time paced round trips, and split them up");
    add_measure(group, chosen, Measure::rate, 32, "Count small messages answered a second");
    add_measure(group, chosen, Measure::bandwidth, 4096, "Count bytes answered a second");
    group
        .add_subcommand("answer", "Be the answering side, on standard input and output (for --via)")
        ->callback([&chosen] { chosen = answer; });
}

} // namespace lowlat
