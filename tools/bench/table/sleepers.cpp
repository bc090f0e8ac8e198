// SPDX-License-Identifier: MIT
// One round of ./dev bench: the frames a second that a channel answers when each of its workers
// sleeps for 1 ms on a frame. The contender is the number of workers.
#include "tools/bench/table/timing.hpp"
#include "user/engine.hpp"

namespace lowlat::table {
namespace {

using namespace std::chrono_literals;

constexpr size_t frame_size = 32;
constexpr uint64_t frames_for_each = 400;
constexpr uint64_t window_for_each = 4;

void sleep_on_each_frame(const std::stop_token &stop, lowlat::Channel channel) {
    while (!stop.stop_requested()) {
        if (auto frame = channel.receive(10ms)) {
            std::this_thread::sleep_for(1ms);
            channel.forward(frame);
        }
    }
}

double run(const std::string &contender, uint32_t far_cpu) {
    lowlat_settings settings{LOWLAT_WIRE_HSB,   0, slots, frame_size, 16, far_cpu,
                             LOWLAT_IDLE_NEVER, 0, {}};
    settings.workers = static_cast<uint32_t>(std::stoul(contender));
    user::Engine engine;
    auto &board = engine.add_virtual("frames", settings);
    std::vector<std::jthread> workers;
    while (workers.size() < settings.workers)
        workers.emplace_back(sleep_on_each_frame, engine.open("frames", LOWLAT_SLEEP));

    const uint64_t frames = frames_for_each * settings.workers;
    std::vector<bool> is_answered(frames);
    std::array<uint64_t, frame_size / sizeof(uint64_t)> words{};
    const auto bytes = std::span(reinterpret_cast<uint8_t *>(words.data()), frame_size);
    const auto start = Clock::now();
    for (uint64_t sent = 0, answered = 0; answered < frames;) {
        for (; sent < std::min(frames, answered + window_for_each * settings.workers); sent++) {
            words.fill(sent);
            require(board.send_frame(bytes));
        }
        // This thread shares a core with the workers.
        std::this_thread::sleep_for(200us);
        for (; const auto reply = board.take_reply(); answered++) {
            require(reply->size() == frame_size);
            std::ranges::copy(*reply, bytes.begin());
            require(!is_answered.at(words[0]));
            is_answered[words[0]] = true;
        }
    }
    return static_cast<double>(frames) /
           std::chrono::duration<double>(Clock::now() - start).count();
}

} // namespace
} // namespace lowlat::table

int main(int argc, char **argv) {
    return lowlat::table::print_round({argv, static_cast<size_t>(argc)}, lowlat::table::run);
}
