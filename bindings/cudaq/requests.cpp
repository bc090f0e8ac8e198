// SPDX-License-Identifier: MIT
#include "bindings/cudaq/requests.hpp"

#include "bindings/cudaq/refusal.hpp"
#include "libclient/channel.h"

#include <unistd.h>

namespace lowlat::cudaq {
namespace {

// Only a poller that has stopped leaves no room for a send.
constexpr int64_t longest_claim_ns = 100'000'000;

uint64_t now_ns() {
    const std::chrono::nanoseconds now = std::chrono::steady_clock::now().time_since_epoch();
    return static_cast<uint64_t>(now.count());
}

// On hsb, libclient knows a message by its number alone.
lowlat_message message_numbered(uint32_t sequence) {
    lowlat_message message{};
    message.sequence = sequence;
    return message;
}

const char *describe(Requests::Trouble trouble) {
    switch (trouble) {
        using enum Requests::Trouble;
    case not_an_rpc:
        return "dropped a frame that does not start with an RPC request's header";
    case cut_short:
        return "answered with an error a request whose arguments are longer than its frame";
    case overrun:
        return "dropped a request that the FPGA had overwritten; add slots, or answer sooner";
    case slot_in_use:
        return "dropped a request whose slot a graph still uses; add slots, or answer sooner";
    case nothing_to_answer:
        return "dropped a reply whose slot has no request, or a newer one";
    case long_reply:
        return "sent an error in place of a reply that is longer than the slot or --reply-size";
    case late_reply:
        return "a reply came after the channel's deadline";
    case handler_failed:
        return "the dispatcher failed to run a request, which gets no reply";
    case channel_failed:
        break;
    }
    return lowlat_error();
}

void check_fitness(const lowlat_info &info, const Requests::Settings &settings) {
    const auto refuse = [&](const std::string &why) {
        throw Refusal(Status::invalid, "channel '" + settings.name + "' " + why);
    };
    const std::string has_slots = "has slots of " + std::to_string(info.slot_size) + " bytes";
    if (info.wire != LOWLAT_WIRE_HSB)
        refuse("is not on the hsb wire; add it again with --wire hsb");
    if (info.workers > 1)
        refuse("has several workers, and a dispatcher needs every slot; add it again without "
               "--workers");
    if (info.slot_size < header_size)
        refuse(has_slots + ", too small for an RPC's header of 24; give it a larger --slot-size");
    if (const uint32_t size = settings.reply_size.value_or(header_size);
        size < header_size || size > info.slot_size)
        refuse(has_slots + "; --reply-size must be from 24 up to that");
}

} // namespace

Requests::Requests(Channel channel, Settings settings)
    : channel_(std::move(channel)), settings_(std::move(settings)) {
    check_fitness(channel_.info(), settings_);
    const lowlat_ring &own = channel_.get()->ring;
    slot_size_ = own.slot_size;
    tx_done_ = own.tx_done;
    by_slot_.resize(own.slots);
    slot_by_sequence_.resize(size_t{own.mask} + 1);

    // Whole pages, since CUDA registers nothing less.
    const auto page = static_cast<size_t>(getpagesize());
    const size_t one_way = (own.slots * sizeof(uint64_t) + page - 1) / page * page;
    flags_size_ = 2 * one_way;
    flags_.reset(static_cast<uint64_t *>(std::aligned_alloc(page, flags_size_)));
    if (!flags_)
        throw std::bad_alloc();
    explicit_bzero(flags_.get(), flags_size_);

    const RingAddresses addresses{flags_.get(), flags_.get() + one_way / sizeof(uint64_t),
                                  own.rx_slots, own.tx_slots};
    ring_ = {addresses, own.stride, own.stride, addresses};
}

std::array<std::span<std::byte>, 2> Requests::memory() const {
    size_t size = 0;
    auto *base = static_cast<std::byte *>(lowlat_memory(channel_.get(), &size));
    return {{{base, size}, {reinterpret_cast<std::byte *>(flags_.get()), flags_size_}}};
}

// Only the 1st, 10th, 100th and so on is printed, so that a flood cannot fill a log.
Status Requests::note(Trouble trouble, Status status) {
    const uint64_t count = ++troubles_.at(static_cast<size_t>(trouble));
    uint64_t digits = count;
    while (digits % 10 == 0)
        digits /= 10;
    if (digits == 1)
        complain("channel '" + settings_.name + "': " + describe(trouble) +
                 (count == 1 ? "" : " (" + std::to_string(count) + " times)"));
    return status;
}

ResponseHeader &Requests::response_in(uint32_t slot) const {
    return *reinterpret_cast<ResponseHeader *>(ring_.host.tx_data + slot * ring_.tx_stride);
}

void Requests::release(Request &request) {
    if (!std::exchange(request.is_held, false))
        return;
    const lowlat_message message = message_numbered(request.sequence);
    lowlat_release(channel_.get(), &message, 1);
    held_--;
}

// One request that is never answered would otherwise stop the channel's ring. A held request counts
// as overrun at seven eighths of a lap, so it goes before that.
void Requests::release_old() {
    const uint64_t now = settings_.deadline_ns != 0 ? now_ns() : 0;
    for (; held_ != 0; oldest_++) {
        Request &request = by_slot_[slot_by_sequence_[oldest_ & (slot_by_sequence_.size() - 1)]];
        if (request.sequence != oldest_ || !request.is_held)
            continue;
        request.is_late = now > request.arrival_ns + settings_.deadline_ns;
        if (!request.is_late && position_ - request.position < std::max(slots() * 3 / 4, 1U))
            return;
        release(request);
    }
}

void Requests::keep_turning() {
    (void)channel_.info();
    release_old();
}

bool Requests::has_frame(int64_t timeout_ns) {
    if (!has_frame_ && !has_failed_) {
        const int count = lowlat_receive(channel_.get(), &frame_, 1, timeout_ns);
        has_frame_ = count == 1;
        if (has_frame_) {
            position_ += 1 + frame_.lost_before;
        } else if (count < 0 && count != -EINTR) {
            has_failed_ = true;
            note(Trouble::channel_failed);
        }
    }
    if (held_ != 0)
        release_old();
    return has_frame_;
}

void Requests::drop(Trouble why) {
    lowlat_release(channel_.get(), &frame_, 1);
    has_frame_ = false;
    note(why);
}

bool Requests::nic_has_finished(Request &request) {
    const auto is_done = [&] { return static_cast<int32_t>(tx_done_ - request.sent_until) >= 0; };
    // The poller writes that line, so it is read only when the last reading will not do.
    if (!is_done())
        tx_done_ = lowlat_shared_load(&channel_.get()->ring.tx_progress->tx_done); // (D)
    request.nic_reads_slot = !is_done();
    return is_done();
}

void Requests::hold(uint32_t slot, uint32_t id) {
    Request &request = by_slot_[slot];
    release(request);
    request = {.arrival_ns = frame_.arrival_ns,
               .sequence = frame_.sequence,
               .position = position_,
               .id = id,
               .sent_until = 0,
               .awaits_reply = true,
               .is_held = true,
               .is_late = false,
               .follows_unanswered = request.awaits_reply,
               .nic_reads_slot = false};
    slot_by_sequence_[frame_.sequence & (slot_by_sequence_.size() - 1)] = slot;
    if (held_++ == 0)
        oldest_ = frame_.sequence;
    has_frame_ = false;
}

bool Requests::admit(uint32_t slot) {
    if (by_slot_[slot].nic_reads_slot && !nic_has_finished(by_slot_[slot])) [[unlikely]] {
        keep_turning();
        return false;
    }
    const auto header = *reinterpret_cast<const RequestHeader *>(frame_bytes());
    // Its page holds a later request, which a decoder must not be given twice. An application
    // engine has just had a turn, so lowlat_overrun() would add only a delay.
    if (lowlat_ring_overrun(&channel_.get()->ring, frame_.sequence)) [[unlikely]] {
        drop(Trouble::overrun);
        return false;
    }
    if (frame_.length < header_size || header.magic != request_magic) [[unlikely]] {
        drop(Trouble::not_an_rpc);
        return false;
    }
    hold(slot, header.id);
    if (header.arguments_length <= frame_.length - header_size) [[likely]]
        return true;

    response_in(slot) = {response_magic, -EBADMSG, 0, header.id, header.time};
    send(slot);
    note(Trouble::cut_short);
    return false;
}

void Requests::abandon(uint32_t slot, Trouble why) {
    by_slot_[slot].awaits_reply = false;
    release(by_slot_[slot]);
    note(why);
}

// libclient would choose the slot itself. It uses the number only to put it back on its list of
// free slots, of which nothing but the length matters here.
Status Requests::send(uint32_t slot) {
    Request &request = by_slot_[slot];
    const lowlat_message message = message_numbered(request.sequence);
    lowlat_buffer buffer; // NOLINT(*-member-init): filled by the claim
    if (lowlat_overrun(channel_.get(), &message) != 0) [[unlikely]] {
        abandon(slot, Trouble::overrun);
        return Status::internal;
    }
    if (lowlat_claim(channel_.get(), &message, &buffer, longest_claim_ns) != 0) [[unlikely]] {
        abandon(slot, Trouble::channel_failed);
        return Status::internal;
    }
    buffer.slot = slot;
    buffer.data = &response_in(slot);
    buffer.length = settings_.reply_size.value_or(header_size + response_in(slot).result_length);
    lowlat_send(channel_.get(), &buffer, 1); // it cannot fail: the length fits the slot

    request.nic_reads_slot = buffer.length > channel_.get()->ring.inline_room;
    request.sent_until = buffer.sequence + 1;
    request.awaits_reply = false;
    release(request);
    // The next request will most likely need these, which have been idle for a lap.
    const uint32_t next = slot + 1 == slots() ? 0 : slot + 1;
    __builtin_prefetch(&by_slot_[next], 1);
    __builtin_prefetch(&response_in(next), 1);
    // A late reply still goes to the poller, which drops and counts it.
    return request.is_late ? note(Trouble::late_reply) : Status::ok;
}

Status Requests::publish(uint32_t slot) {
    if (slot >= slots() || !by_slot_[slot].awaits_reply ||
        (by_slot_[slot].follows_unanswered && response_in(slot).id != by_slot_[slot].id))
        [[unlikely]]
        return note(Trouble::nothing_to_answer, Status::invalid);

    ResponseHeader &response = response_in(slot);
    if (response.result_length <= settings_.reply_size.value_or(slot_size_) - header_size)
        [[likely]]
        return send(slot);
    response.status = -EMSGSIZE;
    response.result_length = 0;
    send(slot);
    return note(Trouble::long_reply, Status::invalid);
}

} // namespace lowlat::cudaq
