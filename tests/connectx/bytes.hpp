// SPDX-License-Identifier: MIT
// Bounds-checked access to the card's structures, which are all big-endian.
#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <cstdint>
#include <span>
#include <stdexcept>
#include <vector>

namespace lowlat::connectx {

// Something that no driver or program should ever do to a card. It fails the test.
class Fault : public std::runtime_error {
public:
    template <typename... Arguments>
    explicit Fault(fmt::format_string<Arguments...> form, Arguments &&...arguments)
        : std::runtime_error(fmt::format(form, std::forward<Arguments>(arguments)...)) {}
};

using Bytes = std::vector<uint8_t>;
using View = std::span<const uint8_t>;
using Span = std::span<uint8_t>;

// Bit 0 is the top bit of the first byte, as in the card's manual.
struct Field {
    size_t bit;
    size_t width;
};

constexpr Field byte_field(size_t offset, size_t size) { return {offset * 8, size * 8}; }

template <typename T> std::span<T> part(std::span<T> whole, size_t offset, size_t size) {
    if (offset > whole.size() || size > whole.size() - offset)
        throw Fault("{} bytes at {} lie outside a structure of {}", size, offset, whole.size());
    return whole.subspan(offset, size);
}

template <typename T> std::span<T> part(std::span<T> whole, Field field) {
    return part(whole, field.bit / 8, (field.bit % 8 + field.width + 7) / 8);
}

template <typename T> std::span<T> rest(std::span<T> whole, size_t offset) {
    return part(whole, offset, whole.size() - std::min(offset, whole.size()));
}

inline uint64_t get64(View whole, Field field) {
    uint64_t value = 0;
    for (const uint8_t byte : part(whole, field))
        value = value << 8U | byte;
    value >>= (8 - (field.bit + field.width) % 8) % 8;
    return field.width == 64 ? value : value & ((1ULL << field.width) - 1);
}

inline uint32_t get(View whole, Field field) { return static_cast<uint32_t>(get64(whole, field)); }

inline void set(Span whole, Field field, uint64_t value) {
    const Span bytes = part(whole, field);
    for (size_t bit = field.bit % 8 + field.width; bit-- != field.bit % 8; value >>= 1U) {
        const unsigned mask = 0x80U >> bit % 8;
        uint8_t &byte = bytes[bit / 8];
        byte = static_cast<uint8_t>((value & 1U) != 0 ? byte | mask : byte & ~mask);
    }
}

inline void copy(View from, Span to) { std::ranges::copy(from, part(to, 0, from.size()).begin()); }

inline Bytes bytes_of(View view) { return {view.begin(), view.end()}; }

} // namespace lowlat::connectx
