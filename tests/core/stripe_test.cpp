// SPDX-License-Identifier: MIT
// Stripes, through the C++ interface. The sender has the channels a, b and c, and the receiver
// their peers x, y and z.
#include "libclient/stripe_marker.h"
#include "tests/catch.hpp"
#include "tests/fake/links.hpp"
#include "tests/fake/random.hpp"

#include <lowlat/stripe.hpp>

#include <deque>
#include <future>

namespace lowlat::test {
namespace {

using namespace std::chrono_literals;
using Texts = std::vector<std::string>;

constexpr std::array senders = {"a", "b", "c"};
constexpr std::array receivers = {"x", "y", "z"};

std::string text_in(const Stripe::Message &message) {
    return {reinterpret_cast<const char *>(message.bytes().data()), message.bytes().size()};
}

void fill_and_send(Stripe::Buffer &buffer, const std::string &text) {
    buffer.send(text.copy(reinterpret_cast<char *>(buffer.bytes().data()), buffer.bytes().size()));
}

bool try_send(Stripe &stripe, const std::string &text) {
    Stripe::Buffer buffer = stripe.claim(0s);
    if (!buffer)
        return false;
    fill_and_send(buffer, text);
    return true;
}

Texts numbers(int first, int end) {
    Texts texts;
    for (; first < end; first++)
        texts.push_back(std::to_string(first));
    return texts;
}

bool is_readable(const Stripe &stripe) {
    pollfd events{stripe.fd(), POLLIN, 0};
    return poll(&events, 1, 0) == 1;
}

struct Hosts : Links {
    explicit Hosts(uint32_t slots = 16, uint32_t slot_size = 64) {
        for (size_t place = 0; place < senders.size(); place++)
            join(senders.at(place), receivers.at(place), slots, slot_size);
        setenv("LOWLAT_RUN_DIR", folder().c_str(), 1); // NOLINT(concurrency-mt-unsafe): no thread
    }

    template <typename Opened = Stripe> Opened open(const std::string &names, unsigned flags = 0) {
        auto opening = std::async(std::launch::async, [&] { return Opened::open(names, flags); });
        while (opening.wait_for(0s) != std::future_status::ready)
            serve(50us);
        return opening.get();
    }

    // Whatever closing writes is undone before the engines see it.
    void kill(std::optional<Stripe> &stripe, std::span<const char *const> names) {
        std::vector<std::vector<uint8_t>> before;
        for (const char *name : names)
            before.emplace_back(rig(name).memory.begin(), rig(name).memory.end());
        stripe.reset();
        for (size_t place = 0; place < names.size(); place++)
            std::ranges::copy(before[place], rig(names[place]).memory.begin());
        serve(0us);
    }

    // As one sender, which stays if the result is kept.
    Stripe send(const std::string &names, const Texts &texts) {
        Stripe stripe = open(names);
        carry_all();
        for (const std::string &text : texts)
            REQUIRE(try_send(stripe, text));
        carry_all();
        return stripe;
    }

    Texts take(Stripe &stripe, size_t most = SIZE_MAX) {
        Texts texts;
        while (texts.size() < most) {
            carry_all();
            const Stripe::Message message = stripe.receive(0s);
            if (!message)
                break;
            texts.push_back(text_in(message));
        }
        return texts;
    }

    Texts receive(const std::string &names, size_t most = SIZE_MAX) {
        Stripe stripe = open(names);
        return take(stripe, most);
    }
};

// Senders and receivers come, go and are killed, while each link runs at its own pace. A message
// holds its sender's number and its own.
class StripeHistory {
public:
    StripeHistory(int seed, bool breaks)
        : random_(seed), breaks_(breaks), members_(1 + random_.below(3)),
          hosts_(random_.one_of({2, 3, 8}), random_.one_of({24, 200})) {}

    void step() {
        const uint32_t choice = random_.below(1000);
        if (choice < 300)
            send();
        else if (choice < 600)
            hosts_.carry(senders.at(random_.below(members_)), 1 + random_.below(3));
        else if (choice < 800)
            receive();
        else if (choice < 980)
            release();
        else if (choice < 986)
            end_sender();
        else if (choice < 996)
            end_receiver();
        else if (breaks_)
            break_link();
    }

