// SPDX-License-Identifier: MIT
// One short round of a contender on the hsb wire, in ./dev bench. It prints one number. This thread
// plays both the card and the application, and the poller or the relay has the other core.
#include "tools/bench/table/timing.hpp"
#include "user/engine.hpp"

#include <atomic>
#include <cstring>

namespace {

using namespace lowlat::table;

template <size_t size, bool tagged> double through_lowlat(uint32_t far_cpu) {
    lowlat::user::Engine engine;
    lowlat::user::VirtualBoard &board = engine.add_virtual(
        "frames", {LOWLAT_WIRE_HSB, 0, slots, size, 16, far_cpu, LOWLAT_IDLE_NEVER, 0, {}});
    const auto owner = engine.open("frames", tagged ? LOWLAT_DEVICE : 0);
    lowlat_channel *channel = owner.get();

    alignas(uint64_t) std::array<uint8_t, size> frame{};
    lowlat_message message{};
    lowlat_buffer buffer{};
    return median_round_trip_ns(
        [&](uint64_t number) {
            write_payload<size>(frame.data(), number);
            require(board.send_frame(frame));
        },
        [&](uint64_t number) {
            require(lowlat_receive(channel, &message, 1, LOWLAT_FOREVER) == 1);
            check_payload<size>(message.data, message.length, number);
            require(lowlat_claim(channel, &message, &buffer, 0) == 0);
            write_payload<size>(buffer.data, number);
            buffer.length = size;
            require(lowlat_send(channel, &buffer, 1) == 0 &&
                    lowlat_release(channel, &message, 1) == 0);

            std::optional<std::span<const uint8_t>> reply;
            while (!(reply = board.take_reply())) {
            }
            check_payload<size>(reply->data(), reply->size(), number);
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

    template <size_t head> struct alignas(head + size <= 64 ? 64 : 128) Entry {
        std::atomic<uint64_t> published;
        std::array<std::byte, head - sizeof(uint64_t)> unused{};
        std::array<std::byte, size> payload{};
    };
    struct alignas(128) Slot {
        std::array<std::byte, size> payload;
    };
    struct alignas(64) Cqe {
        std::atomic<uint64_t> published;
    };

    static void publish(std::atomic<uint64_t> &flag, uint64_t number) {
        flag.store(number + 1, std::memory_order_release);
    }

    // While it waits, it keeps fetching what it will read next, so that the misses overlap.
    static void await(const std::atomic<uint64_t> &flag, uint64_t number,
                      const std::array<std::byte, size> *next) {
        while (flag.load(std::memory_order_acquire) != number + 1) {
            if (next != nullptr) {
                __builtin_prefetch(&next->front());
                __builtin_prefetch(&next->back());
            }
        }
    }

    template <typename T> static T &at(std::vector<T> &ring, uint64_t number) {
        return ring[number & (ring.size() - 1)];
    }

    void send_frame(uint64_t number) {
        write_payload<size>(at(rx_slots_, number).payload.data(), number);
        publish(at(cqes_, number).published, number);
    }

    void relay(uint64_t number) {
        auto &rx = at(rx_cells_, number);
        await(at(cqes_, number).published, number,
              is_inline ? &at(rx_slots_, number).payload : nullptr);
        if (is_inline)
            rx.payload = at(rx_slots_, number).payload;
        publish(rx.published, number);

        auto &tx = at(tx_cells_, number);
        await(tx.published, number, &tx.payload);
        at(wqes_, number).payload = tx.payload;
        publish(record_.posted, number);
    }

    void answer_and_take_reply(uint64_t number) {
        auto &rx = at(rx_cells_, number);
        auto &tx = at(tx_cells_, number);
        await(rx.published, number, is_inline ? &rx.payload : &at(rx_slots_, number).payload);
        check_payload<size>((is_inline ? rx.payload : at(rx_slots_, number).payload).data(), size,
                            number);
        write_payload<size>(tx.payload.data(), number);
        publish(tx.published, number);

        await(record_.posted, number, &at(wqes_, number).payload);
        check_payload<size>(at(wqes_, number).payload.data(), size, number);
    }

    // On lines of its own, as a doorbell record is.
    struct alignas(128) {
        std::atomic<uint64_t> posted = 0;
    } record_;
    std::vector<Slot> rx_slots_{slots};
    std::vector<Cqe> cqes_{4 * slots};
    std::vector<Entry<32>> rx_cells_{slots}, tx_cells_{slots};
    std::vector<Entry<16>> wqes_{size_t{64} * 1024 / sizeof(Entry<16>)};
};

template <size_t size, bool tagged> double run_shape(bool bare, uint32_t far_cpu) {
    return bare ? BareRelay<size, tagged>().measure(far_cpu)
                : through_lowlat<size, tagged>(far_cpu);
}

// Such as "lowlat-32-plain" or "bare-64-tagged".
double run(const std::string &contender, uint32_t far_cpu) {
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
