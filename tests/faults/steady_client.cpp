// SPDX-License-Identifier: MIT
// Sends numbered messages on a channel that returns them, until SIGTERM. None may come back
// changed, repeated or out of order, and none may go missing unless the connection ended.
#include "tests/faults/attached.hpp"
#include "tests/faults/programs.hpp"

namespace lowlat::test {
namespace {

using Clock = std::chrono::steady_clock;
using Payload = std::array<uint64_t, 6>; // too long to ride in a descriptor

constexpr uint64_t window = 4;
constexpr int patience = 3000; // paces

class SteadyClient {
public:
    explicit SteadyClient(const std::string &name) : channel_(attach(name, LOWLAT_SLEEP)) {}

    void run() {
        while (!told_to_stop()) {
            if (sent_ - awaited_ < window)
                send();
            std::this_thread::sleep_for(pace());
            receive();
        }
        while (awaited_ != sent_)
            receive();
        fmt::print("{{\n\"sent\": {},\n\"returned\": {}\n}}\n", sent_, returned_);
    }

private:
    [[nodiscard]] Payload message(uint64_t number) const {
        return {key_, number, ~number, number * key_, number + key_, number ^ key_};
    }

    void send() {
        lowlat_buffer buffer{};
        if (lowlat_claim(channel_.get(), nullptr, &buffer, 0) != 0)
            return;
        const Payload words = message(sent_++);
        std::memcpy(buffer.data, words.data(), sizeof(words));
        buffer.length = sizeof(words);
        require(lowlat_send(channel_.get(), &buffer, 1) == 0, "{}", lowlat_error());
    }

    void check(const lowlat_message &reply) {
        Payload words{};
        std::memcpy(words.data(), reply.data, std::min<size_t>(sizeof(words), reply.length));
        const uint64_t number = words[1];
        if (words[0] != key_ && returned_ == 0)
            return; // left by the last client
        require(reply.length == sizeof(words) && words == message(number) && number < sent_,
                "a message came back changed");
        require(number >= next_, "message {} came after {}", number, next_ - 1);
        require(number <= awaited_, "message {} went missing", awaited_);
        next_ = number + 1;
        awaited_ = std::max(awaited_, next_);
        returned_++;
        heard_at_ = Clock::now();
    }

    void receive() {
        lowlat_message reply{};
        const int count =
            lowlat_receive(channel_.get(), &reply, 1, awaited_ != sent_ ? pace().count() : 0);
        require(count >= 0, "{}", lowlat_error());

        lowlat_info info{};
        lowlat_get_info(channel_.get(), &info);
        if (const uint32_t before = std::exchange(generation_, info.generation);
            before != 0 && before != generation_)
            awaited_ = sent_;
        if (count == 1) {
            check(reply);
            lowlat_release(channel_.get(), &reply, 1);
        }
        require(Clock::now() - heard_at_ < patience * pace(), "message {} never came back",
                awaited_);
    }

    Attached channel_;
    uint64_t key_ = static_cast<uint64_t>(Clock::now().time_since_epoch().count());
    uint64_t sent_ = 0;
    uint64_t returned_ = 0;
    uint64_t next_ = 0;    // none before it may come
    uint64_t awaited_ = 0; // none from it on may go missing
    uint32_t generation_ = 0;
    Clock::time_point heard_at_ = Clock::now();
};

} // namespace

void steady_client(const Arguments &arguments) {
    told_to_stop();
    SteadyClient(arguments.at(0)).run();
}

} // namespace lowlat::test
