// SPDX-License-Identifier: MIT
#include "tests/fake/rig.hpp"

#include <stdexcept>
#include <sys/mman.h>

namespace lowlat::test {
namespace {

const size_t page_size = static_cast<size_t>(getpagesize());

constexpr uint8_t local_length = 1; // a ConnectX's syndrome

void require(bool condition, const char *what) {
    if (!condition)
        throw std::logic_error(what);
}

} // namespace

std::string pattern(uint64_t number, size_t size) {
    std::string bytes(size, '\0');
    for (size_t at = 0; at < size; at++)
        bytes[at] = static_cast<char>((number >> (at % 4 * 8)) + at * 7);
    return bytes;
}

Card usual_card() {
    // NOLINTNEXTLINE(concurrency-mt-unsafe): nothing sets the environment
    return std::getenv("LOWLAT_TEST_DIRECT") != nullptr ? Card(std::in_place) : std::nullopt;
}

Rig::Rig(const lowlat_settings &settings, const Card &shape)
    : memfd(memfd_create("rig", MFD_CLOEXEC)) {
    require(lowlat_settings_valid(&settings), "invalid settings");
    lowlat_layout layout{};
    lowlat_layout_plan(&layout, &settings, static_cast<uint32_t>(page_size));
    require(ftruncate(memfd.get(), static_cast<off_t>(layout.size)) == 0, "no memory");

    // One page past the end of the file, so that an access just out of range faults.
    void *mapping =
        mmap(nullptr, layout.size + page_size, PROT_READ | PROT_WRITE, MAP_SHARED, memfd.get(), 0);
    require(mapping != MAP_FAILED, "no mapping");
    memory = {static_cast<uint8_t *>(mapping), layout.size};
    verbs.memory = memory.data();
    verbs.memory_size = memory.size();
    os.now = 1'000'000'000;
    os.notify_fd = notify.get();

    path.mtu = LOWLAT_MAX_DATAGRAM;
    private_memory_.resize(lowlat_engine_private_size(&settings, &layout));
    lowlat_engine_init(&engine, &settings, &layout, &os, private_memory_.data());
    lowlat_engine_set_memory(&engine, memory.data());
    if (shape && settings.wire == LOWLAT_WIRE_HSB) {
        card.emplace(*shape).register_memory(memory);
        require(lowlat_nic_use_connectx(&engine.nic, &card->queues(), shape->receives),
                "queues that the direct path refuses");
        lowlat_connectx_set_region(&engine.nic.connectx, memory.data(), 0, user::VirtualCard::lkey);
    } else {
        lowlat_nic_use_verbs(&engine.nic, &verbs, FAKE_RECEIVES, FAKE_INLINE);
    }
    lowlat_engine_set_state(&engine, LOWLAT_STATE_UP, 1);
    reset_nic(settings.wire != LOWLAT_WIRE_LOOP);
    lowlat_engine_take_over(&engine, os.now);
    os.notifications = 0;
    os.notified = 0;
}

Rig::~Rig() { munmap(memory.data(), memory.size() + page_size); }

void Rig::act_as(uint32_t worker) {
    rings_.at(acting_) = ring;
    acting_ = worker;
    ring = rings_.at(acting_);
}

void Rig::attach(uint32_t flags) {
    drain();
    lowlat_engine_attach(&engine, &worker(), flags);
    void *header = &memory[lowlat_engine_read_worker(&engine, acting_).header_offset];
    require(lowlat_ring_understands(header), "a header that the client refuses");
    scratch_[acting_].assign(lowlat_ring_scratch_words(header), 0xdeadbeef);
    lowlat_ring_init(&ring, header, scratch_[acting_].data());
}

void Rig::detach() {
    drain();
    if (lowlat_engine_must_recall_sends(&engine, &worker()))
        reset_nic(true);
    lowlat_engine_detach(&engine, &worker());
}

void Rig::empty_queues() {
    verbs.send_failed = false;
    verbs.receives_posted = verbs.polled = verbs.arrived;
    verbs.reaped = verbs.transmitted = verbs.posted;
    if (card) {
        card->reset();
        lowlat_connectx_reset(&engine.nic.connectx);
    }
}

void Rig::reset_nic(bool connected) {
    empty_queues();
    if (connected && engine.settings.wire == LOWLAT_WIRE_HSB)
        require(lowlat_nic_fill_receives(&engine.nic), "no receives");
    lowlat_engine_nic_reset(&engine, connected ? &path : nullptr);
}

void Rig::set_fallback(const std::optional<lowlat_fallback> &rule) {
    require(!rule || lowlat_fallback_valid(&*rule, &engine.settings), "an invalid fallback");
    std::vector<std::byte> fresh(rule ? lowlat_fallbacks_size(&engine, &*rule) : 0);
    void *unused = rule ? fresh.data() : nullptr;
    lowlat_engine_swap_fallback(&engine, rule ? &*rule : nullptr, &unused);
    if (unused == fallback_memory_.data())
        fallback_memory_ = std::move(fresh);
}

void Rig::limit_inline(uint32_t most) {
    if (!card)
        engine.nic.max_inline = most;
}

std::optional<uint64_t> Rig::maybe(lowlat_counter counter) const {
    __u64 value = 0;
    if (!lowlat_engine_read_counter(&engine, counter, &value))
        return std::nullopt;
    return value;
}

// A turn need not look at every worker, but two rounds of them do.
void Rig::drain() {
    const uint32_t enough = 2 * lowlat_worker_count(&engine.settings) - 1;
    for (uint32_t turns = 0, quiet = 0; quiet != enough; turns++) {
        require(turns < 100'000, "the engine never runs out of work");
        quiet = poll() ? 0 : quiet + 1;
    }
}

void Rig::arrive(fake_arrival arrival) {
    bool was_posted = verbs.arrived != verbs.receives_posted;
    if (!card)
        verbs.arrivals[verbs.arrived++ % FAKE_RECEIVES] = arrival;
    else if (arrival.kind > 0)
        was_posted = card->complete_write(arrival.immediate, arrival.length);
    else
        was_posted = arrival.kind == 0 ? card->receive_send({}) : card->fail_receive(local_length);
    require(was_posted, "no receive was posted");
}

void Rig::fail_a_send() {
    if (card)
        card->fail_send(local_length);
    else
        verbs.send_failed = true;
}

void Rig::frames(uint32_t count) {
    const auto &pair = engine.layout.pair;
    const uint32_t earlier_packets = (pair.slot_size - 1) / packet_size;
    for (; count != 0; count--) {
        pattern(number, pair.slot_size)
            .copy(reinterpret_cast<char *>(memory.data()) + pair.rx_slots_offset +
                      size_t{page} * pair.slot_stride,
                  pair.slot_size);
        arrive({1, (psn + earlier_packets) << 12U | page,
                pair.slot_size - earlier_packets * packet_size});
        skip(1);
    }
}

void Rig::skip(uint32_t count) {
    number += count;
    psn += count * ((engine.settings.slot_size + packet_size - 1) / packet_size);
    page = (page + count) % engine.settings.slots;
}

// A send that is not inline is read only now, so a slot that was reused too early shows.
std::vector<std::string> Rig::transmit(uint32_t most) {
    std::vector<std::string> payloads;
    while (card && payloads.size() < most) {
        const auto sent = card->transmit();
        if (!sent)
            break;
        payloads.emplace_back(sent->payload.begin(), sent->payload.end());
    }
    for (; verbs.transmitted != verbs.posted && payloads.size() < most; verbs.transmitted++) {
        const fake_send &send = *fake_send_at(&verbs, verbs.transmitted);
        const uint8_t *bytes = send.request.is_inline ? send.copy : send.request.payload;
        payloads.emplace_back(bytes, bytes + send.request.length);
    }
    return payloads;
}

lowlat_message Rig::receive() {
    lowlat_message message{};
    require(lowlat_ring_receive(&ring, &message), "no message was waiting");
    return message;
}

std::vector<lowlat_message> Rig::receive_all() {
    std::vector<lowlat_message> messages;
    while (lowlat_ring_can_receive(&ring))
        messages.push_back(receive());
    return messages;
}

bool Rig::send(const std::string &payload, const lowlat_message *request) {
    lowlat_buffer buffer{};
    if (!lowlat_ring_claim(&ring, request, &buffer))
        return false;
    buffer.length =
        static_cast<uint32_t>(payload.copy(static_cast<char *>(buffer.data), buffer.capacity));
    lowlat_ring_send(&ring, &buffer);
    return true;
}

} // namespace lowlat::test
