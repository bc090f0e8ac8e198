// SPDX-License-Identifier: MIT
// numbered-sender CHANNEL: sends 1, 2, 3... until SIGTERM, and prints what it learns on the way.
#include <lowlat/client.hpp>

#include <csignal>
#include <iostream>
#include <thread>

namespace {

volatile std::sig_atomic_t stopped = 0; // NOLINT(*-non-const-global-variables): a handler sets it

void send_numbers(lowlat::Channel &channel) {
    using namespace std::chrono_literals;
    uint32_t sent = 0;
    uint32_t offset = 0; // from a send's number to what it says
    uint32_t generation = 0;
    const auto report = [&] {
        if (std::exchange(generation, channel.info().generation) != channel.info().generation)
            std::cout << "generation " << generation << std::endl;
        for (const uint32_t number : channel.unconfirmed())
            std::cout << "unconfirmed " << number - offset << std::endl;
    };

    for (; stopped == 0; std::this_thread::sleep_for(2ms), report()) {
        if (auto buffer = channel.claim(0s)) {
            const std::string text = std::to_string(++sent);
            buffer.send(text.copy(reinterpret_cast<char *>(buffer.bytes().data()), text.size()));
            offset = buffer.sequence() - sent;
        }
    }
    lowlat_flush(channel.get(), LOWLAT_FOREVER);
    report();
    std::cout << "sent " << sent << std::endl;
}

} // namespace

int main(int /*argc*/, char **argv) try {
    std::signal(SIGTERM, [](int) { stopped = 1; });
    auto channel = lowlat::Channel::open(argv[1], LOWLAT_SLEEP);
    send_numbers(channel);
    return 0;
} catch (const std::exception &error) {
    std::cerr << error.what() << '\n';
    return 1;
}
