// SPDX-License-Identifier: MIT
#include "tools/bench/command/peer_stage.hpp"

#include "common/util/words.hpp"

namespace lowlat::bench {

PeerStage::PeerStage(const Options &options, const std::atomic<bool> &stop)
    : stop_(stop), answerer_(options.via, {"bench", "answer"}), replies_(answerer_.output()) {
    Placement wanted{cpu_or_any(options.cpu), std::nullopt, cpu_or_any(options.peer_cpu)};
    if (!options.reflect && options.engine != plain && options.engine != own_engine)
        wanted.application = cpu_or_any(options.application_cpu);
    there_ = ask("greet", to_fields(wanted)
                              .set("version", protocol_version)
                              .set("boot_id", boot_id())
                              .set("device", sys::list_items(options.device).front())
                              .set("reflect", options.reflect)
                              .set("wait", options.wait));
    scene_.wire = options.wire;
    scene_.reflect = options.reflect;
    if (!options.via.empty())
        scene_.via = options.via;
    scene_.cpus = read_placement(there_);
    scene_.application_sleeps = there_.number("application_sleeps") != 0;

    const std::string &device = there_.text("device");
    peer_device_ = is_one_host() && options.peer_device.empty()
                       ? device
                       : choose_working_device(sys::list_items(options.peer_device).front(),
                                               there_.address("address"));
    scene_.device = device;
    scene_.peer_device = peer_device_;
    soft_roce_ = there_.number("soft_roce") != 0 || is_soft_roce(peer_device_);
}

void PeerStage::finish_scene(const Options &options) {
    scene_.path = scene_.peer_device == scene_.device ? "one-device" : "two-devices";
    if (!is_one_host())
        scene_.path = "two-hosts";

    scene_.emulated = soft_roce_ || there_.number("emulated_cpus") != 0 || cpus_are_emulated();
    if (soft_roce_)
        scene_.notes.emplace_back(
            "Soft-RoCE is software: these figures say nothing about a real NIC.");
    else if (scene_.emulated)
        scene_.notes.emplace_back(emulated_cpus_note);
    seat_peer(options);
}

void PeerStage::seat_peer(const Options &options) {
    Seating here{scene_.cpus, there_.number("usable_cpus"), false};
    if (!here.cpus.peer)
        here = seat_threads({{}, {}, cpu_or_any(options.peer_cpu)}, peer_device_);
    scene_.cpus.peer = here.cpus.peer;
    pin_this_thread(here.cpus.peer.value_or(0));

    // Soft-RoCE does a NIC's work on a CPU, so it needs one too.
    const bool crowded =
        here.cpus.shares_cpu(here.cpus.peer) || (soft_roce_ && here.usable <= here.cpus.threads());
    scene_.peer_sleeps = options.wait.empty() ? crowded : options.wait == "sleep";
    if (options.wait.empty() && (scene_.peer_sleeps || scene_.application_sleeps))
        scene_.notes.emplace_back(
            "CPUs are too few for every thread to spin, so waking is part of the figures.");
    if (here.beside_a_channel || there_.number("beside_a_channel") != 0)
        scene_.notes.emplace_back(beside_a_channel_note);
}

Fields PeerStage::ask(const char *verb, Fields request) {
    const bool stopped_before = stop_;
    std::optional<std::string> line;
    if (write_line(answerer_.input(), request.set("do", verb)))
        line = replies_.next([&] { return stop_ && !stopped_before; });
    if (!line && stop_)
        throw Failure(Cause::failed, "interrupted");
    if (!line)
        throw Failure(Cause::failed, "the answering side has gone; it was: {}",
                      answerer_.command());

    const auto reply = Fields::parse(*line);
    if (!reply)
        throw Failure(Cause::failed, "{} printed {}; it must print only what lowlatctl does",
                      answerer_.command(), quote(*line));
    if (reply->has("error"))
        throw Failure(reply->number("usage") != 0 ? Cause::invalid : Cause::failed, "{}",
                      reply->text("error"));
    return *reply;
}

} // namespace lowlat::bench
