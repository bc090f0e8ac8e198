// SPDX-License-Identifier: MIT
// lowlat-fpga: a stand-in for a Holoscan Sensor Bridge. It shares no code with core/, so that
// the two can check each other.
#include "common/report/text.hpp"
#include "common/util/command_line.hpp"
#include "common/util/units.hpp"
#include "tools/fpga/host.hpp"
#include "tools/fpga/run.hpp"

#include <nlohmann/json.hpp>

namespace lowlat::fpga {
namespace {

struct Options {
    std::string channel;
    std::string device;
    std::string via;
    uint64_t frame_size = 0;
    std::string numbering;
    bool join_metadata = false;
    bool json = false;
    Plan plan;
};

struct Range {
    uint64_t least;
    uint64_t most;
    bool is_time = false;

    [[nodiscard]] std::string write(uint64_t value) const {
        return is_time ? write_duration(value) : std::to_string(value);
    }
};

void add_value(CLI::App &app, const std::string &flag, uint64_t &value, Range range,
               const char *help) {
    const auto set = [flag, &value, range](const std::string &text) {
        const auto parsed = range.is_time ? parse_duration_ns(text) : parse_number(text);
        if (!parsed || *parsed < range.least || *parsed > range.most)
            throw Failure(Cause::invalid, "{}: {} is not valid; use {} to {}", flag, quote(text),
                          range.write(range.least), range.write(range.most));
        value = *parsed;
    };
    auto *option = app.add_option_function<std::string>(flag, set, help);
    option->type_name(range.is_time ? "T" : "N");
    if (value != 0)
        option->default_str(range.write(value));
}

std::optional<Options> parse_options(int argc, char **argv) {
    constexpr uint64_t most_frames = 100'000'000;
    constexpr uint64_t hour_ns = 3'600'000'000'000;
    Options options;
    Plan &plan = options.plan;

    CLI::App app("Plays a Holoscan Sensor Bridge FPGA against an hsb channel: connects to it, "
                 "writes frames and checks that each comes back.",
                 "lowlat-fpga");
    app.add_option("CHANNEL", options.channel, "The channel")->required()->type_name("");
    app.add_option("--device", options.device, "RDMA device to send from (default: the channel's)")
        ->type_name("D");
    app.add_option("--via", options.via, "Run lowlatctl through this, such as 'ssh root@host'")
        ->type_name("COMMAND");
    add_value(app, "--frames", plan.frames, {1, most_frames}, "How many frames, skipped ones too");
    add_value(app, "--interval", plan.interval_ns, {0, hour_ns, true},
              "Time between frames; 0 for no schedule");
    add_value(app, "--window", plan.window, {0, most_frames},
              "Pause while this many are unanswered (an FPGA never does)");
    add_value(app, "--timeout", plan.timeout_ns, {1, hour_ns, true}, "How long to await a reply");
    add_value(app, "--frame-size", options.frame_size, {smallest_frame, UINT32_MAX},
              "Bytes in a frame (default: the channel's slot size)");
    add_value(app, "--packet-size", plan.packet_size, {128, 4096}, "Bytes in a full packet");
    app.add_option("--numbering", options.numbering,
                   "page: leave the PSN out of the immediate (default: the channel's)")
        ->check(CLI::IsMember({"psn", "page"}))
        ->type_name("");
    app.add_flag("--join-metadata", options.join_metadata,
                 "Put the metadata in the last data packet, as NVIDIA's emulator does");
    add_value(app, "--first-psn", plan.first_psn, {0, 0xffffff}, "The first packet's number");
    add_value(app, "--first-page", plan.first_page, {0, 4095}, "The first frame's page");
    add_value(app, "--skip-every", plan.skip_every, {2, most_frames},
              "Lose the last frames of every N");
    add_value(app, "--skip-run", plan.skip_run, {1, most_frames}, "How many to lose each time");
    add_value(app, "--hole-every", plan.hole_every, {1, most_frames},
              "Lose the first packet of every Nth frame that has several");
    add_value(app, "--restart-at", plan.restart_at, {1, most_frames},
              "Zero the PSN and the page at this frame, as a reset does");
    app.add_flag("!--no-replies", plan.expect_replies, "Do not wait for replies, or miss them");
    app.add_flag("--sleep", plan.sleep,
                 "Sleep between events, to spare a CPU; it adds to the times");
    app.add_flag("--json", options.json, "Print JSON");
    if (!parse_command_line(app, argc, argv))
        return std::nullopt;

    if (plan.packet_size % 128 != 0)
        throw Failure(Cause::invalid, "--packet-size: '{}' is not valid; use a multiple of 128",
                      plan.packet_size);
    if (plan.skip_every != 0 && plan.skip_run >= plan.skip_every)
        throw Failure(Cause::invalid, "--skip-run: '{}' is not valid; use 1 to {}", plan.skip_run,
                      plan.skip_every - 1);
    return options;
}

Json percentiles(const std::vector<uint64_t> &sorted) {
    if (sorted.empty())
        return {};
    const auto at = [&](uint64_t per_thousand) {
        return sorted[(sorted.size() * per_thousand + 999) / 1000 - 1];
    };
    return {{"min_ns", sorted.front()},
            {"p50_ns", at(500)},
            {"p99_ns", at(990)},
            {"p999_ns", at(999)},
            {"max_ns", sorted.back()}};
}

void print_text(const Outcome &outcome, const Target &target, const Plan &plan) {
    const auto &times = outcome.round_trips_ns;
    fmt::print("{} frames of {} bytes sent, {} skipped; {} answered with every byte right, "
               "{} unanswered; {} wrong and {} repeated replies\n",
               outcome.sent, target.frame_size, outcome.skipped, times.size(),
               outcome.sent - times.size(), outcome.wrong, outcome.repeated);
    if (times.empty())
        return;

    Row values = {""};
    for (const auto &value : percentiles(times))
        values.push_back(show_duration(value.get<uint64_t>()));
    std::vector<Bucket> buckets;
    for (const uint64_t ns : times) {
        if (buckets.empty() || std::bit_floor(ns) != buckets.back().low_ns)
            buckets.push_back({std::bit_floor(ns), 2 * std::bit_floor(ns) - 1, 0});
        buckets.back().count++;
    }
    fmt::print("\n{}{}",
               format_table({{"ROUND TRIP", "MIN", "P50", "P99", "P99.9", "MAX"}, values}),
               format_histogram(buckets));
    if (outcome.late_ns > plan.interval_ns)
        fmt::print(
            "\nFrames left up to {} after they were due, and the round trips include that.\n",
            show_duration(outcome.late_ns));
}

void print_json(const Outcome &outcome) {
    const size_t answered = outcome.round_trips_ns.size();
    const Json json = {{"sent", outcome.sent},
                       {"skipped", outcome.skipped},
                       {"answered", answered},
                       {"unanswered", outcome.sent - answered},
                       {"wrong", outcome.wrong},
                       {"repeated", outcome.repeated},
                       {"key", outcome.key},
                       {"next_psn", outcome.next_psn},
                       {"next_page", outcome.next_page},
                       {"late_ns", outcome.late_ns},
                       {"round_trip", percentiles(outcome.round_trips_ns)}};
    fmt::print("{}\n", json.dump(2));
}

void shape_frames(const Options &options, Target &target) {
    const uint64_t frame_size = options.frame_size != 0 ? options.frame_size : target.frame_size;
    if (frame_size < smallest_frame || frame_size > target.frame_size)
        throw Failure(Cause::invalid,
                      "frames of {} bytes will not do: they need at least {}, and the channel's "
                      "slots hold {}",
                      frame_size, smallest_frame, target.frame_size);
    if (options.join_metadata && target.metadata_offset == 0)
        throw Failure(Cause::invalid, "--join-metadata: channel '{}' has no metadata",
                      options.channel);
    target.frame_size = static_cast<uint32_t>(frame_size);
    target.joins_metadata = options.join_metadata;
    if (!options.numbering.empty())
        target.page_only = options.numbering == "page";
}

int run_program(int argc, char **argv) {
    const auto options = parse_options(argc, argv);
    if (!options)
        return 0;

    Host host(options->channel, options->via);
    auto [target, channel_device] = host.read_target();
    shape_frames(*options, target);

    const bool same_device = options->device.empty() && options->via.empty();
    Link link(choose_device(same_device ? channel_device : options->device, rdma_devices()), target,
              static_cast<uint32_t>(options->plan.packet_size));
    const auto &stop_asked = catch_stop_signals();
    const Outcome outcome = [&, &target = target] {
        const Loan loan(host, link);
        return run(link, target, options->plan, stop_asked);
    }();
    if (options->json)
        print_json(outcome);
    else
        print_text(outcome, target, options->plan);

    const bool missing =
        options->plan.expect_replies && outcome.round_trips_ns.size() < outcome.sent;
    return missing || outcome.wrong != 0 || outcome.repeated != 0 ? 1 : 0;
}

} // namespace
} // namespace lowlat::fpga

int main(int argc, char **argv) {
    return lowlat::run_main("lowlat-fpga", lowlat::fpga::run_program, argc, argv);
}
