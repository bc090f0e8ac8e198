// SPDX-License-Identifier: MIT
// libclient's public interface, against a stand-in for lowlatd's attach socket.
#include "tests/catch.hpp"
#include "tests/fake/message_rig.hpp"
#include "tests/fake/poller_thread.hpp"
#include "tests/fake/temporary_directory.hpp"

#include <lowlat/abi/attach.h>
#include <lowlat/client.hpp>

#include <cstring>
#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <thread>

namespace lowlat::test {
namespace {

using namespace std::chrono_literals;

Fd listen_in(const TemporaryDirectory &directory) {
    setenv("LOWLAT_RUN_DIR", directory.path().c_str(), 1); // NOLINT(concurrency-mt-unsafe)
    sockaddr_un address{AF_UNIX, {}};
    (directory.path() / LOWLAT_ATTACH_SOCKET)
        .native()
        .copy(address.sun_path, sizeof(address.sun_path) - 1);
    Fd listener(socket(AF_UNIX, SOCK_SEQPACKET, 0));
    REQUIRE(bind(listener.get(), reinterpret_cast<sockaddr *>(&address), sizeof(address)) == 0);
    REQUIRE(listen(listener.get(), 1) == 0);
    return listener;
}

void answer_once(int listener, std::array<int, LOWLAT_FD_COUNT> fds) {
    const Fd connection(accept(listener, nullptr, nullptr));
    lowlat_attach_request request{};
    recv(connection.get(), &request, sizeof(request), 0);

    lowlat_attach_reply reply{LOWLAT_ATTACH_MAGIC, LOWLAT_ABI_VERSION, 0, {}, "no such channel"};
    reply.error = std::string(request.name) == "test" ? 0 : ENOENT;
    iovec vector{&reply, sizeof(reply)};
    alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(fds))> control{};
    msghdr message{nullptr, 0, &vector, 1, control.data(), control.size(), 0};
    *CMSG_FIRSTHDR(&message) = {CMSG_LEN(sizeof(fds)), SOL_SOCKET, SCM_RIGHTS};
    std::memcpy(CMSG_DATA(CMSG_FIRSTHDR(&message)), fds.data(), sizeof(fds));
    sendmsg(connection.get(), &message, 0);
}

Channel open_on(Rig &rig, int kick, unsigned flags = 0, const char *name = "test") {
    const TemporaryDirectory directory;
    const Fd listener = listen_in(directory);
    const std::jthread daemon(answer_once, listener.get(),
                              std::array{rig.memfd.get(), rig.notify.get(), kick, kick});
    return Channel::open(name, flags);
}

// A client and an engine that a test steps by hand.
struct Stepped {
    explicit Stepped(const lowlat_settings &settings)
        : rig(settings), channel((rig.attach(), open_on(rig, kick.get()))) {}

