// SPDX-License-Identifier: MIT
// The prefixes that launchers put on each line of a command's output:
//
//   node01: ...          pdsh and clush
//    3: ...              srun --label
//   [1,3]<stdout>:...    Open MPI's mpirun --tag-output
//   [3] ...              MPICH's mpirun -prepend-rank
#include "common/util/failure.hpp"
#include "common/util/words.hpp"
#include "tools/doctor/hardware.hpp"
#include "tools/doctor/input.hpp"
#include "tools/doctor/text.hpp"

#include <algorithm>

namespace lowlat::doctor {
namespace {

constexpr size_t longest_prefix = 128;

struct Prefixed {
    std::string_view label, rest;
};

bool skip(std::string_view &text, std::string_view start) {
    const bool found = text.starts_with(start);
    text.remove_prefix(found ? start.size() : 0);
    return found;
}

std::optional<Prefixed> take_prefix(std::string_view line) {
    line.remove_prefix(std::min(line.find_first_not_of(' '), line.size()));
    const bool bracketed = skip(line, "[");
    const auto head = line.substr(0, longest_prefix);
    const auto *end = std::ranges::find_if(head, [&](char c) {
        return bracketed ? c == ']' || c == ' ' || c == ':' : !is_hostname_character(c);
    });
    const std::string_view label(head.begin(), end);
    line.remove_prefix(label.size());
    if (label.empty() || !skip(line, bracketed ? "]" : ":"))
        return std::nullopt;
    if (bracketed) {
        for (const char *mark : {"<stdout>", "<stderr>", ":"})
            skip(line, mark);
    }
    if (!skip(line, " ") && !bracketed && !line.empty())
        return std::nullopt;
    return Prefixed{label, line};
}

// "State: Active" looks like a line from pdsh too. So a label counts only if, on some line, it is
// followed by the start of something that doctor reads.
bool starts_output(std::string_view raw) {
    const auto line = sys::trim(raw);
    for (const char *start : {R"("format":)", R"({"format":)", "<system", "ACSCtl:", "GPU0", "CA '",
                              "CA: '", "hca_id:", "Infiniband device '", "No IB devices",
                              "Failed to get IB", "Failed to open device"})
        if (line.starts_with(start))
            return true;
    const auto first = line.substr(0, line.find_first_of(" /"));
    return parse_address(first) && sys::contains(line, ": ");
}

// Empty unless the label is a rank, such as "3" or "1,3".
std::string_view rank_in(std::string_view label) {
    const auto last = label.substr(label.rfind(',') + 1);
    return last.find_first_not_of("0123456789") == not_found ? last : "";
}

// Each with its place in the order of first appearance.
std::map<std::string_view, size_t> find_labels(std::string_view text) {
    std::map<std::string_view, size_t> labels;
    while (!text.empty()) {
        if (const auto line = take_prefix(sys::take(text, '\n')); line && starts_output(line->rest))
            labels.try_emplace(line->label, labels.size());
        check_host_count(labels.size());
    }
    return labels;
}

} // namespace

std::vector<HostText> split_by_prefix(std::string_view text) {
    const auto labels = find_labels(text);
    if (labels.empty())
        return {};
    // With one label, the lines that lack it are that host's too. Otherwise they come last.
    const bool several = labels.size() > 1;
    std::vector<HostText> parts(several ? labels.size() + 1 : 1);
    for (const auto &[label, place] : labels) {
        if (const auto rank = rank_in(label); rank.empty())
            parts[place].name = printable(label);
        else if (several)
            parts[place].name = fmt::format("rank {}", rank);
    }

    while (!text.empty()) {
        const bool has_newline = text.find('\n') != not_found;
        const auto line = sys::take(text, '\n');
        const auto prefixed = take_prefix(line);
        const auto found = prefixed ? labels.find(prefixed->label) : labels.end();
        std::string &part = (found == labels.end() ? parts.back() : parts[found->second]).text;
        part += found == labels.end() ? line : prefixed->rest;
        part += has_newline ? "\n" : "";
    }
    return parts;
}

} // namespace lowlat::doctor
