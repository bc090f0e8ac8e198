// SPDX-License-Identifier: MIT
#include "tests/fake/rig.hpp"

#include <stdexcept>
#include <sys/mman.h>

namespace lowlat::test {
namespace {

const size_t page_size = static_cast<size_t>(getpagesize());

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

Rig::Rig(const lowlat_settings &settings) : memfd(memfd_create("rig", MFD_CLOEXEC)) {
    require(lowlat_settings_valid(&settings), "invalid settings");
    lowlat_layout layout{};
    lowlat_layout_plan(&layout, &settings, static_cast<uint32_t>(page_size));
    require(ftruncate(memfd.get(), static_cast<off_t>(layout.size)) == 0, "no memory");

    // One page past the end of the file, so that an access just out of range faults.
    void *memory =
        mmap(nullptr, layout.size + page_size, PROT_READ | PROT_WRITE, MAP_SHARED, memfd.get(), 0);
    require(memory != MAP_FAILED, "no mapping");
    port.memory = static_cast<uint8_t *>(memory);
    port.memory_size = layout.size;
    port.now = 1'000'000'000;
    port.max_inline = FAKE_INLINE;
    port.notify_fd = notify.get();

    path.mtu = LOWLAT_MAX_DATAGRAM;
    private_memory_.resize(lowlat_engine_private_size(&settings, &layout));
    lowlat_engine_init(&engine, &settings, &layout, &port, private_memory_.data());
    lowlat_engine_set_memory(&engine, memory);
    lowlat_engine_set_state(&engine, LOWLAT_STATE_UP, 1);
    reset_port(settings.wire != LOWLAT_WIRE_LOOP);
    lowlat_engine_take_over(&engine, port.now);
    port.notifications = 0;
}

Rig::~Rig() { munmap(port.memory, port.memory_size + page_size); }

void Rig::attach(uint32_t flags) {
    drain();
    lowlat_engine_attach(&engine, flags);
    require(lowlat_ring_understands(port.memory), "a header that the client refuses");
    scratch_.assign(lowlat_ring_scratch_words(port.memory), 0xdeadbeef);
    lowlat_ring_init(&ring, port.memory, scratch_.data());
}

void Rig::detach() {
    drain();
    if (lowlat_engine_must_recall_sends(&engine))
        reset_port(true);
    lowlat_engine_detach(&engine);
}

void Rig::reset_port(bool connected) {
    port.send_failed = false;
    port.polled = port.arrived;
    port.receives_posted =
        port.arrived + (connected && engine.settings.wire == LOWLAT_WIRE_HSB ? FAKE_RECEIVES : 0);
    port.reaped = port.transmitted = port.posted;
    lowlat_engine_port_reset(&engine, connected ? &path : nullptr);
}

std::optional<uint64_t> Rig::maybe(lowlat_counter counter) const {
    __u64 value = 0;
    if (!lowlat_engine_read_counter(&engine, counter, &value))
        return std::nullopt;
    return value;
}

void Rig::drain() {
    for (int turns = 0; poll(); turns++)
        require(turns < 100'000, "the engine never runs out of work");
}

void Rig::arrive(fake_arrival arrival) {
    require(port.arrived != port.receives_posted, "no receive was posted");
    port.arrivals[port.arrived++ % FAKE_RECEIVES] = arrival;
}

void Rig::frames(uint32_t count) {
    const auto &pair = engine.layout.pair;
    const uint32_t earlier_packets = (pair.slot_size - 1) / packet_size;
    for (; count != 0; count--) {
        pattern(number, pair.slot_size)
            .copy(reinterpret_cast<char *>(port.memory) + pair.rx_slots_offset +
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

// Borrowed memory is read only now, so a slot that was reused too early shows.
std::vector<std::string> Rig::transmit(uint32_t most) {
    std::vector<std::string> payloads;
    for (; port.transmitted != port.posted && payloads.size() < most; port.transmitted++) {
        const fake_send &send = port.sends[port.transmitted % LOWLAT_PORT_SENDS];
        const uint8_t *bytes = send.borrowed ? send.payload : send.copy;
        payloads.emplace_back(bytes, bytes + send.length);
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
