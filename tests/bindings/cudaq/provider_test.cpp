// SPDX-License-Identifier: MIT
#include "tests/bindings/cudaq/rig.hpp"

#include <filesystem>

namespace lowlat::cudaq::test {

using lowlat::test::contains;

namespace {

Mode either_mode() { return GENERATE(Mode::unified, Mode::ring); }

// In ring mode, nothing tells the dispatcher what became of a reply.
Status as_seen_in(Mode mode, Status status) { return mode == Mode::unified ? status : Status::ok; }

size_t threads() {
    const std::filesystem::directory_iterator tasks("/proc/self/task");
    return static_cast<size_t>(std::distance(begin(tasks), end(tasks)));
}

} // namespace

TEST_CASE("Replies have their own length, over laps with lost frames and unanswered requests") {
    const Mode mode = either_mode();
    const size_t before = threads();
    Rig rig(mode);
    CHECK(threads() == before + (mode == Mode::ring ? 1 : 0));
    for (uint32_t id = 0; id < 4 * slots; id++) {
        if (id % 10 == 3)
            rig.fpga.lose(2);
        if (id % 7 == 1)
            rig.deliver(id); // an unknown function
        else
            rig.round_trip(id);
    }
    CHECK(rig.channel.counts("rx_lost", 26));
    CHECK(rig.channel.counts("rx_dropped", 0));
    CHECK(rig.channel.counts("rx_overrun", 0));
}

TEST_CASE("Replies may finish late, out of order, or with an error") {
    const Mode mode = either_mode();
    Rig rig(mode);
    std::vector<Dispatcher::Job> jobs;
    for (uint32_t id = 0; id < 5; id++) {
        jobs.push_back(rig.deliver(id));
        rig.dispatcher.set_tx_flag(jobs.back(), in_flight);
    }
    for (uint32_t id = 5; id < 15; id++)
        rig.round_trip(id);
    rig.dispatcher.set_tx_flag(jobs[2], mode == Mode::ring ? 0xdead'0000'0000'0001 : 0);
    for (const uint32_t id : {3U, 0U, 4U, 1U}) {
        REQUIRE(rig.dispatcher.answer(jobs[id]) == Status::ok);
        REQUIRE(rig.fpga.reply() == echo(id));
    }
    if (mode == Mode::ring) {
        CHECK(rig.complaints.has("failed to run a request"));
        return;
    }
    CHECK(rig.dispatcher.answer(jobs[3]) == Status::invalid);
    CHECK(rig.dispatcher.plane.tx_publish(rig.dispatcher.plane.context, slots) == Status::invalid);
    rig.round_trip(15);
}

TEST_CASE("A reply to a request that was overwritten is not sent") {
    const Mode mode = either_mode();
    Rig rig(mode);
    const Dispatcher::Job old = rig.deliver(1);
    rig.fpga.lose(slots - 3);
    rig.round_trip(2);
    CHECK(rig.dispatcher.answer(old) == as_seen_in(mode, Status::internal));
    rig.round_trip(3);
    CHECK(rig.complaints.has("had overwritten"));
}

TEST_CASE("A reply that is a lap late is not taken for that of the slot's next request") {
    const Mode mode = either_mode();
    Rig rig(mode);
    const Dispatcher::Job old = rig.deliver(0);
    for (uint32_t id = 1; id < slots; id++)
        rig.round_trip(id);
    const Dispatcher::Job next = rig.deliver(slots);
    REQUIRE(next.slot == old.slot);
    CHECK(rig.dispatcher.answer(old) == as_seen_in(mode, Status::invalid));
    await([&] { return rig.complaints.has("no request, or a newer one"); });
    CHECK(rig.dispatcher.answer(next) == Status::ok);
    CHECK(rig.fpga.reply() == echo(slots));
}

TEST_CASE("A graph that never ends stops nothing else") {
    const Mode mode = either_mode();
    Rig rig(mode);
    rig.dispatcher.set_tx_flag(rig.deliver(0), in_flight);
    for (uint32_t id = 1; id < slots; id++)
        rig.round_trip(id);
    if (mode == Mode::unified) {
        rig.fpga.send(request(99));
        rig.dispatcher.poll_until([&] { return rig.complaints.has("a graph still uses"); });
    }
    rig.round_trip(slots);
}

TEST_CASE("A dispatcher that falls laps behind is given no request twice, and recovers") {
    Rig rig(Mode::unified);
    for (uint32_t id = 0; id < slots + 4; id++)
        rig.fpga.send(request(id));
    await([&] { return rig.channel.counts("rx_dropped", 4); });
    for (uint32_t id = 8; id < slots; id++)
        REQUIRE(rig.dispatcher.take().request == request(id));
    rig.round_trip(100);
}

TEST_CASE("In ring mode, a dispatcher that falls a lap behind answers each intact request once") {
    Rig rig(Mode::ring);
    for (uint32_t id = 0; id < slots; id++) {
        rig.fpga.send(request(id));
        await([&] { return std::atomic_ref(rig.dispatcher.plane.ring.host.rx_flags[id]) != 0; });
    }
    for (uint32_t id = slots; id < slots + 8; id++)
        rig.fpga.send(request(id));
    await([&] { return rig.channel.counts("rx_messages", slots + 8); });
    for (uint32_t id = 0; id < slots + 8; id++)
        await([&] { return rig.dispatcher.poll(true).has_value(); });
    for (uint32_t id = 12; id < slots + 8; id++)
        REQUIRE(rig.fpga.reply() == echo(id));
}

TEST_CASE("Malformed requests and replies are named, and stop nothing") {
    const Mode mode = either_mode();
    Rig rig(mode);
    rig.fpga.send(echo(1));
    rig.fpga.send(message(RequestHeader{request_magic, 7, UINT32_MAX, 2, time_of(2)}, 8));
    Bytes stub = request(3);
    stub.resize(header_size - 1);
    rig.fpga.send(stub);
    const Dispatcher::Job job = rig.deliver(4);
    CHECK(rig.fpga.reply() == failure(2, -EBADMSG));
    CHECK(rig.complaints.has("does not start with an RPC request's header"));
    CHECK(rig.complaints.has("longer than its frame"));

    CHECK(rig.dispatcher.answer(job, UINT32_MAX - 4) == as_seen_in(mode, Status::invalid));
    CHECK(rig.fpga.reply() == failure(4, -EMSGSIZE));
    rig.round_trip(5);
}

// The settings are those of docs/cudaq.md.
TEST_CASE("At its deadline a request is let go, and the fallback is an RPC error with its id") {
    const Mode mode = either_mode();
    Rig rig(mode, "--deadline 20ms --fallback 5351554392ffffff00000000000000000000000000000000 "
                  "--fallback-copy 12:12:12 --fallback-when 0:0xffffffff:0x43555152");
    const Dispatcher::Job job = rig.deliver(9);
    CHECK(rig.fpga.reply() == failure(9, -ETIMEDOUT));
    rig.dispatcher.poll_until([&] { return rig.channel.counts("backlog", 0); });
    CHECK(rig.dispatcher.answer(job) == as_seen_in(mode, Status::internal));
    await([&] { return rig.channel.counts("tx_late_dropped", 1); });
    CHECK(rig.channel.counts("tx_messages", 1));
}

TEST_CASE("Replies can have a fixed length") {
    Rig rig(either_mode(), "", "--reply-size=68");
    rig.dispatcher.answer(rig.deliver(0));
    CHECK(rig.fpga.reply().size() == 68);
    rig.round_trip(1);
    rig.dispatcher.answer(rig.deliver(2));
    Bytes reply = rig.fpga.reply();
    reply.resize(header_size);
    CHECK(reply == failure(2, -EMSGSIZE));
}

TEST_CASE("A channel that is removed is reported, and nothing hangs") {
    Rig rig(either_mode());
    rig.round_trip(0);
    shell("lowlatctl channel remove rpc");
    rig.dispatcher.poll_until([&] { return rig.complaints.has("channel 'rpc' was removed"); });
    CHECK(provider().disconnect(rig.bridge.handle) == Status::ok);
}

TEST_CASE("Each create takes the next channel, and tells of it") {
    const Complaints complaints;
    const TestChannel a("a", on_virtual_nic);
    const TestChannel b("b", on_virtual_nic);
    const std::vector<std::string> arguments = {"server", "--port=0",      "--channel",
                                                "b,a",    "--slot-size=7", "--gpu-id=x"};
    CHECK(provider().version == 2);
    std::optional<Created> first(arguments);
    const Created second(arguments);
    CHECK_THAT(first->endpoint(), contains("transport=lowlat channel=b qp=0x1"));
    CHECK_THAT(second.endpoint(), contains(" channel=a "));
    CHECK_THAT(second.endpoint(), contains(" slot_size=256 num_slots=32 frame_size=200"));
    CHECK(Created(arguments).status == Status::invalid);
    CHECK(complaints.has("every channel (b,a) has a bridge already"));

    first.reset();
    CHECK_THAT(Created({}).endpoint(), contains(" channel=b "));

    uint32_t count = 0;
    uint32_t stride = 0;
    Ring ring{};
    std::array<char, 8> little{};
    CHECK(provider().get_ring_geometry(second.handle, &count, &stride) == Status::ok);
    CHECK(std::pair(count, stride) == std::pair(slots, 256U));
    CHECK(provider().get_endpoint_info(second.handle, little.data(), little.size()) ==
          Status::invalid);
    CHECK(provider().get_transport_context(second.handle, Context::unified_on_gpu, &ring) ==
          Status::unsupported);
    CHECK(provider().launch(nullptr) == Status::invalid);
}

TEST_CASE("What cannot work gives a status and its reason") {
    const auto refuses = [](const std::vector<std::string> &arguments, const std::string &words,
                            Status status = Status::invalid) {
        const Complaints complaints;
        INFO(words);
        CHECK(Created(arguments).status == status);
        CHECK(complaints.has(words));
    };
    refuses({}, "there is no channel to serve");
    const TestChannel good("good", on_virtual_nic);
    const TestChannel small("small", "--wire hsb --device virtual --slot-size 16");
    const TestChannel loop("loop", "--wire loop --engine user");
    const TestChannel shared("shared", "--wire hsb --device virtual --workers 2");
    refuses({"--channel=shared"}, "has several workers");
    refuses({"--channel=absent"}, "no channel 'absent'");
    refuses({"--channel="}, "--channel needs names");
    refuses({"--channel=small"}, "too small for an RPC");
    refuses({"--channel=loop"}, "is not on the hsb wire");
    refuses({"--channel=good", "--reply-size=201"}, "--reply-size must be from 24");
    refuses({"--channel=good", "--reply-size=1k"}, "--reply-size needs a number, not '1k'");
    refuses({"--channel=good", "--gpu=9999"}, "--gpu: ", Status::cuda);
}

} // namespace lowlat::cudaq::test
