// SPDX-License-Identifier: MIT
// ready_or_arm() and fd(), beside forwards, whose messages are released only by a later call.
#include "tests/catch.hpp"
#include "tests/fake/message_rig.hpp"
#include "tests/fake/poller_thread.hpp"
#include "tests/fake/random.hpp"

#include <poll.h>

namespace lowlat::test {
namespace {

using namespace std::chrono_literals;

bool is_readable(const Channel &channel) {
    pollfd notify{channel.fd(), POLLIN, 0};
    return poll(&notify, 1, 0) == 1;
}

TEST_CASE("a change of state wakes the loop, and arming again clears that") {
    MessageRig rig(settings_for(LOWLAT_WIRE_RC, 1, 300));
    auto channel = rig.open();
    REQUIRE(!channel.ready_or_arm());
    REQUIRE(!is_readable(channel));

    lowlat_engine_set_state(&rig.engine, LOWLAT_STATE_FAILED, 1);
    CHECK(is_readable(channel));
    CHECK(!channel.ready_or_arm());
    CHECK(!is_readable(channel));
    CHECK(channel.info().state == LOWLAT_STATE_FAILED);
}

TEST_CASE("a forward that is made after arming wakes the loop when its slot can be released") {
    MessageRig rig(settings_for(LOWLAT_WIRE_RC, 1, 300));
    auto channel = rig.open();
    REQUIRE(rig.land(pattern(1, 300)));
    rig.drain();
    auto message = channel.receive(0s);
    REQUIRE(!channel.ready_or_arm());

    channel.forward(message);
    rig.drain();
    CHECK(!is_readable(channel));
    rig.transmit();
    rig.drain();
    REQUIRE(is_readable(channel));

    REQUIRE(lowlat_engine_park(&rig.engine));
    CHECK(!channel.ready_or_arm());
    CHECK(rig.was_kicked());
    rig.drain();
    CHECK(rig.land("room again"));
}

TEST_CASE("a send that is confirmed while the loop arms does not pass for a message") {
    auto settings = settings_for(LOWLAT_WIRE_RC, 1, 300);
    settings.idle_ns = LOWLAT_IDLE_NEVER;
    MessageRig rig(settings);
    auto channel = rig.open();
    // The confirmations come after every length of delay, so some fall inside the call.
    const PollerThread poller(rig, [&rig, text = pattern(1, 300), random = Random(1)]() mutable {
        if (random.below(16) == 0)
            rig.transmit();
        rig.land(text);
    });
    for (int round = 0; round < 200; round++) {
        // It does not sleep, so that most of its time is spent in the call.
        while (!channel.ready_or_arm()) {
        }
        auto message = channel.receive(0s);
        REQUIRE(message);
        channel.forward(message);
    }
}

} // namespace
} // namespace lowlat::test
