// SPDX-License-Identifier: MIT
// This process plays the FPGA.
#include "tools/bench/command/peer_stage.hpp"
#include "tools/bench/measure/paths.hpp"

namespace lowlat::bench {
namespace {

class HsbStage final : public PeerStage {
public:
    HsbStage(const Options &options, const std::atomic<bool> &stop) : PeerStage(options, stop) {
        finish_scene(options);
    }

    Path &open(const Setup &setup) override {
        path_.reset();
        const Fields opened = ask("open", to_fields(setup));
        datapath_ = read_datapath(opened);
        auto &path = path_.emplace(peer_device_, read_target(opened), scene_.peer_sleeps);
        ask("connect",
            Fields().set("address", path.link().address().text()).set("qpn", path.link().qpn()));
        return path;
    }

    [[nodiscard]] std::optional<Datapath> datapath() const override { return datapath_; }

    void close() override {
        ask("close", {});
        path_.reset();
    }

private:
    std::optional<Datapath> datapath_;
    std::optional<FpgaPath> path_;
};

} // namespace

std::unique_ptr<Stage> make_hsb_stage(const Options &options, const std::atomic<bool> &stop) {
    return std::make_unique<HsbStage>(options, stop);
}

} // namespace lowlat::bench
