// SPDX-License-Identifier: MIT
// The sleep and wake handshakes, one step at a time.
#include "tests/catch.hpp"
#include "tests/fake/rig.hpp"

namespace lowlat::test {
namespace {

TEST_CASE("a channel idles after its quiet time, unless it must stay hot") {
    auto settings = loop(4, 32);
    const bool never = GENERATE(false, true);
    const bool keep_hot = GENERATE(false, true);
    settings.idle_ns = never ? LOWLAT_IDLE_NEVER : 1000;
    Rig rig(settings);
    rig.attach(keep_hot ? LOWLAT_ATTACH_KEEP_HOT : 0);
    rig.pass(5000);
    rig.send("work");
    rig.drain();

    CHECK(!lowlat_engine_is_idle(&rig.engine, rig.os.now + 999));
    CHECK(lowlat_engine_is_idle(&rig.engine, rig.os.now + 1000) == !(never || keep_hot));
    CHECK((rig.ring.kicks == 0) == (never || keep_hot));
}

TEST_CASE("a send either stops the poller parking or kicks it") {
    Rig rig(GENERATE(hsb(4, 32), loop(4, 32)));
    rig.attach();
    rig.send("before");
    CHECK(!lowlat_ring_must_kick(&rig.ring, LOWLAT_KICK_ON_SEND));
    CHECK(!lowlat_engine_park(&rig.engine));
    lowlat_engine_resume(&rig.engine, rig.os.now);
    rig.drain();

    REQUIRE(lowlat_engine_park(&rig.engine));
    rig.send("after");
    CHECK(lowlat_ring_must_kick(&rig.ring, LOWLAT_KICK_ON_SEND));
    CHECK(!lowlat_ring_must_kick(&rig.ring, LOWLAT_KICK_ON_RELEASE));
    lowlat_engine_resume(&rig.engine, rig.os.now);
    CHECK(!lowlat_ring_must_kick(&rig.ring, LOWLAT_KICK_ON_SEND));
}

TEST_CASE("a frame that came before the port was armed stops the poller parking") {
    Rig rig(hsb(4, 32));
    rig.frames();
    CHECK(!lowlat_engine_park(&rig.engine));
}

TEST_CASE("a send that waits for room sleeps until a release") {
    Rig rig(loop(2, 32));
    rig.attach();
    rig.send("oldest");
    rig.send("forwarded");
    rig.drain();
    const auto held = rig.receive_all();
    REQUIRE(lowlat_ring_forward(&rig.ring, &held.at(1)));
    rig.drain();
    REQUIRE(rig.receive_all().empty());

    REQUIRE(lowlat_engine_park(&rig.engine));
    rig.release(held[0]);
    CHECK(lowlat_ring_must_kick(&rig.ring, LOWLAT_KICK_ON_RELEASE));
    CHECK(!lowlat_engine_park(&rig.engine));
    rig.drain();
    CHECK(bytes_of(rig.receive()) == "forwarded");
}

TEST_CASE("a client is notified once for each time it arms, and never otherwise") {
    Rig rig(hsb(8, 32));
    rig.attach();
    rig.frames();
    rig.drain();
    CHECK(rig.os.notifications == 0);
    rig.receive();

    REQUIRE(lowlat_ring_arm(&rig.ring, LOWLAT_WAIT_RX));
    rig.send("not what it waits for");
    rig.drain();
    CHECK(rig.os.notifications == 0);
    for (int i = 0; i < 2; i++) {
        rig.frames();
        rig.drain();
    }
    CHECK(rig.os.notifications == 1);
    CHECK(!lowlat_ring_arm(&rig.ring, LOWLAT_WAIT_RX));
}

TEST_CASE("a client that waits for room is notified when a send is done") {
    Rig rig(hsb(1, 1024));
    rig.attach();
    rig.send(pattern(0, 1024));
    rig.drain();
    REQUIRE(!rig.send("no slot"));
    REQUIRE(lowlat_ring_arm(&rig.ring, LOWLAT_WAIT_TX));
    rig.drain();
    CHECK(rig.os.notifications == 0);
    rig.transmit();
    rig.drain();
    CHECK(rig.os.notifications == 1);
    CHECK(rig.send("a slot"));
}

} // namespace
} // namespace lowlat::test
