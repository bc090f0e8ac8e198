// SPDX-License-Identifier: MIT
// Several NICs.
#include "common/host/rdma.hpp"
#include "tests/catch.hpp"
#include "tests/fake/random.hpp"
#include "tests/fake/temporary_directory.hpp"
#include "tests/tools/bench/fake_path.hpp"
#include "tools/bench/measure/merge.hpp"
#include "tools/bench/measure/protocol.hpp"
#include "tools/bench/report/report.hpp"

#include <nlohmann/json.hpp>

namespace lowlat::bench {
namespace {

using test::contains;

// Each lane has its own delay, and loses some messages.
class LossyLanes final : public Path {
public:
    LossyLanes(int seed, size_t count) : random_(seed), lanes_(count), merge_(count) {}

    uint64_t now() override { return time_ += 100; }
    size_t send(uint64_t first, size_t /*most*/, uint64_t /*now*/) override {
        sent = first + 1;
        if (random_.below(20) == 0)
            dropped++;
        else
            lanes_[first % lanes_.size()].push_back(static_cast<Tag>(first));
        return 1;
    }
    std::span<const Tag> receive() override {
        const size_t lane = random_.below(lanes_.size());
        tags_.clear();
        for (const Tag tag : std::exchange(lanes_[lane], {}))
            if (const auto renumbered = merge_.renumber(lane, tag, sent))
                tags_.push_back(*renumbered);
        return tags_;
    }
    void rest(uint64_t /*ns*/) override {}
    void give_up_oldest() override { merge_.give_up_oldest(); }

    uint64_t sent = 0, dropped = 0;

private:
    test::Random random_;
    std::vector<std::vector<Tag>> lanes_;
    Merge merge_;
    std::vector<Tag> tags_;
    uint64_t time_ = 0;
};

TEST_CASE("datagrams over several lanes are counted exactly, in whatever order they return") {
    const size_t lanes = GENERATE(1U, 3U, 4U);
    LossyLanes path(static_cast<int>(lanes), lanes);
    Exchange exchange(path, {64, 100'000}, 0, carry_on);
    Tally tally;
    for (int flood = 0; flood < 20; flood++)
        exchange.flood(400'000, tally);
    CHECK(path.sent > 65536);
    CHECK(tally.lost == path.dropped);
    CHECK(tally.answered == path.sent - path.dropped);
}

// A message takes 1 us of a NIC, and only `useful` NICs can work at once.
Result measure_nics(uint32_t nics, uint32_t useful) {
    FakeStage stage;
    stage.delays_ns = {{"kernel", 1000}};
    stage.when_warm = [&](FakePath &path) {
        path.service_ns = 1000 / std::min(stage.opened.back().nics, useful);
    };
    Plan plan;
    plan.measure = Measure::bandwidth;
    plan.engines = {"kernel"};
    plan.sizes = {4096};
    plan.nics = nics;
    plan.rounds = 1;
    plan.window = 8;
    plan.duration_ns = 4 * millisecond;
    Result result = run_rounds(plan, stage, {}, carry_on);
    result.scene.wire = "rc";
    result.scene.ceilings_mbps = {100'000, 200'000, 300'000, std::nullopt};
    return result;
}

TEST_CASE("the report has a row for each number of NICs, and says where it stops growing") {
    const Result result = measure_nics(4, 2);
    const std::string text = to_text(result);
    CHECK_THAT(text, contains("A stream on rc from") && contains("BYTES  NICS  ENGINE") &&
                         contains("200 Gb/s  2.00x") && contains("300 Gb/s  2.00x"));
    CHECK_THAT(text, contains("It stops growing at 2 NICs: 3 give 1.00x as much (kernel, 4096 B), "
                              "and the links allow 1.50x."));
    CHECK(text.ends_with("  lowlatctl doctor\n"));
    CHECK_THAT(to_csv(result),
               contains(",bytes_per_second,nics,ceiling_bytes_per_second,speedup,stopped_growing"));

    const Json points = Json::parse(to_json_text(result))["points"];
    REQUIRE(points.size() == 4);
    for (size_t at = 0; at < points.size(); at++) {
        const Json &contender = points[at]["contenders"][0];
        CHECK(points[at]["nics"].get<size_t>() == at + 1);
        CHECK(std::lround(contender["speedup"].get<double>() * 10) == (at == 0 ? 10 : 20));
        CHECK(contender["stopped_growing"].get<bool>() == (at >= 2));
    }
    CHECK(points[1]["ceiling_bytes_per_second"].get<double>() == 25e9);
    CHECK(points[3]["ceiling_bytes_per_second"].is_null());

    CHECK_THAT(to_text(measure_nics(4, 4)), !contains("doctor"));
}

TEST_CASE("each further poller gets a CPU of its own while there is one, and not the sender's") {
    CHECK(place_poller({9, 8, 7}, {9}, 8) == 7);
    CHECK(place_poller({9, 8, 7}, {9, 7, 9}, 8) == 7);
    CHECK(place_poller({8}, {8}, 8) == 8);
}

TEST_CASE("a lane's end crosses the protocol whole") {
    const LaneEnd end{
        "mlx5_1", Address::parse("192.0.2.1").value_or(Address{}), 4096, false, {9, 0, 8}, 100'000};
    const std::string line = to_fields(end).line();
    CHECK_THAT(line, contains("ceiling_mbps=100000\tcpus=9,0,8"));
    CHECK(to_fields(read_lane_end(Fields::parse(line).value_or(Fields()))).line() == line);
    CHECK_THROWS_AS(read_lane_end(to_fields(end).set("cpus", "")), Failure);
}

TEST_CASE("a device can be named with its port") {
    const test::TemporaryDirectory root;
    for (const char *port : {"mlx5_0/ports/1", "dual/ports/1", "dual/ports/2", "odd:2/ports/1"})
        create_directories(root.path() / "sys/class/infiniband" / port);
    const auto device = [&](const char *name) {
        return device_without_port(name, sys::Files(root.path()));
    };
    for (const char *name : {"mlx5_0", "mlx5_0:1", "mlx5_0/1"})
        CHECK(device(name) == "mlx5_0");
    CHECK(device("absent:1") == "absent");
    CHECK(device("odd:2") == "odd:2");
    CHECK(device("odd:2/1") == "odd:2");
    CHECK_THROWS_WITH(device("mlx5_0:2"),
                      "RDMA device 'mlx5_0' has no port 2; `rdma link` shows: mlx5_0/1");
    CHECK_THROWS_WITH(device("dual/2"), contains("lowlat cannot use port 2 of 'dual'"));
    for (const char *name : {"mlx5_0:", ":1", "mlx5_0/one", "mlx5_0:-1"})
        CHECK_THROWS_WITH(device(name), contains("is not a device or a port"));
}

} // namespace
} // namespace lowlat::bench
