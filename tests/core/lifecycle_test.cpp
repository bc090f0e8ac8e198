// SPDX-License-Identifier: MIT
// A channel's life, as both engines run it, on a device that does what a test says.
#include "tests/catch.hpp"
#include "tests/fake/recorder.hpp"
#include "tests/fake/rig.hpp"

extern "C" {
#include "core/channel.h"
}

#include <map>
#include <set>

namespace lowlat::test {
namespace {

using States = std::vector<lowlat_qp_state>;

class Life : public Rig {
public:
    explicit Life(lowlat_wire wire, uint32_t flags = 0, uint32_t workers = 0)
        : Rig(settings_of(wire, flags, workers), std::nullopt) {
        lowlat_engine_nic_reset(&engine, nullptr);
        path.peer_qpn = 2;
        lowlat_lifecycle_init(&life, &engine, &ops, this);
        lowlat_lifecycle_return_engine(&life);
    }

    void bind() {
        REQUIRE(lowlat_lifecycle_check_bind(&life) == 0);
        lowlat_lifecycle_take_engine(&life);
        lowlat_lifecycle_bound(&life);
        lowlat_lifecycle_return_engine(&life);
    }

    int connect() { return lowlat_lifecycle_connect(&life, &path); }

    void bring_up() {
        bind();
        REQUIRE(connect() == 0);
        entered.clear();
    }

    void attach_client() {
        lowlat_lifecycle_take_engine(&life);
        attach();
        lowlat_lifecycle_return_engine(&life);
    }

    lowlat_lifecycle life{};
    bool link = true;
    bool broken = false;
    bool polling = false;
    int vacancies = 0;
    int stops = 0;
    int wakes = 0;
    std::optional<lowlat_qp_state> refused;
    States entered;
    std::map<lowlat_qp_state, lowlat_qp_transition> transitions;
    std::set<void *> routes;

private:
    static lowlat_settings settings_of(lowlat_wire wire, uint32_t flags, uint32_t workers) {
        lowlat_settings settings = settings_for(wire, 4, 1024);
        settings.flags = flags;
        settings.workers = workers;
        return settings;
    }

    static Life &of(void *owner) { return *static_cast<Life *>(owner); }

    int modify(const lowlat_qp_transition &transition) {
        CHECK(!polling);
        entered.push_back(transition.state);
        transitions[transition.state] = transition;
        if (transition.state == LOWLAT_QPS_RESET) {
            broken = false;
            empty_queues();
        }
        return transition.state == refused ? -EIO : 0;
    }

