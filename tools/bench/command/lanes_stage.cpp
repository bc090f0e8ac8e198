// SPDX-License-Identifier: MIT
// The rc and ud wires. For each device there is a lane: a channel here, whose application is this
// process, and a reflecting one on the answering side.
#include "common/host/links.hpp"
#include "common/host/rdma.hpp"
#include "common/util/words.hpp"
#include "tools/bench/command/peer_stage.hpp"
#include "tools/bench/command/temporary_channels.hpp"
#include "tools/bench/measure/paths.hpp"

#include <set>

namespace lowlat::bench {
namespace {

std::string as_list(const auto &items) { return fmt::format("{}", fmt::join(items, ",")); }

// The lanes' ends on one side.
struct Ends {
    std::vector<LaneEnd> ends;
    std::vector<std::string> devices;
    std::vector<uint32_t> pollers;

    [[nodiscard]] bool has(const std::string &device) const {
        return std::ranges::find(devices, device) != devices.end();
    }
    [[nodiscard]] std::vector<std::string> devices_and(const std::string &next) const {
        std::vector<std::string> all = devices;
        all.push_back(next);
        return all;
    }
    void add(LaneEnd end) {
        devices.push_back(end.device);
        ends.push_back(std::move(end));
    }
};

class LanesStage final : public PeerStage {
public:
    LanesStage(const Options &options, const std::atomic<bool> &stop) : PeerStage(options, stop) {
        const auto devices = sys::list_items(options.device);
        auto peer_devices = sys::list_items(options.peer_device);
        peer_devices.resize(devices.size());
        for (size_t lane = 0; lane < devices.size(); lane++)
            add_lane(devices[lane], peer_devices[lane]);
        scene_.device = as_list(far_.devices);
        scene_.peer_device = as_list(near_.devices);
        finish_scene(options);
        place_pollers();
    }

    Path &open(const Setup &setup) override {
        close();
        std::vector<std::string> names;
        names.reserve(setup.nics);
        for (uint32_t lane = 0; lane < setup.nics; lane++)
            names.push_back(open_lane(lane, setup));

        if (scene_.wire == "rc") {
            path_ = std::make_unique<StripePath>(Stripe::open(as_list(names), LOWLAT_KEEP_HOT),
                                                 setup.size, scene_.peer_sleeps);
        } else {
            std::vector<Channel> lanes;
            lanes.reserve(names.size());
            for (const std::string &name : names)
                lanes.push_back(Channel::open(name, LOWLAT_KEEP_HOT));
            path_ =
                std::make_unique<DatagramPath>(std::move(lanes), setup.size, scene_.peer_sleeps);
        }
        return *path_;
    }

    void close() override {
        path_.reset();
        channels_.remove();
        ask("close", {});
    }

private:
    void add_lane(const std::string &device, const std::string &peer_device) {
        LaneEnd far = read_lane_end(
            ask("describe-lane", Fields().set("devices", as_list(far_.devices_and(device)))));
        if (far_.has(far.device))
            throw Failure(Cause::invalid, "--device: {} is in the list twice", quote(far.device));
        LaneEnd near = describe_lane_end(
            near_.devices_and(peer_device.empty() ? device_facing(far) : peer_device), far.address);

        soft_roce_ = soft_roce_ || far.soft_roce || near.soft_roce;
        // An empty optional is the lesser, so a ceiling needs both ends.
        scene_.ceilings_mbps.push_back(std::min(far.ceiling_mbps, near.ceiling_mbps));
        far_.add(std::move(far));
        near_.add(std::move(near));
    }

    // To another host: a device on its subnet that has no lane yet. Empty leaves the choice open.
    [[nodiscard]] std::string device_facing(const LaneEnd &far) const {
        if (is_one_host())
            return far.device;
        for (const std::string &device : working_devices(far.address))
            for (const Gid &gid : roce_v2_gids(device))
                if (!near_.has(device) && subnet_of(gid.address).contains(far.address))
                    return device;
        return "";
    }

    void place_pollers() {
        const auto sender = scene_.cpus.peer;
        far_.pollers = {scene_.cpus.poller.value_or(0)};
        for (const LaneEnd &end : std::span(far_.ends).subspan(1))
            far_.pollers.push_back(
                place_poller(end.cpus, far_.pollers, is_one_host() ? sender : std::nullopt));

        std::vector<uint32_t> here = is_one_host() ? far_.pollers : std::vector<uint32_t>();
        for (const LaneEnd &end : near_.ends)
            near_.pollers.push_back(here.emplace_back(place_poller(end.cpus, here, sender)));

        scene_.notes.push_back(fmt::format("The pollers answer on CPUs {} and send on {}.",
                                           as_list(far_.pollers), as_list(near_.pollers)));
        const auto shares = [](const std::vector<uint32_t> &cpus) {
            return std::set(cpus.begin(), cpus.end()).size() != cpus.size();
        };
        if (shares(here) || shares(far_.pollers))
            scene_.notes.emplace_back("CPUs are too few for each channel to have its own poller.");
    }

    // Returns the name of its channel here.
    std::string open_lane(uint32_t lane, const Setup &setup) {
        const LaneEnd &far = far_.ends.at(lane);
        const LaneEnd &near = near_.ends.at(lane);
        const uint32_t mtu = scene_.wire == "rc" ? std::min(far.mtu, near.mtu) : 0;

        const Fields opened = ask("open-lane", to_fields(setup)
                                                   .set("lane", lane)
                                                   .set("wire", scene_.wire)
                                                   .set("device", far.device)
                                                   .set("cpu", far_.pollers.at(lane)));
        const ChannelInfo ours =
            channels_.add_lane(lane, {setup.engine, setup.size, setup.batch, 0},
                               lane_place(scene_.wire, near.device, near_.pollers.at(lane)));
        ask("connect-lane", Fields()
                                .set("lane", lane)
                                .set("address", near.address.text())
                                .set("qpn", ours.qpn)
                                .set("mtu", mtu));
        channels_.connect({far.address, opened.number("qpn"), 0, mtu}, lane);
        return ours.name;
    }

    Ends far_, near_;
    TemporaryChannels channels_{TemporaryChannels::Side::sending};
    std::unique_ptr<Path> path_;
};

} // namespace

std::unique_ptr<Stage> make_lanes_stage(const Options &options, const std::atomic<bool> &stop) {
    return std::make_unique<LanesStage>(options, stop);
}

} // namespace lowlat::bench
