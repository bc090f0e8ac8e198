// SPDX-License-Identifier: MIT
#pragma once

#include <cstdint>
#include <initializer_list>
#include <random>
#include <vector>

namespace lowlat::test {

// The same choices for a seed with every standard library.
class Random {
public:
    explicit Random(int seed) : generator_(static_cast<uint32_t>(seed)) {}

    uint32_t word() { return static_cast<uint32_t>(generator_()); }
    uint32_t below(size_t limit) { return static_cast<uint32_t>(word() % limit); }
    uint32_t one_of(std::initializer_list<uint32_t> values) {
        return values.begin()[below(values.size())];
    }

    template <typename T> T take_from(std::vector<T> &items) {
        const auto chosen = items.begin() + below(items.size());
        T item = std::move(*chosen);
        items.erase(chosen);
        return item;
    }

private:
    std::mt19937 generator_;
};

} // namespace lowlat::test
