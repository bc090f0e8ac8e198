// SPDX-License-Identifier: MIT
// One short round of a contender on the hsb wire, in ./dev bench. It prints one number. This thread
// plays both the card and the application, and the poller or the relay has the other core.
#include "tools/bench/table/bare_lines.hpp"
#include "tools/bench/table/timing.hpp"
#include "user/channel.hpp"
#include "user/engine.hpp"

#include <cstring>

namespace {

using namespace lowlat::table;

lowlat_settings hsb_settings(uint32_t size, uint32_t far_cpu, uint64_t deadline_ns) {
    lowlat_settings settings{LOWLAT_WIRE_HSB,   0, slots, size, 16, far_cpu,
                             LOWLAT_IDLE_NEVER, 0, {}};
    settings.deadline_ns = deadline_ns;
    return settings;
}

// It carries the frame's first word, as it would a request's id.
constexpr lowlat_fallback fallback = {0, 0, 0, 0, 0, 8, 32, {}};

std::span<const uint8_t> await_reply(lowlat::user::VirtualBoard &board) {
    for (;;)
        if (const auto reply = board.take_reply())
            return *reply;
}

// From the deadline until the card has the fallback, which is a little after its post.
double fallback_delay(uint32_t far_cpu) {
    constexpr uint64_t deadline_ns = 2000;
    lowlat::user::Engine engine;
    auto &board = engine.add_virtual("frames", hsb_settings(32, far_cpu, deadline_ns));
    engine.find("frames").set_fallback(fallback);
    auto channel = engine.open("frames");
    alignas(uint64_t) std::array<uint8_t, 32> frame{};
    const double round_trip_ns = median_round_trip_ns(
        [&](uint64_t number) {
            write_payload<32>(frame.data(), number);
            require(board.send_frame(frame));
        },
        [&](uint64_t number) {
            channel.receive();
            check_payload<8>(await_reply(board).data(), 8, number);
        });
    return round_trip_ns - deadline_ns;
}

enum class Extra { none, deadline, recorder, workers, steered_workers };

template <size_t size, bool tagged> double through_lowlat(uint32_t far_cpu, Extra extra) {
    // So long that no stall of this machine makes a reply late.
    const uint64_t deadline_ns = extra == Extra::deadline ? 1'000'000'000 : 0;
    lowlat_settings settings = hsb_settings(size, far_cpu, deadline_ns);
    settings.workers = extra == Extra::workers || extra == Extra::steered_workers ? 8 : 1;
    // The top byte of the frame's number, which names the first worker.
    settings.steer_offset = 7;
    settings.steer_length = extra == Extra::steered_workers ? 1 : 0;
    lowlat::user::Engine engine;
    auto &board = engine.add_virtual("frames", settings);
    if (extra == Extra::deadline)
        engine.find("frames").set_fallback(fallback);
    // The tap holds a whole round.
    const auto tap =
        extra == Extra::recorder ? engine.find("frames").tap(size) : lowlat::Attachment();
    const auto owner = engine.open("frames", tagged ? LOWLAT_DEVICE : 0);
    lowlat_channel *channel = owner.get();
    std::vector<lowlat::Channel> idle_workers;
    while (idle_workers.size() + 1 < settings.workers)
        idle_workers.push_back(engine.open("frames"));

    alignas(uint64_t) std::array<uint8_t, size> frame{};
    return median_round_trip_ns(
        [&](uint64_t number) {
            write_payload<size>(frame.data(), number);
            require(board.send_frame(frame));
        },
        [&](uint64_t number) {
            answer_frame<size>(channel, number);
            const auto reply = await_reply(board);
            check_payload<size>(reply.data(), reply.size(), number);
        });
}

// The lines that a frame and its reply pass through, with none of the work: no descriptor is
// checked, nothing is counted, and each side spins on just the line that comes next.
template <size_t size, bool tagged> class BareRelay {
public:
    double measure(uint32_t far_cpu) {
        std::jthread far([this] {
            for (uint64_t number = 0; number <= warm_up + round_trips; number++)
                relay(number);
        });
        pin(far.native_handle(), far_cpu);
        return median_round_trip_ns([this](uint64_t number) { send_frame(number); },
                                    [this](uint64_t number) { answer_and_take_reply(number); });
    }

private:
    // A plain RX descriptor takes up to 32 bytes. A longer frame stays in its slot.
    static constexpr bool is_inline = tagged || size <= 32;

    void send_frame(uint64_t number) {
        write_payload<size>(at(rx_slots_, number).payload.data(), number);
        publish(at(cqes_, number).published, number);
    }

    void relay(uint64_t number) {
        auto &rx = at(rx_cells_, number);
        await<size>(at(cqes_, number).published, number,
                    is_inline ? &at(rx_slots_, number).payload : nullptr);
        if (is_inline)
            rx.payload = at(rx_slots_, number).payload;
        publish(rx.published, number);

        auto &tx = at(tx_cells_, number);
        await<size>(tx.published, number, &tx.payload);
        at(wqes_, number).payload = tx.payload;
        publish(record_.posted, number);
    }

    void answer_and_take_reply(uint64_t number) {
        auto &rx = at(rx_cells_, number);
        auto &tx = at(tx_cells_, number);
        await<size>(rx.published, number, is_inline ? &rx.payload : &at(rx_slots_, number).payload);
        check_payload<size>((is_inline ? rx.payload : at(rx_slots_, number).payload).data(), size,
                            number);
        write_payload<size>(tx.payload.data(), number);
        publish(tx.published, number);

        await<size>(record_.posted, number, &at(wqes_, number).payload);
        check_payload<size>(at(wqes_, number).payload.data(), size, number);
    }

    // On lines of its own, as a doorbell record is.
    struct alignas(128) {
        std::atomic<uint64_t> posted = 0;
    } record_;
    std::vector<Slot<size>> rx_slots_{slots};
    std::vector<Cqe> cqes_{size_t{4} * slots};
    std::vector<Entry<32, size>> rx_cells_{slots}, tx_cells_{slots};
    std::vector<Entry<16, size>> wqes_{size_t{64} * 1024 / sizeof(Entry<16, size>)};
};

template <size_t size, bool tagged> double run_shape(bool bare, uint32_t far_cpu) {
    return bare ? BareRelay<size, tagged>().measure(far_cpu)
                : through_lowlat<size, tagged>(far_cpu, Extra::none);
}

// Such as "lowlat-32-plain" or "bare-64-tagged".
double run(const std::string &contender, uint32_t far_cpu) {
    if (contender == "deadline-32")
        return through_lowlat<32, false>(far_cpu, Extra::deadline);
    if (contender == "recorder-64")
        return through_lowlat<64, false>(far_cpu, Extra::recorder);
    if (contender == "workers-32")
        return through_lowlat<32, false>(far_cpu, Extra::workers);
    if (contender == "steered-32")
        return through_lowlat<32, false>(far_cpu, Extra::steered_workers);
    if (contender == "fallback-delay")
        return fallback_delay(far_cpu);
    const bool bare = contender.starts_with("bare-");
    if (contender.ends_with("-32-plain"))
        return run_shape<32, false>(bare, far_cpu);
    if (contender.ends_with("-32-tagged"))
        return run_shape<32, true>(bare, far_cpu);
    if (contender.ends_with("-64-plain"))
        return run_shape<64, false>(bare, far_cpu);
    if (contender.ends_with("-64-tagged"))
        return run_shape<64, true>(bare, far_cpu);
    throw std::invalid_argument("no contender " + contender);
}

} // namespace

int main(int argc, char **argv) { return print_round({argv, static_cast<size_t>(argc)}, run); }
