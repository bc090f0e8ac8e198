// SPDX-License-Identifier: MIT
// What `tune apply` was asked for. It is all of tune.conf, and the head of the journal.
#pragma once

#include "common/host/files.hpp"

namespace lowlat::sys {

// In /run, so that it lasts exactly as long as the values that it records.
inline constexpr const char *journal_folder = "/run/lowlat-tune";
inline constexpr const char *journal_path = "/run/lowlat-tune/journal";

inline constexpr size_t largest_tuning = size_t{64} << 10U;
inline constexpr size_t largest_journal = size_t{64} << 20U;

struct Tuning {
    std::vector<uint32_t> cpus; // the poller's first
    uint64_t huge_pages = 0;

    bool operator==(const Tuning &) const = default;
};

std::string write_tuning(const Tuning &tuning);

// Takes the tuning off the front of `text`. It throws, naming `file`, if there is none.
Tuning take_tuning(std::string_view &text, const std::string &file);

// The same for a file that may hold nothing else.
Tuning parse_tuning(std::string_view text, const std::string &file);

// Nothing if none is applied, or if the journal cannot be understood.
std::optional<Tuning> applied_tuning(const Files &files);

} // namespace lowlat::sys
