// SPDX-License-Identifier: MIT
// A kernel's end of a channel. Include <lowlat/device.cuh>; this part needs no CUDA, so that a
// kernel's logic can be tested on a CPU. Letters name the barrier pairs of <lowlat/abi/memory.h>.
#pragma once

#include <lowlat/ring.h>

#include <chrono>

#ifdef __CUDACC__
#define LOWLAT_ON_DEVICE __device__ __forceinline__
#else
#define LOWLAT_ON_DEVICE inline
#endif

namespace lowlat::device {

enum class Status : uint32_t {
    ok,
    stopped, // the host asked the kernel to end
    removed, // the channel is gone
    timed_out,
    no_room,  // only the caller can make room, by releasing, sending or discarding
    too_long, // nothing was sent
    not_held, // the message was already released, or the buffer sent
};

inline const char *describe(Status status) {
    switch (status) {
    case Status::ok:
        return "no error";
    case Status::stopped:
        return "the kernel was stopped";
    case Status::removed:
        return "the channel was removed";
    case Status::timed_out:
        return "a wait timed out";
    case Status::no_room:
        return "every slot is claimed or holds an unreleased message";
    case Status::too_long:
        return "a message was too long to send";
    case Status::not_held:
        return "a message or a buffer was used after it was given back";
    }
    return "unknown status";
}

inline constexpr uint64_t no_timeout = UINT64_MAX;
inline constexpr uint32_t payload_words = LOWLAT_WIDE_WORDS - LOWLAT_HEAD_WORDS;

// A small message's bytes. It stays in registers as long as every index is a constant.
struct Payload {
    uint64_t words[payload_words] = {}; // NOLINT(*-c-arrays): std::array is not for device code
};

struct Message {
    lowlat_message head{}; // but for `data`: see Channel::bytes()
    Payload payload;       // if is_small(); bytes past the length are unspecified
    bool held = false;
    bool slot_was_read = false;

    [[nodiscard]] LOWLAT_ON_DEVICE bool is_small() const {
        return (head.flags & LOWLAT_RX_INLINE) != 0;
    }
};

// What a channel keeps in the device's memory from one kernel to the next.
struct State {
    lowlat_ring ring;
    uint32_t held;       // messages that the kernel has yet to release or forward
    uint32_t spare_slot; // claimed ahead of need
    bool has_spare;
};

// Pass it to a kernel by value.
struct Handle {
    State *state;
    const uint64_t *stop; // in the host's memory
};

// Why a kernel cannot take over the channel that is mapped at `memory`, or null if it can.
inline const char *why_unfit(const void *memory) {
    const auto *header = static_cast<const lowlat_header *>(memory);
    if ((header->required_features & LOWLAT_REQUIRED_TAGGED_WORDS) == 0 ||
        (header->optional_features & LOWLAT_OPTIONAL_ALWAYS_HOT) == 0)
        return "a GPU cannot use this channel; open it with LOWLAT_DEVICE";

    const lowlat_ring_pair &pair = *lowlat_ring_pair_of(memory);
    const auto word = [&](uint64_t offset, size_t index, size_t stride) {
        return lowlat_shared_load(reinterpret_cast<const uint32_t *>(
            static_cast<const uint8_t *>(memory) + offset + index * stride));
    };
    if (static_cast<int32_t>(word(pair.tx_progress_offset, 0, 0) - pair.tx_first) < 0)
        return "the last client's sends still wait for the peer; call flush() first";
    // An attach leaves every mark and TX descriptor with the number before the first.
    for (uint32_t i = 0; i < pair.descriptors; i++)
        if (word(pair.rx_marks_offset, i, sizeof(uint32_t)) != pair.rx_first - 1 ||
            word(pair.tx_descriptors_offset, i, header->descriptor_size) != pair.tx_first - 1)
            return "the CPU has already sent or released on this channel; open it again for the "
                   "GPU";
    return nullptr;
}

// A team is the threads that use a channel together. This one is a single thread.
struct Thread {
    static constexpr uint32_t size = 1;

    static LOWLAT_ON_DEVICE uint32_t rank() { return 0; }
    static LOWLAT_ON_DEVICE uint64_t broadcast(uint64_t value, uint32_t /*from*/) { return value; }
    static LOWLAT_ON_DEVICE void sync() {}
    static LOWLAT_ON_DEVICE void after_vain_look() {}

    static LOWLAT_ON_DEVICE uint64_t now_ns() {
#ifdef __CUDACC__
        uint64_t time;
        asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time));
        return time;
#else
        const std::chrono::nanoseconds time = std::chrono::steady_clock::now().time_since_epoch();
        return static_cast<uint64_t>(time.count());
#endif
    }
};

