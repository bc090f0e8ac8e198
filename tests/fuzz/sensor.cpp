// SPDX-License-Identifier: MIT
// What a Sensor Bridge writes: a frame with its metadata, or a run of immediates.
#include "tests/fuzz/target.hpp"

#include <lowlat/abi/memory.h>
#include <lowlat/client.h>
#include <lowlat/ring.h>

extern "C" {
#include "core/wire/hsb_numbering.h"
#include "libclient/channel.h"
}

#include <array>
#include <cstring>
#include <endian.h>
#include <span>
#include <tuple>

namespace lowlat::fuzz {
namespace {

// Zeros follow the end of the input.
template <typename T> T take(std::string_view &input) {
    T value{};
    input.remove_prefix(input.copy(reinterpret_cast<char *>(&value), sizeof(value)));
    return value;
}

struct __attribute__((packed)) WireMetadata {
    uint32_t flags, psn, crc;
    uint64_t frame_seconds;
    uint32_t frame_ns;
    uint64_t bytes_written;
    uint16_t unused, frame_number;
    uint64_t metadata_seconds;
    uint32_t metadata_ns;
};

constexpr uint32_t bitwise_crc(std::string_view bytes) {
    uint32_t crc = UINT32_MAX;
    for (const char byte : bytes) {
        crc ^= static_cast<uint8_t>(byte);
        for (int bit = 0; bit < 8; bit++)
            crc = (crc & 1U) != 0 ? crc >> 1U ^ 0xedb88320U : crc >> 1U;
    }
    return crc;
}
static_assert(~bitwise_crc("123456789") == 0xcbf43926U, "the check value of CRC-32");

// A channel that holds one message, in its last slot, so that ASan sees any read past it.
class HeldFrame {
public:
    HeldFrame(uint32_t slot_size, uint32_t slot, std::string_view frame)
        : offset_((slot_size + 127) / 128 * 128), stride_(offset_ + LOWLAT_METADATA_SIZE),
          memory_(size_t{stride_} * (slot + 1)), slot_size_(slot_size) {
        message_.slot = slot;
        frame.copy(data(), slot_size);
    }

    char *data() { return &memory_[memory_.size() - stride_]; }