    static const lowlat_lifecycle_ops ops;
};

const lowlat_lifecycle_ops Life::ops = {
    .start_poller = [](void *owner) { of(owner).polling = true; },
    .stop_poller =
        [](void *owner) {
            of(owner).polling = false;
            of(owner).stops++;
        },
    .wake_poller = [](void *owner) { of(owner).wakes++; },
    .announce_state = [](void *) {},
    .announce_vacancy = [](void *owner) { of(owner).vacancies++; },
    .has_link = [](void *owner) { return of(owner).link; },
    .is_broken = [](void *owner) { return of(owner).broken; },
    .modify_qp = [](void *owner, const lowlat_qp_transition *to) { return of(owner).modify(*to); },
    .create_ah =
        [](void *owner, const lowlat_path *, void **route) {
            of(owner).routes.insert(*route = new int);
            return 0;
        },
    .destroy_ah =
        [](void *owner, void *route) {
            of(owner).routes.erase(route);
            delete static_cast<int *>(route);
        },
    .close_queue = [](void *owner) { of(owner).empty_queues(); },
};

TEST_CASE("a channel's state follows its device, its link and its peer") {
    Life channel(LOWLAT_WIRE_HSB);
    const auto state = [&] {
        lowlat_lifecycle_update_state(&channel.life);
        CHECK(channel.polling);
        return channel.worker().control->status.state;
    };
    CHECK(state() == LOWLAT_STATE_DOWN);
    channel.bind();
    CHECK(state() == LOWLAT_STATE_READY);
    channel.connect();
    CHECK(state() == LOWLAT_STATE_UP);
    channel.link = false;
    CHECK(state() == LOWLAT_STATE_DOWN);
    channel.link = true;
    lowlat_lifecycle_connect(&channel.life, nullptr);
    CHECK(state() == LOWLAT_STATE_READY);
    lowlat_lifecycle_unbind(&channel.life);
    CHECK(state() == LOWLAT_STATE_DOWN);
    CHECK(channel.engine.generation == 1);
    channel.bind();
    CHECK(channel.engine.generation == 2);
    lowlat_lifecycle_remove(&channel.life);
    CHECK(channel.engine.state == LOWLAT_STATE_REMOVED);
    CHECK(!channel.polling);
}

TEST_CASE("a frame that the tap has yet to copy is copied before the tap or the memory can go") {
    Life channel(LOWLAT_WIRE_HSB);
    Recorder recorder(channel.engine.settings, 6);
    channel.bring_up();
    channel.attach_client();
    lowlat_lifecycle_set_tap(&channel.life, &recorder.tap);
    distribute(channel, 1);
    REQUIRE(recorder.read().empty());

    SECTION("the recorder leaves") { lowlat_lifecycle_set_tap(&channel.life, nullptr); }
    SECTION("the control plane takes the engine") { lowlat_lifecycle_take_engine(&channel.life); }
    SECTION("the channel is removed") { lowlat_lifecycle_remove(&channel.life); }
    CHECK(recorder.read() == Recorder::Packets{"10" + pattern(0, 6)});
}

TEST_CASE("a vacancy is announced only while a standby waits") {
    Life channel(LOWLAT_WIRE_HSB);
    channel.bind();
    for (const bool waits : {false, true}) {
        lowlat_lifecycle_attach(&channel.life, 0, 0);
        lowlat_lifecycle_set_standby(&channel.life, waits);
        while (!lowlat_lifecycle_try_detach(&channel.life, 0)) {
        }
        CHECK(channel.vacancies == (waits ? 1 : 0));
    }
    lowlat_lifecycle_remove(&channel.life);
}

TEST_CASE("each wire's queue pair gets the attributes that its type takes") {
    // The masks of the InfiniBand specification's tables, in verbs' bits.
    const auto [wire, init, rtr, rts] =
        GENERATE(std::tuple(LOWLAT_WIRE_HSB, 0x39, 0x101181, 0x10001),
                 std::tuple(LOWLAT_WIRE_RC, 0x39, 0x129181, 0x12e01),
                 std::tuple(LOWLAT_WIRE_UD, 0x71, 0x1, 0x10001));
    Life channel(wire);
    channel.path.mtu = 1024;
    channel.bring_up();
    CHECK(channel.transitions[LOWLAT_QPS_INIT].mask == init);
    CHECK(channel.transitions[LOWLAT_QPS_RTR].mask == rtr);
    CHECK(channel.transitions[LOWLAT_QPS_RTS].mask == rts);
    CHECK(channel.transitions[LOWLAT_QPS_RTR].path_mtu == 3);
    CHECK(channel.transitions[LOWLAT_QPS_INIT].allows_remote_writes == (wire == LOWLAT_WIRE_HSB));
}

TEST_CASE(
    "a transition that the device refuses leaves the queue pair reset, and can be tried again") {
    Life channel(LOWLAT_WIRE_HSB);
    channel.bind();
    channel.refused = GENERATE(LOWLAT_QPS_INIT, LOWLAT_QPS_RTR, LOWLAT_QPS_RTS);
    CHECK(channel.connect() == -EIO);
    CHECK(channel.entered.back() == LOWLAT_QPS_RESET);
    CHECK(channel.engine.state == LOWLAT_STATE_FAILED);
    CHECK(!channel.engine.connected);
    channel.refused.reset();
    CHECK(channel.connect() == 0);
    CHECK(channel.engine.state == LOWLAT_STATE_UP);
}

TEST_CASE("a fault reconnects hsb, at most ten times a second, and ends an rc connection") {
    const bool reliable = GENERATE(false, true);
    Life channel(reliable ? LOWLAT_WIRE_RC : LOWLAT_WIRE_HSB);
    channel.bring_up();
    CHECK(lowlat_lifecycle_recover(&channel.life));
    CHECK(channel.entered.empty());

    channel.broken = true;
    CHECK(lowlat_lifecycle_recover(&channel.life));
    CHECK(channel.entered ==
          (reliable ? States{LOWLAT_QPS_ERR, LOWLAT_QPS_RESET}
                    : States{LOWLAT_QPS_RESET, LOWLAT_QPS_INIT, LOWLAT_QPS_RTR, LOWLAT_QPS_RTS}));
    CHECK(channel.engine.state == (reliable ? LOWLAT_STATE_FAILED : LOWLAT_STATE_UP));

    channel.broken = true;
    CHECK(!lowlat_lifecycle_recover(&channel.life));
    CHECK(channel.count(LOWLAT_C_QP_RESETS) == 1);
    channel.pass(LOWLAT_RESET_SPACING_NS);
    CHECK(lowlat_lifecycle_recover(&channel.life));
    CHECK(channel.count(LOWLAT_C_QP_RESETS) == 2);
}

TEST_CASE("a detach waits for the client's sends in short spells, and then recalls them") {
    Life channel(LOWLAT_WIRE_HSB);
    channel.bring_up();
    channel.attach_client();
    channel.send(pattern(1, 1024));

    const uint64_t start = channel.os.now;
    CHECK(!lowlat_lifecycle_try_detach(&channel.life, 0));
    CHECK(channel.os.now - start < LOWLAT_SETTLE_NS / 20);
    CHECK(channel.polling);

    const bool leaves = GENERATE(false, true);
    if (leaves)
        channel.transmit();
    while (!lowlat_lifecycle_try_detach(&channel.life, 0))
        REQUIRE(channel.os.now - start < 2 * LOWLAT_SETTLE_NS);
    CHECK(channel.engine.attached == 0);
    CHECK(channel.count(LOWLAT_C_QP_RESETS) == (leaves ? 0 : 1));
    CHECK(channel.count(LOWLAT_C_TX_FAILED) == (leaves ? 0 : 1));
}

TEST_CASE("a poller that runs detaches a worker itself, once its last reply has left") {
    Life channel(LOWLAT_WIRE_HSB, 0, 2);
    channel.bring_up();
    for (const uint32_t worker : {0U, 1U}) {
        CHECK(lowlat_lifecycle_check_attach(&channel.life, worker, 0) == 0);
        channel.act_as(worker);
        channel.attach_client();
    }
    CHECK(lowlat_lifecycle_check_attach(&channel.life, 1, 0) == -EBUSY);
    CHECK(lowlat_lifecycle_check_attach(&channel.life, 2, 0) == -EINVAL);
    lowlat_lifecycle_set_standby(&channel.life, true);
    channel.send(pattern(1, 1024));

    const bool poller_runs = GENERATE(true, false);
    channel.os.context = &channel;
    channel.os.during_nap = [](void *context) { static_cast<Life *>(context)->transmit(); };
    if (poller_runs)
        channel.os.during_nap = [](void *context) {
            static_cast<Life *>(context)->transmit();
            static_cast<Life *>(context)->poll();
        };
    channel.stops = 0;
    CHECK(lowlat_lifecycle_try_detach(&channel.life, 1));
    CHECK(channel.stops == (poller_runs ? 0 : 1));
    CHECK(channel.wakes == 1);
    CHECK(channel.engine.attached == 1);
    CHECK(channel.vacancies == 1);
    CHECK(channel.count(LOWLAT_C_TX_MESSAGES) == 1);
    CHECK(channel.count(LOWLAT_C_TX_FAILED) == 0);
}

TEST_CASE("no route outlives its generation or its queue") {
    Life channel(LOWLAT_WIRE_UD);
    channel.bring_up();
    for (int time = 0; time < 2; time++)
        CHECK(lowlat_lifecycle_set_route(&channel.life, &channel.path) == 0);
    CHECK(channel.routes.size() == 1);
    SECTION("a new peer") {
        channel.path.peer_qpn++;
        channel.connect();
        CHECK(channel.engine.generation == 2);
    }
    SECTION("fresh memory") {
        lowlat_lifecycle_take_engine(&channel.life);
        lowlat_lifecycle_leave_memory(&channel.life);
        lowlat_lifecycle_enter_memory(&channel.life, channel.memory.data());
        lowlat_lifecycle_return_engine(&channel.life);
        CHECK((channel.engine.generation == 2 && channel.engine.state == LOWLAT_STATE_UP));
    }
    SECTION("a device that leaves") { lowlat_lifecycle_unbind(&channel.life); }
    CHECK(channel.routes.empty());
}

TEST_CASE("each refusal has its errno") {
    Life frames(LOWLAT_WIRE_HSB);
    CHECK(frames.connect() == -ENODEV);
    CHECK(lowlat_lifecycle_set_route(&frames.life, &frames.path) == -EOPNOTSUPP);
    CHECK(lowlat_lifecycle_check_attach(&frames.life, 0, 1U << 31U) == -EINVAL);
    frames.bind();
    CHECK(lowlat_lifecycle_check_bind(&frames.life) == -EALREADY);
    frames.path.mtu = GENERATE(0U, 128U, 1500U, 8192U);
    CHECK(frames.connect() == -EINVAL);
    frames.attach_client();
    CHECK(lowlat_lifecycle_check_attach(&frames.life, 0, 0) == -EBUSY);

    const Life mirror(LOWLAT_WIRE_UD, LOWLAT_SETTING_REFLECT);
    CHECK(lowlat_lifecycle_check_attach(&mirror.life, 0, 0) == -EOPNOTSUPP);
    CHECK(lowlat_lifecycle_check_datagrams(&mirror.life) == -ENODEV);
    const Life looped(LOWLAT_WIRE_LOOP);
    CHECK(lowlat_lifecycle_check_bind(&looped.life) == -EINVAL);
}

} // namespace
} // namespace lowlat::test