    void finish() {
        end_sender();
        for (int round = 0; round < 200; round++) {
            hosts_.carry_all();
            receive();
            release();
        }
        CHECK(delivered_ > 20);
        for (size_t stream = 0; stream < streams_.size(); stream++) {
            CAPTURE(stream);
            const Stream &each = streams_[stream];
            CHECK(each.received >= (breaks_ ? each.confirmed : each.sent));
        }
    }

private:
    struct Stream {
        uint64_t sent = 0, confirmed = 0, received = 0;
    };
    using Id = std::array<uint32_t, 2>;
    struct Held {
        Id id;
        Stripe::Message message;
    };

    [[nodiscard]] std::string list(const std::array<const char *, 3> &names) const {
        std::string text = names.front();
        for (size_t place = 1; place < members_; place++)
            text += std::string(",") + names.at(place);
        return text;
    }

    void send() try {
        if (!sender_) {
            sender_ = hosts_.open(list(senders));
            streams_.emplace_back();
        }
        Stream &stream = streams_.back();
        const Id id = {static_cast<uint32_t>(streams_.size() - 1),
                       static_cast<uint32_t>(stream.sent)};
        std::string text(sizeof(id) + random_.below(17), '.');
        std::memcpy(text.data(), id.data(), sizeof(id));
        stream.sent += try_send(*sender_, text) ? 1 : 0;
    } catch (const Error &error) {
        REQUIRE((cuts_ != 0 && error.code() == std::errc::io_error));
        end_sender();
    }

    void end_sender() {
        if (!sender_)
            return;
        streams_.back().confirmed = sender_->info().confirmed;
        if (random_.below(2) == 0)
            hosts_.kill(sender_, std::span(senders).first(members_));
        sender_.reset();
        hosts_.serve(0us);
    }

    void receive() try {
        if (!receiver_)
            receiver_ = hosts_.open(list(receivers));
        while (Stripe::Message message = receiver_->receive(0s)) {
            Id id{};
            std::memcpy(id.data(), message.bytes().data(), sizeof(id));
            check_order(id);
            held_.push_back({id, std::move(message)});
        }
    } catch (const Error &error) {
        INFO(error.what());
        REQUIRE(cuts_ != 0);
        while (!held_.empty())
            release();
        end_receiver();
        if (error.code() == std::errc::protocol_error)
            empty_by_hand(error.what());
    }

    void check_order(const Id &id) {
        if (!again_.empty()) {
            REQUIRE(id == again_.front());
            again_.pop_front();
            return;
        }
        REQUIRE(id[0] >= newest_);
        REQUIRE(id[1] == streams_.at(id[0]).received++);
        newest_ = id[0];
        delivered_++;
    }

    // A stream that lost a start marker never began. This takes one message of it.
    void empty_by_hand(const std::string &complaint) {
        auto channel = hosts_.open<Channel>(complaint.substr(complaint.find('\'') + 1, 1));
        REQUIRE(channel.receive(0s));
    }

    void release() {
        if (!held_.empty())
            held_.at(random_.below(held_.size())).message.release();
        while (!held_.empty() && !held_.front().message)
            held_.pop_front();
    }

    // Everything from the oldest message that it holds comes again.
    void end_receiver() {
        const auto names = std::span(receivers).first(members_);
        if (!receiver_)
            return;
        for (size_t at = held_.size(); at-- != 0;) {
            again_.push_front(held_[at].id);
            new (&held_[at].message) Stripe::Message(); // so that it is never released
        }
        if (!held_.empty() || random_.below(2) == 0)
            hosts_.kill(receiver_, names);
        held_.clear();
        receiver_.reset();
        hosts_.serve(0us);
    }

    void break_link() {
        const char *name = senders.at(random_.below(members_));
        cuts_++;
        hosts_.cut(name);
        if (random_.below(2) == 0)
            receive();
        hosts_.mend(name);
    }

