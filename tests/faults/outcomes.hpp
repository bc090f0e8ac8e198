// SPDX-License-Identifier: MIT
#pragma once

#include "tests/faults/program.hpp"

#include <cstring>
#include <map>

namespace lowlat::test {

// What became of many random requests. A run that never met one of the expected answers was too
// narrow to prove anything.
class Outcomes {
public:
    void add(const std::string &outcome) { counts_[outcome]++; }
    void add(int result) { add(result >= 0 ? "done" : strerrorname_np(-result)); }

    void expect(std::initializer_list<const char *> outcomes) const {
        for (const auto &[outcome, count] : counts_)
            fmt::print("{} {}; ", count, outcome);
        fmt::print("\n");
        for (const char *outcome : outcomes)
            require(counts_.contains(outcome), "no request ended with {}", outcome);
    }

private:
    std::map<std::string, size_t> counts_;
};

} // namespace lowlat::test
