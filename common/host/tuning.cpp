// SPDX-License-Identifier: MIT
#include "common/host/tuning.hpp"

#include "common/host/cpu_set.hpp"
#include "common/util/failure.hpp"
#include "common/util/units.hpp"
#include "common/util/words.hpp"

namespace lowlat::sys {
namespace {

constexpr std::string_view format_version = "1";

// The next that is more than a comment.
std::string_view take_line(std::string_view &text) {
    while (!text.empty()) {
        auto line = take(text, '\n');
        if (line = trim(take(line, '#')); !line.empty())
            return line;
    }
    return "";
}

std::string_view take_value(std::string_view &text, std::string_view key, const std::string &file) {
    const auto line = take_line(text);
    if (!line.starts_with(key))
        throw Failure(Cause::invalid,
                      "{} has {} where a line '{} ...' belongs; `lowlatctl tune apply` writes it",
                      printable(file), quote(line), key);
    return after(line, key);
}

} // namespace

std::string write_tuning(const Tuning &tuning) {
    return fmt::format("lowlat-tune {}\ncpus {}\nhuge-pages {}\n", format_version,
                       fmt::join(tuning.cpus, ","), tuning.huge_pages);
}

Tuning take_tuning(std::string_view &text, const std::string &file) {
    if (text.starts_with("\xef\xbb\xbf"))
        text.remove_prefix(3);
    if (const auto version = take_value(text, "lowlat-tune", file); version != format_version)
        throw Failure(Cause::invalid,
                      "{} has version {}, and this lowlatctl reads version {}; use the release "
                      "that wrote it",
                      printable(file), quote(version), format_version);
    const auto list = take_value(text, "cpus", file);
    const auto cpus = parse_cpu_order(list);
    if (!cpus || cpus->empty())
        throw Failure(Cause::invalid, "{}: cpus {} is not valid; use a list such as 19,18",
                      printable(file), quote(list));
    const auto count = take_value(text, "huge-pages", file);
    const auto pages = parse_number(count);
    if (!pages)
        throw Failure(Cause::invalid, "{}: huge-pages {} is not valid; use a whole number",
                      printable(file), quote(count));
    return {*cpus, *pages};
}

Tuning parse_tuning(std::string_view text, const std::string &file) {
    Tuning tuning = take_tuning(text, file);
    if (const auto line = take_line(text); !line.empty())
        throw Failure(Cause::invalid, "{}: {} is not valid after huge-pages; remove it",
                      printable(file), quote(line));
    return tuning;
}

std::optional<Tuning> applied_tuning(const Files &files) {
    const auto journal = files.bytes(journal_path, largest_tuning);
    if (!journal)
        return std::nullopt;
    try {
        std::string_view text = *journal;
        return take_tuning(text, journal_path);
    } catch (const Failure &) {
        return std::nullopt;
    }
}

} // namespace lowlat::sys