    Random random_;
    bool breaks_;
    uint32_t members_;
    Hosts hosts_;
    std::optional<Stripe> sender_, receiver_;
    std::deque<Held> held_;
    std::deque<Id> again_;
    std::vector<Stream> streams_;
    uint32_t newest_ = 0;
    uint64_t delivered_ = 0, cuts_ = 0;
};

TEST_CASE("stripe: each stream arrives in order with no gap, and all that was confirmed arrives") {
    const int seed = GENERATE(range(0, 24));
    CAPTURE(seed);
    StripeHistory history(seed, seed % 3 != 0);
    for (int step = 0; step < 2000; step++)
        history.step();
    history.finish();
}

TEST_CASE("stripe: messages take the members in turn, in place, both ways") {
    Hosts hosts;
    Stripe near = hosts.send("a,b,c", {"", "one", pattern(2, 64), "three"});
    Stripe far = hosts.open("x,y,z");
    for (uint32_t number = 0; number < 4; number++) {
        const Stripe::Message message = far.receive(0s);
        REQUIRE(message);
        size_t size = 0;
        const auto *memory = static_cast<const std::byte *>(
            lowlat_memory(lowlat_stripe_member(far.get(), number % 3), &size));
        CHECK((message.bytes().data() > memory && message.bytes().data() < memory + size));
        CHECK(message.sequence() == number);
        REQUIRE(try_send(far, text_in(message)));
    }
    CHECK(!far.flush(0s));
    CHECK(hosts.take(near) == Texts{"", "one", pattern(2, 64), "three"});
    CHECK(far.flush(0s));
    const lowlat_stripe_info info = far.info();
    CHECK(std::vector<uint64_t>{info.state, info.members, info.slots, info.slot_size, info.sent,
                                info.confirmed, info.received} ==
          std::vector<uint64_t>{LOWLAT_STATE_UP, 3, 16, 64, 4, 4, 4});
    CHECK_THROWS_WITH(far.member_info(3), contains("no member 3"));
}

TEST_CASE("stripe: the markers keep their format") {
    Hosts hosts;
    hosts.send("a,b", {"data"});
    hosts.carry_all();
    auto channel = hosts.open<Channel>("y");
    const std::string start = text_of(channel.receive(0s));
    const std::string end = text_of(channel.receive(0s));
    CHECK(start.substr(0, 16) == std::string("\x89stripe\n\1\1\1\2\0\0\0\0", 16));
    CHECK(end == std::string("\x89stripe\n\1\2\1\2\0\0\0\0", 16) + start.substr(16));
    CHECK(start.size() == 24);
}

TEST_CASE("stripe: a receiver carries on where the last one stopped, and leaves nothing behind") {
    Hosts hosts;
    hosts.send("a,b,c", numbers(0, 11));
    hosts.send("a,b,c", numbers(11, 20));
    CHECK(hosts.receive("x,y,z", 4) == numbers(0, 4));
    CHECK_THROWS_WITH(hosts.receive("y,x,z"), contains("differ in the order"));
    CHECK(hosts.receive("x,y,z", 16) == numbers(4, 20));
    for (const char *name : receivers)
        CHECK(!hosts.open<Channel>(name).receive(0s));

    hosts.send("c,a", {"other", "members"});
    CHECK(hosts.receive("z,x") == Texts{"other", "members"});
}

TEST_CASE("stripe: ends that list the members differently are refused, and nothing is lost") {
    Hosts hosts;
    hosts.send("a,b,c", numbers(0, 5));
    CHECK_THROWS_WITH(hosts.receive("x,z,y"),
                      "the two ends differ in the order of the members: channel 'z' is member 2 of "
                      "3 here, and 3 of 3 at the sender");
    CHECK_THROWS_WITH(hosts.receive("x,y"), contains("differ in the number of the members"));
    CHECK(hosts.receive("x,y,z") == numbers(0, 5));
}

TEST_CASE("stripe: what belongs to no stream is refused, and stays") {
    Hosts hosts;
    std::string left = "plain";
    const char *complaint = "channel 'y' holds messages that belong to no stream";
    SECTION("from a plain sender") {
        auto channel = hosts.open<Channel>("b");
        MessageRig::send_by(channel, left);
    }
    SECTION("after a plain receiver") {
        hosts.send("a,b", numbers(0, 4));
        CHECK(hosts.receive("x,y", 1) == Texts{"0"});
        CHECK(text_of(hosts.open<Channel>("y").receive(0s)) == "1");
        CHECK(text_of(hosts.open<Channel>("x").receive(0s)) == "2");
        left = "3";
    }
    SECTION("from a later release") {
        left = LOWLAT_MARKER_MAGIC + std::string(16, '\2');
        complaint = "has version 2 of the stripe's format, and this end has version 1";
        hosts.rig("y").land(left);
    }
    CHECK_THROWS_WITH(hosts.receive("x,y"), contains(complaint));
    CHECK(text_of(hosts.open<Channel>("y").receive(0s)) == left);
}

TEST_CASE("stripe: unfit members are refused with the cause, and none stays attached") {
    Hosts hosts;
    hosts.add("wide", settings_for(LOWLAT_WIRE_RC, 16, 4096));
    hosts.add("tiny", settings_for(LOWLAT_WIRE_RC, 16, 23));
    hosts.add("short", settings_for(LOWLAT_WIRE_RC, 1, 64));
    hosts.add("loop", loop(16, 64));
    for (const auto &[names, cause] : std::map<std::string, std::string>{
             {"a,wide", "differ in slot size: channel 'a' has 64 bytes, and 'wide' has 4096"},
             {"tiny,a", "slot_size = 23; a stripe's members need at least 2 and 24"},
             {"a,short", "slots = 1 and"},
             {"a,loop", "channel 'loop' is not on the rc wire"},
             {"a,b,a", "channel 'a' is in the stripe twice"},
             {"a,absent", "cannot attach to absent"},
             {"", "a list such as a,b"},
             {"a,", "a list such as a,b"},
             {"a," + std::string(64, 'n'), "1 to 63 characters"},
             {"0,1,2,3,4,5,6,7,8,9,a,b,c,d,e,f,g", "at most 16 members"}})
        CHECK_THROWS_WITH(hosts.open(names), contains(cause));
    CHECK_THROWS_WITH(hosts.open("a,b", LOWLAT_DEVICE), contains("leave out LOWLAT_DEVICE"));
    CHECK(hosts.open("a,b").info().members == 2);
}

TEST_CASE("stripe: a buffer goes in its turn or not at all") {
    Hosts hosts;
    Stripe stripe = hosts.open("a,b");
    Stripe::Buffer first = stripe.claim(0s);
    Stripe::Buffer second = stripe.claim(0s);
    CHECK_THROWS_WITH(second.send(1), contains("in the order in which they were claimed"));
    CHECK_THROWS_WITH(first.send(65), contains("65 bytes do not fit"));
    CHECK_THROWS_WITH(fill_and_send(first, LOWLAT_MARKER_MAGIC + std::string(16, '\1')),
                      contains("starts as a stripe's marker does"));
    first.discard();
    CHECK_THROWS_WITH(first.send(1), contains("not claimed"));
    REQUIRE(try_send(stripe, LOWLAT_MARKER_MAGIC));
    fill_and_send(second, "second");
    CHECK(second.sequence() == 1);
    CHECK(hosts.receive("x,y") == Texts{LOWLAT_MARKER_MAGIC, "second"});
}

TEST_CASE("stripe: in C, a batch is sent whole or not at all, and a message is released once") {
    Hosts hosts;
    const Stripe sender = hosts.open("a,b");
    const Stripe receiver = hosts.open("x,y");
    std::array<lowlat_buffer, 5> buffers{};
    for (lowlat_buffer &buffer : buffers)
        REQUIRE(lowlat_stripe_claim(sender.get(), &buffer, 0) == 0);
    buffers.back().length = 65;
    CHECK(lowlat_stripe_send(sender.get(), buffers.data(), buffers.size()) == -EMSGSIZE);
    buffers.back().length = 64;
    REQUIRE(lowlat_stripe_send(sender.get(), buffers.data(), buffers.size()) == 0);
    hosts.carry_all();

    std::array<lowlat_message, 8> messages{};
    REQUIRE(lowlat_stripe_receive(receiver.get(), messages.data(), messages.size(), 0) == 5);
    CHECK(messages[4].length == 64);
    CHECK(lowlat_stripe_release(receiver.get(), &messages[3], 1) == 0);
    CHECK(lowlat_stripe_release(receiver.get(), messages.data(), 5) == -EINVAL);
    CHECK(std::string(lowlat_error()) == "message 3 is not held");
    CHECK(lowlat_stripe_release(receiver.get(), &messages[4], 1) == -EINVAL);
}

TEST_CASE("stripe: a failed member ends the stream, and each end says how far it got") {
    Hosts hosts;
    std::optional sender = hosts.send("a,b", numbers(0, 5));
    std::optional receiver = hosts.open("x,y");
    for (const std::string &text : numbers(5, 10))
        REQUIRE(try_send(*sender, text));
    hosts.carry("a");
    hosts.carry("b", 1);
    CHECK(sender->info().confirmed == 7);
    hosts.cut("b");
    if (GENERATE(false, true))
        hosts.mend("b");

    CHECK_THROWS_WITH(sender->flush(), contains("the first 7 of 10 messages were confirmed"));
    CHECK_THROWS_WITH(sender->claim(), contains("'b' lost its connection"));
    sender.reset();
    hosts.cut("b");
    hosts.mend("b");
    hosts.send("a,b", {"a", "new", "stream"});

    CHECK(hosts.take(*receiver, 7) == numbers(0, 7));
    for (int again = 0; again < 2; again++)
        CHECK_THROWS_WITH(receiver->receive(), contains("'y' lost its connection") &&
                                                   contains("7 messages were received"));
    receiver.reset();
    CHECK(hosts.receive("x,y") == Texts{"a", "new", "stream"});
}

TEST_CASE("stripe: a member's failure ends a wait on another") {
    Hosts hosts(2);
    Stripe sender = hosts.open("a,b");
    Stripe receiver = hosts.open("x,y");
    CHECK(!sender.claim(1ms));
    hosts.carry_all();
    CHECK(!receiver.receive(1ms));

    const auto [state, cause] = GENERATE(std::pair(LOWLAT_STATE_REMOVED, "was removed"),
                                         std::pair(LOWLAT_STATE_DOWN, "lost its device"),
                                         std::pair(LOWLAT_STATE_READY, "lost its connection"));
    hosts.set_state("b", state);
    hosts.set_state("y", state);
    CHECK_THROWS_WITH(sender.claim(), contains(std::string("'b' ") + cause));
    CHECK_THROWS_WITH(receiver.receive(1ms), contains(std::string("'y' ") + cause));
    CHECK(receiver.info().state == state);
}

TEST_CASE("stripe: a link that flaps at the receiver alone costs no message") {
    Hosts hosts;
    Stripe sender = hosts.send("a,b", {"before"});
    hosts.set_state("y", LOWLAT_STATE_DOWN);
    CHECK_THROWS_WITH(hosts.receive("x,y"), contains("1 messages were received"));
    hosts.set_state("y", LOWLAT_STATE_UP);
    REQUIRE(try_send(sender, "after"));

    Stripe receiver = hosts.open("x,y");
    CHECK(hosts.take(receiver) == Texts{"after"});
    hosts.cut("a");
    CHECK_THROWS_WITH(receiver.receive(0s), contains("the stream has ended"));
}

TEST_CASE("stripe: a connection that breaks between two streams harms neither") {
    Hosts hosts;
    Stripe receiver = hosts.open("x,y");
    hosts.send("a,b", {"first"});
    CHECK(hosts.take(receiver) == Texts{"first"});
    hosts.cut("b");
    CHECK(!receiver.receive(0s));

    Stripe sender = hosts.open("a,b");
    CHECK(!sender.claim(1ms));
    hosts.mend("b");
    REQUIRE(try_send(sender, "second"));
    CHECK(hosts.take(receiver) == Texts{"second"});
}

TEST_CASE("stripe: an event loop wakes for the next message, for room and for a failure") {
    Hosts hosts(2);
    Stripe sender = hosts.open("a,b");
    Stripe receiver = hosts.open("x,y");
    REQUIRE(!receiver.ready_or_arm());
    REQUIRE(!sender.ready_or_arm(LOWLAT_WAIT_TX));
    CHECK(!is_readable(sender));
    hosts.carry_all();
    CHECK(is_readable(sender));
    REQUIRE((try_send(sender, "first") && try_send(sender, "second")));

    hosts.carry("b");
    REQUIRE(!receiver.ready_or_arm());
    hosts.carry("b");
    CHECK(!is_readable(receiver));
    hosts.carry("a");
    CHECK(is_readable(receiver));
    CHECK(receiver.ready_or_arm());
    CHECK(hosts.take(receiver) == Texts{"first", "second"});

    REQUIRE(!receiver.ready_or_arm());
    hosts.cut("b");
    CHECK(is_readable(receiver));
    CHECK_THROWS_WITH(receiver.ready_or_arm(), contains("'y' lost its connection"));
}

} // namespace
} // namespace lowlat::test
