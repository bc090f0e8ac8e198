// SPDX-License-Identifier: MIT
// Replies keep their order only within a lane, and an Exchange needs one order. So each reply takes
// the next free number, and each loss that it reveals skips one. That keeps the counts right.
#pragma once

#include "tools/bench/measure/exchange.hpp"

#include <numeric>

namespace lowlat::bench {

// Message n takes lane n % lanes.
class Merge {
public:
    explicit Merge(size_t lanes) : awaited_(lanes) {
        std::iota(awaited_.begin(), awaited_.end(), 0);
    }

    // `sent` counts all messages. Nothing for a reply that was given up, or came twice.
    std::optional<Tag> renumber(size_t lane, Tag tag, uint64_t sent) {
        uint64_t &awaited = awaited_[lane];
        const uint64_t ahead = static_cast<Tag>(tag - awaited);
        if (awaited + ahead >= sent)
            return std::nullopt;
        awaited += ahead + awaited_.size();
        next_ += ahead / awaited_.size();
        return static_cast<Tag>(next_++);
    }

    void give_up_oldest() {
        *std::ranges::min_element(awaited_) += awaited_.size();
        next_++;
    }

private:
    std::vector<uint64_t> awaited_; // the number of each lane's next reply
    uint64_t next_ = 0;
};

} // namespace lowlat::bench