    Fd kick{eventfd(0, 0)};
    Rig rig;
    Channel channel;
};

void send_text(Buffer buffer, std::string_view text) {
    std::memcpy(buffer.bytes().data(), text.data(), text.size());
    buffer.send(text.size());
}

std::string text_of(const Message &message) {
    return {reinterpret_cast<const char *>(message.bytes().data()), message.bytes().size()};
}

template <typename Action> std::string failure_of(std::errc expected, Action action) {
    try {
        action();
    } catch (const Error &error) {
        CHECK(error.code() == expected);
        return error.what();
    }
    FAIL("it did not fail");
    return "";
}

TEST_CASE("opening says what is wrong") {
    SECTION("no daemon") {
        const TemporaryDirectory directory;
        listen_in(directory); // and closed again, as after a crash
        CHECK(failure_of(std::errc::connection_refused, [] {
                  Channel::open("test");
              }).ends_with("sudo systemctl start lowlatd"));
    }
    SECTION("a bad name or flag") {
        failure_of(std::errc::invalid_argument, [] { Channel::open(std::string(64, 'x')); });
        failure_of(std::errc::invalid_argument, [] { Channel::open("test", 1U << 9U); });
    }
    Rig rig(loop(4, 32));
    rig.attach();
    SECTION("the daemon's refusal") {
        CHECK(failure_of(std::errc::no_such_file_or_directory,
                         [&] { open_on(rig, rig.notify.get(), 0, "other"); }) == "no such channel");
    }
    SECTION("a feature from a later release, only if it is required") {
        rig.worker().control->header.optional_features |= 1U << 31U;
        CHECK(open_on(rig, rig.notify.get()).info().slots == 4);
        rig.worker().control->header.required_features |= 1U << 31U;
        failure_of(std::errc::protocol_not_supported, [&] { open_on(rig, rig.notify.get()); });
    }
}

TEST_CASE("messages come back through a sleeping poller, spinning or sleeping") {
    Rig rig(loop(4, 64));
    rig.attach();
    const PollerThread poller(rig);
    auto channel = open_on(rig, poller.kick_fd(), GENERATE(0U, LOWLAT_SLEEP));

    const auto start = std::chrono::steady_clock::now();
    CHECK(!channel.receive(5ms));
    CHECK(std::chrono::steady_clock::now() - start >= 5ms);
    CHECK(!channel.receive(-1ns));
    for (uint64_t i = 0; i < 300; i++) {
        send_text(channel.claim(), pattern(i, i % 65));
        REQUIRE(text_of(channel.receive(20s)) == pattern(i, i % 65));
    }
    CHECK(channel.flush(20s));
}

TEST_CASE("the descriptor becomes readable for a message") {
    Stepped test(hsb(4, 32));
    pollfd notify{test.channel.fd(), POLLIN, 0};
    REQUIRE(!test.channel.ready_or_arm());
    test.rig.drain();
    CHECK(poll(&notify, 1, 0) == 0);

    test.rig.frames();
    test.rig.drain();
    CHECK(poll(&notify, 1, 0) == 1);
    CHECK(test.channel.ready_or_arm());
    CHECK(test.channel.receive(0s));
    CHECK(test.channel.ready_or_arm(LOWLAT_WAIT_TX));
}

TEST_CASE("a batch is received, answered in another order, and released") {
    Stepped test(hsb(16, 32));
    test.rig.frames(5);
    test.rig.drain();
    std::array<Message, 3> requests;
    REQUIRE(test.channel.receive(requests) == 3);

    std::array<Buffer, 3> replies;
    for (size_t i = 0; i < 3; i++) {
        Buffer &reply = replies.at(2 - i) = test.channel.reply_to(requests.at(i));
        std::ranges::copy(requests.at(i).bytes(), reply.bytes().begin());
        reply.set_length(32);
    }
    test.channel.send(replies);
    test.rig.drain();
    CHECK(test.rig.transmit() == std::vector{pattern(2, 32), pattern(1, 32), pattern(0, 32)});
    CHECK(!replies[0]);

    CHECK(test.channel.receive(requests) == 2);
    CHECK(!requests[2]);
    CHECK(test.rig.count(LOWLAT_C_BACKLOG) == 2);
}

TEST_CASE("a message is released once, by its last owner") {
    Stepped test(hsb(16, 32));
    test.rig.frames(2);
    test.rig.drain();
    Message kept;
    {
        Message first = test.channel.receive();
        kept = std::move(first);
    }
    CHECK(test.rig.count(LOWLAT_C_BACKLOG) == 2);
    kept = test.channel.receive();
    CHECK(test.rig.count(LOWLAT_C_BACKLOG) == 1);
    CHECK(test.channel.forward(kept));
    CHECK(!kept);
    CHECK(test.rig.count(LOWLAT_C_BACKLOG) == 0);
}

TEST_CASE("misuse is refused, and leaves the channel whole") {
    Stepped test(loop(2, 32));
    Buffer first = test.channel.claim();
    {
        const Buffer second = test.channel.claim();
        failure_of(std::errc::no_buffer_space, [&] { test.channel.claim(); });
    }
    CHECK(failure_of(std::errc::message_size, [&] { first.send(33); }) ==
          "33 bytes do not fit the 32-byte slots of channel 'test'");
    first.send(32);
    failure_of(std::errc::invalid_argument, [&] { first.send(32); });
    CHECK(test.channel.claim(0s));
    CHECK(!test.channel.flush(1ms));
    test.rig.drain();

    lowlat_message message{};
    REQUIRE(lowlat_receive(test.channel.get(), &message, 1, 0) == 1);
    CHECK(lowlat_release(test.channel.get(), &message, 1) == 0);
    CHECK(lowlat_release(test.channel.get(), &message, 1) == -EINVAL);
    CHECK(lowlat_forward(test.channel.get(), &message, 0) == -EINVAL);
}

TEST_CASE("a child of fork() does not keep the channel's descriptors") {
    const Stepped test(hsb(4, 32));
    const int fd = test.channel.fd();
    const pid_t child = fork();
    if (child == 0)
        _exit(fcntl(fd, F_GETFD) < 0 ? 0 : 1);
    int status = -1;
    waitpid(child, &status, 0);
    CHECK(status == 0);
    CHECK(fcntl(fd, F_GETFD) == FD_CLOEXEC);
}

TEST_CASE("nor does one that is forked while a channel opens or closes") {
    MessageRig rig(hsb(4, 32));
    const auto open_descriptors = [] {
        int count = 0;
        for (int fd = 0; fd < 128; fd++)
            count += fcntl(fd, F_GETFD) < 0 ? 0 : 1;
        return count;
    };
    const int without_channel = open_descriptors();
    std::jthread churn([&](const std::stop_token &stop) {
        for (; !stop.stop_requested(); rig.detach())
            rig.open();
    });
    int kept = 0;
    for (int round = 0; round < 60; round++) {
        const pid_t child = fork();
        if (child == 0)
            _exit(open_descriptors() == without_channel ? 0 : 1);
        int status = -1;
        waitpid(child, &status, 0);
        kept += status == 0 ? 0 : 1;
    }
    CHECK(kept == 0);
}

TEST_CASE("a channel's descriptors never take the place of a closed standard stream") {
    MessageRig rig(hsb(4, 32));
    const Fd errors = Fd::duplicate(STDERR_FILENO);
    close(STDERR_FILENO);
    const Channel channel = rig.open();
    const bool stayed_closed = fcntl(STDERR_FILENO, F_GETFD) < 0;
    dup2(errors.get(), STDERR_FILENO);
    CHECK(stayed_closed);
}

TEST_CASE("flush reports a failed send, once") {
    Stepped test(hsb(4, 32));
    test.rig.reset_nic(false);
    send_text(test.channel.claim(), "to nobody");
    test.rig.drain();
    failure_of(std::errc::io_error, [&] { test.channel.flush(); });
    CHECK(test.channel.flush());
}

TEST_CASE("a removed channel gives up its last messages, then says so") {
    Stepped test(hsb(4, 32));
    test.rig.frames();
    test.rig.drain();
    lowlat_engine_set_state(&test.rig.engine, LOWLAT_STATE_REMOVED, 7);
    CHECK(test.channel.info().generation == 7);
    CHECK(test.channel.receive());
    failure_of(std::errc::no_such_device, [&] { test.channel.receive(); });
    failure_of(std::errc::no_such_device, [&] { test.channel.ready_or_arm(); });
}

} // namespace
} // namespace lowlat::test