// One team at a time may use a handle. All its threads make each call together, with the same
// arguments, and get the same results. Time-outs are in nanoseconds; 0 looks once.
//
// Only the first thread, the leader, keeps the ring's books. The others follow rx_next and tx_next.
template <typename Team> class Channel {
    static_assert(Team::size == 1 || Team::size >= LOWLAT_WIDE_WORDS);

public:
    LOWLAT_ON_DEVICE explicit Channel(const Handle &handle)
        : handle_(handle), state_(*handle.state) {
        state_.ring.tagged = true; // so that the compiler leaves the other form out
    }
    Channel(const Channel &) = delete;
    Channel &operator=(const Channel &) = delete;
    Channel(Channel &&) = delete;
    Channel &operator=(Channel &&) = delete;
    LOWLAT_ON_DEVICE ~Channel() {
        Team::sync();
        if (leads())
            *handle_.state = state_;
        Team::sync();
    }

    [[nodiscard]] LOWLAT_ON_DEVICE uint32_t slot_size() const { return state_.ring.slot_size; }

    // The most bytes that a Payload can carry on this channel.
    [[nodiscard]] LOWLAT_ON_DEVICE uint32_t small_size() const {
        return state_.ring.inline_room < slot_size() ? state_.ring.inline_room : slot_size();
    }

    // It overwrites `message`, so release that first.
    LOWLAT_ON_DEVICE Status receive(Message &message, uint64_t timeout_ns = no_timeout) {
        if (ending_ == Status::stopped)
            return ending_;
        // Now, so that the reply waits for no bookkeeping.
        find_spare();
        return wait(timeout_ns,
                    [&] { return is_wide() ? look<true>(message) : look<false>(message); });
    }

    // A held message's slot, of any length. It costs a fence, and reading it costs trips.
    LOWLAT_ON_DEVICE const uint8_t *bytes(Message &message) const {
        lowlat_acquire_fence(); // (A)
        Team::sync();
        message.slot_was_read = true;
        return ring().rx_slots + size_t{message.head.slot} * ring().stride;
    }

    // Ask after reading bytes(): whether the peer may have written over them by then.
    [[nodiscard]] LOWLAT_ON_DEVICE bool overrun(const Message &message) const {
        return lead([&] { return lowlat_ring_overrun(&ring(), message.head.sequence); }) != 0;
    }

    // In any order, but only the oldest is released with no fence and no trip.
    LOWLAT_ON_DEVICE void release(Message &message) {
        if (!message.held)
            return;
        Team::sync();
        if (leads()) {
            const bool none_released_early =
                ring().rx_next - ring().rx_released == state_.held + ring().forwarding;
            if (none_released_early && message.head.sequence == ring().rx_released) {
                if (message.slot_was_read)
                    lowlat_release_fence(); // (B)
                lowlat_ring_release_oldest(&ring(), message.head.slot);
            } else {
                lowlat_ring_release(&ring(), message.head.sequence);
            }
        }
        let_go(message);
    }

    // These two send up to small_size() bytes.
    LOWLAT_ON_DEVICE Status reply(const Message &request, const Payload &payload, uint32_t length,
                                  uint64_t timeout_ns = no_timeout) {
        return send_small(&request.head, payload, length, timeout_ns);
    }

    LOWLAT_ON_DEVICE Status send(const Payload &payload, uint32_t length,
                                 uint64_t timeout_ns = no_timeout) {
        return send_small(nullptr, payload, length, timeout_ns);
    }

    // A slot to write in place, for a reply to `request` or, if that is null, a message of its own.
    LOWLAT_ON_DEVICE Status claim(const Message *request, lowlat_buffer &buffer,
                                  uint64_t timeout_ns = no_timeout) {
        const Status status = take_spare(request ? &request->head : nullptr, buffer, timeout_ns);
        Team::sync();
        return status;
    }

    LOWLAT_ON_DEVICE Status send(lowlat_buffer &buffer, uint32_t length) {
        if (buffer.data == nullptr)
            return Status::not_held;
        if (!fits(length))
            return Status::too_long;
        Team::sync();
        lowlat_release_fence(); // (C)
        publish(buffer, Payload(), length, buffer.flags);
        return Status::ok;
    }

    LOWLAT_ON_DEVICE void discard(lowlat_buffer &buffer) {
        if (buffer.data == nullptr)
            return;
        Team::sync();
        // What was written must not land after the engine has put a small message there.
        lowlat_release_fence();
        if (leads())
            lowlat_ring_discard(&ring(), &buffer);
        buffer.data = nullptr;
    }

    // Sends a message back as its own reply, and releases it.
    LOWLAT_ON_DEVICE Status forward(Message &message, uint64_t timeout_ns = no_timeout) {
        if (!message.held)
            return Status::not_held;
        if (lowlat_ring_forwards_by_copy(&ring(), message.head.length)) {
            const Status status = reply(message, message.payload, message.head.length, timeout_ns);
            if (status == Status::ok)
                release(message);
            return status;
        }
        const Status status = wait(timeout_ns, [&] {
            return static_cast<Status>(lead([&] {
                return lowlat_ring_forward_slot(&ring(), &message.head) ? Status::ok
                                                                        : why_no_room();
            }));
        });
        ring().tx_next = static_cast<uint32_t>(Team::broadcast(ring().tx_next, 0));
        if (status == Status::ok)
            let_go(message);
        return status;
    }

private:
    // On ud the path MTU limits a send too. Reading it is a trip to the host's memory, which a
    // length that every MTU allows is spared.
    [[nodiscard]] LOWLAT_ON_DEVICE bool fits(uint32_t length) const {
        constexpr uint32_t smallest_mtu = 256;
        if (length > slot_size())
            return false;
        if (!state_.ring.datagrams || length <= smallest_mtu)
            return true;
        const uint32_t most = leads() ? lowlat_shared_load(&state_.ring.status->largest_send) : 0;
        return length <= Team::broadcast(most, 0);
    }

    // A look takes about a microsecond.
    static constexpr uint32_t looks_per_check = 128;

    // What an attempt returns if it may yet succeed.
    static constexpr Status not_yet = Status::timed_out;

    LOWLAT_ON_DEVICE lowlat_ring &ring() { return state_.ring; }
    [[nodiscard]] LOWLAT_ON_DEVICE const lowlat_ring &ring() const { return state_.ring; }
    [[nodiscard]] LOWLAT_ON_DEVICE bool is_wide() const { return lowlat_ring_is_wide(&ring()); }
    static LOWLAT_ON_DEVICE bool leads() { return Team::rank() == 0; }

    // The leader acts after what the team did before, and all get its result.
    template <typename Action> static LOWLAT_ON_DEVICE uint64_t lead(const Action &action) {
        Team::sync();
        return Team::broadcast(leads() ? static_cast<uint64_t>(action()) : 0, 0);
    }

    // Checks are counted across waits, so that a flood cannot hide the stop flag. Their loads are
    // in flight beside the attempt's, and add no trip.
    template <typename Attempt>
    LOWLAT_ON_DEVICE Status wait(uint64_t timeout_ns, const Attempt &attempt) {
        for (uint64_t began = 0;; Team::after_vain_look()) {
            const Status known = ending_;
            const bool checks = ++looks_ % looks_per_check == 0;
            uint64_t stop = 0;
            uint64_t line = 0;
            if (checks) {
                stop = lowlat_word_load(handle_.stop);
                line = lowlat_word_load(reinterpret_cast<const uint64_t *>(ring().status));
            }
            const Status status = attempt();
            if (status != not_yet && !checks)
                return status;
            if (checks) {
                ending_ = static_cast<Status>(lead([&] { return ending_of(stop, line); }));
                // So that the last look sees every message from before the removal.
                if (ending_ == Status::removed)
                    lowlat_acquire_fence();
            }

            if (status != not_yet)
                return status;
            if (known != Status::ok)
                return known;
            if (timeout_ns == 0 || (checks && lead([&] { return is_late(began, timeout_ns); })))
                return Status::timed_out;
        }
    }

    static LOWLAT_ON_DEVICE Status ending_of(uint64_t stop, uint64_t status_line) {
        if (static_cast<uint32_t>(status_line) == LOWLAT_STATE_REMOVED)
            return Status::removed;
        return stop != 0 ? Status::stopped : Status::ok;
    }

    static LOWLAT_ON_DEVICE bool is_late(uint64_t &began, uint64_t timeout_ns) {
        const uint64_t now = Team::now_ns();
        if (began == 0 || now < began) // a GPU's clock may be set back
            began = now;
        return now - began >= timeout_ns;
    }

    static LOWLAT_ON_DEVICE uint32_t count_of(const lowlat_words &words) {
        return words.wide ? LOWLAT_WIDE_WORDS : LOWLAT_NARROW_WORDS;
    }

    // A warp's lanes take a word each, which the hardware joins into one access.
    static LOWLAT_ON_DEVICE void load(lowlat_words &words, const void *cell) {
        if constexpr (Team::size == 1) {
            lowlat_words_load(&words, cell);
        } else {
            const uint32_t own = Team::rank() % count_of(words);
            const uint64_t word = lowlat_word_load(static_cast<const uint64_t *>(cell) + own);
            LOWLAT_EACH_WORD(&words, 0, 1) { words.at[i] = Team::broadcast(word, i); }
        }
    }

    static LOWLAT_ON_DEVICE void store(const lowlat_words &words, void *cell) {
        if constexpr (Team::size == 1) {
            lowlat_words_store(&words, cell);
        } else {
            uint64_t word = 0;
            LOWLAT_EACH_WORD(&words, 0, 1) { word = Team::rank() == i ? words.at[i] : word; }
            if (Team::rank() < count_of(words))
                lowlat_word_store(static_cast<uint64_t *>(cell) + Team::rank(), word);
        }
    }

    // Compiled for each width, or a narrow descriptor would pay for a wide one's instructions.
    template <bool wide> LOWLAT_ON_DEVICE Status look(Message &message) {
        lowlat_words words{{}, wide};
        load(words, lowlat_ring_rx_cell(&ring(), ring().rx_next));
        if (!lowlat_words_are_whole(&words, ring().rx_next, ring().mask)) {
            // A forwarded message holds up the ring until its send is seen to be done.
            if (leads() && ring().forwarding != 0)
                lowlat_ring_reclaim(&ring());
            return not_yet;
        }
        lowlat_words_unpack(&words, &message.head);
        LOWLAT_EACH_WORD(&words, LOWLAT_HEAD_WORDS, 1) {
            message.payload.words[i - LOWLAT_HEAD_WORDS] = words.at[i];
        }
        message.held = true;
        message.slot_was_read = false;
        ring().rx_next++;
        state_.held++;
        return Status::ok;
    }

    LOWLAT_ON_DEVICE void let_go(Message &message) {
        message.held = false;
        state_.held--;
    }

    [[nodiscard]] LOWLAT_ON_DEVICE Status why_no_room() const {
        return ring().tx_done == ring().tx_next ? Status::no_room : not_yet;
    }

    LOWLAT_ON_DEVICE Status find_spare() {
        if (state_.has_spare)
            return Status::ok;
        const uint64_t found = lead([&] {
            if (!lowlat_ring_has_buffer(&ring()) && ring().tx_done != ring().tx_next)
                lowlat_ring_reclaim(&ring());
            if (!lowlat_ring_has_buffer(&ring()))
                return uint64_t{static_cast<uint32_t>(why_no_room())} << 32U;
            return uint64_t{lowlat_ring_take_slot(&ring())};
        });
        const auto status = static_cast<Status>(found >> 32U);
        state_.spare_slot = static_cast<uint32_t>(found);
        state_.has_spare = status == Status::ok;
        return status;
    }

    LOWLAT_ON_DEVICE Status take_spare(const lowlat_message *request, lowlat_buffer &buffer,
                                       uint64_t timeout_ns) {
        if (!state_.has_spare) {
            const Status status = wait(timeout_ns, [&] { return find_spare(); });
            if (status != Status::ok)
                return status;
        }
        state_.has_spare = false;
        lowlat_ring_fill_buffer(&ring(), request, state_.spare_slot, &buffer);
        return Status::ok;
    }

    LOWLAT_ON_DEVICE Status send_small(const lowlat_message *request, const Payload &payload,
                                       uint32_t length, uint64_t timeout_ns) {
        if (length > small_size())
            return Status::too_long;
        lowlat_buffer buffer{};
        const Status status = take_spare(request, buffer, timeout_ns);
        if (status == Status::ok)
            publish(buffer, payload, length, buffer.flags | LOWLAT_TX_INLINE);
        return status;
    }

    template <bool wide>
    LOWLAT_ON_DEVICE void write(uint32_t sequence, const lowlat_buffer &buffer,
                                const Payload &payload, uint32_t flags) {
        lowlat_words words{{}, wide};
        LOWLAT_EACH_WORD(&words, LOWLAT_HEAD_WORDS, 1) {
            words.at[i] = payload.words[i - LOWLAT_HEAD_WORDS];
        }
        lowlat_words_pack(&words, sequence, ring().mask, &buffer, flags);
        store(words, lowlat_ring_tx_cell(&ring(), sequence));
    }

    LOWLAT_ON_DEVICE void publish(lowlat_buffer &buffer, const Payload &payload, uint32_t length,
                                  uint32_t flags) {
        const uint32_t sequence = ring().tx_next++;
        buffer.length = length;
        if (is_wide())
            write<true>(sequence, buffer, payload, flags);
        else
            write<false>(sequence, buffer, payload, flags);
        if (leads()) {
            lowlat_ring_note_send(&ring(), sequence, LOWLAT_HOLDS_SLOT, buffer.slot);
            ring().claimed--;
        }
        buffer.data = nullptr;
    }

    Handle handle_;
    State state_; // a copy, for registers
    uint32_t looks_ = 0;
    Status ending_ = Status::ok;
};

} // namespace lowlat::device