    int check_crc(const WireMetadata &wire, lowlat_metadata &read) {
        uint32_t unreleased = ~message_.sequence;
        lowlat_channel channel{};
        channel.ring.rx_slots = reinterpret_cast<uint8_t *>(memory_.data());
        channel.ring.marks = &unreleased;
        channel.ring.rx_next = 1;
        channel.ring.slot_size = slot_size_;
        channel.ring.stride = stride_;
        channel.metadata_offset = offset_;
        std::memcpy(data() + offset_, &wire, sizeof(wire));
        require(lowlat_get_metadata(&channel, &message_, &read) == 0, "any metadata can be read");
        return lowlat_check_crc(&channel, &message_);
    }

private:
    uint32_t offset_, stride_;
    std::vector<char> memory_;
    uint32_t slot_size_;
    lowlat_message message_{};
};

void check_metadata(std::string_view input) {
    const uint32_t slot_size = take<uint16_t>(input) % 1024U + 1;
    const uint32_t slot = take<uint8_t>(input) % 4U;
    const auto damaged_bit = take<uint16_t>(input);
    auto wire = take<WireMetadata>(input);
    HeldFrame frame(slot_size, slot, input);

    lowlat_metadata read{};
    const int result = frame.check_crc(wire, read);
    require(read.flags == be32toh(wire.flags) && read.psn == be32toh(wire.psn) &&
                read.crc == be32toh(wire.crc) && read.frame_ns == be32toh(wire.frame_ns) &&
                read.frame_seconds == be64toh(wire.frame_seconds) &&
                read.bytes_written == be64toh(wire.bytes_written) &&
                read.frame_number == be16toh(wire.frame_number) &&
                read.metadata_seconds == be64toh(wire.metadata_seconds) &&
                read.metadata_ns == be32toh(wire.metadata_ns),
            "each field is the one on the wire");
    const size_t size = std::min<uint64_t>(read.bytes_written, slot_size);
    const uint32_t crc = bitwise_crc({frame.data(), size});
    const bool fits = size == read.bytes_written;
    require(result == (fits && crc == read.crc ? 0 : -EBADMSG), "only a right CRC passes");
    require(result == 0 || is_printable(lowlat_error()), "the error is safe to print");

    wire.crc = htobe32(crc);
    require(frame.check_crc(wire, read) == (fits ? 0 : -EBADMSG), "a whole frame passes");
    if (size == 0)
        return;
    char &damaged = frame.data()[damaged_bit / 8U % size];
    damaged = static_cast<char>(damaged ^ 1 << damaged_bit % 8);
    require(frame.check_crc(wire, read) == -EBADMSG, "a frame with a wrong bit fails");
}

// The steps of core/wire/hsb.c.
lowlat_hsb_surprise arrive(lowlat_hsb &hsb, uint32_t immediate, uint32_t tail) {
    const uint32_t before = hsb.position;
    lowlat_hsb explained = hsb;
    const lowlat_hsb_surprise surprise = lowlat_hsb_explain(&explained, immediate, tail);
    if (lowlat_hsb_follows(&hsb, immediate, tail))
        require(!surprise.invalid && hsb.length == explained.length,
                "the fast path takes only what the slow one would");
    else
        hsb = explained;

    const uint32_t page = immediate & 0xfffU;
    require(lowlat_hsb_last_page(&hsb) < hsb.pages, "the page is one of the slots");
    require(surprise.invalid ||
                (lowlat_hsb_last_page(&hsb) == page && hsb.length <= hsb.shape.frame_size),
            "a frame that is taken is in the slot that it names, and fits");
    require(surprise.invalid || tail == 0 || hsb.length != 0, "a frame with bytes has a length");
    require(hsb.position - before - 1 <= LOWLAT_HSB_PSN_MASK, "the position moves forward");
    return surprise;
}

lowlat_hsb take_numbering(std::string_view &input) {
    lowlat_hsb hsb{};
    hsb.pages = take<uint16_t>(input) % LOWLAT_MAX_HSB_SLOTS + 1U;
    hsb.shape.frame_size = take<uint32_t>(input) % LOWLAT_MAX_SLOT_SIZE + 1;
    return hsb;
}

void check_any_immediates(std::string_view input) {
    lowlat_hsb hsb = take_numbering(input);
    hsb.shape.metadata = take<uint8_t>(input) % 2 != 0;
    hsb.page_only = take<uint8_t>(input) % 2 != 0;
    hsb.shape.sizes = {take<uint8_t>(input) % 33U * 128, take<uint8_t>(input) % 33U * 128};
    while (!input.empty()) {
        // As differences, so that zeros are a frame that follows the last.
        const uint32_t immediate = hsb.expected + take<uint32_t>(input);
        const auto tail = static_cast<uint16_t>(hsb.expected_tail + take<uint16_t>(input));
        if (tail == UINT16_MAX)
            lowlat_hsb_forget(&hsb);
        else
            arrive(hsb, immediate, tail);
    }
}

// A sensor with frames of one packet, of which up to 4095 in a row are lost.
void check_losses(std::string_view input) {
    lowlat_hsb hsb = take_numbering(input);
    hsb.shape.frame_size = hsb.shape.frame_size % 4096 + 1;
    uint32_t psn = take<uint32_t>(input);
    for (uint32_t page = 0, lost = 0; !input.empty();) {
        const auto surprise = arrive(hsb, psn << 12U | page, hsb.shape.frame_size);
        require(surprise.lost == lost && !surprise.resync && !surprise.invalid,
                "lost frames are counted exactly");
        lost = take<uint16_t>(input) % 4096U;
        psn += lost + 1;
        page = (page + lost + 1) % hsb.pages;
    }
}

} // namespace

void check(std::string_view input) {
    constexpr std::array checks = {check_metadata, check_any_immediates, check_losses};
    const size_t chosen = take<uint8_t>(input) % checks.size();
    checks.at(chosen)(input);
}

std::vector<std::string> seeds() {
    using namespace std::string_literals;
    WireMetadata wire{};
    wire.bytes_written = htobe64(9);
    const std::string metadata(reinterpret_cast<const char *>(&wire), sizeof(wire));
    return {"\0\x1f\0\1\0\0"s + metadata + "123456789",
            "\1\7\0\xff\xff\x0f\0\1\0\0\x20\0\0\0\0\x80\0"s + std::string(24, '\0'),
            "\2\7\0\x1f\0\0\0\xfe\xff\x0f\0\0\0\5\0\0\0\0\0"s};
}

} // namespace lowlat::fuzz
