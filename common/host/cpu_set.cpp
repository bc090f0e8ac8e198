// SPDX-License-Identifier: MIT
#include "common/host/cpu_set.hpp"

#include "common/util/units.hpp"
#include "common/util/words.hpp"

#include <fmt/format.h>

#include <array>
#include <cerrno>
#include <sched.h>

namespace lowlat::sys {

std::optional<std::vector<uint32_t>> parse_cpu_order(std::string_view text) {
    std::vector<uint32_t> cpus;
    std::vector<bool> seen(most_cpus);
    for (const auto range : split(text, ",")) {
        const size_t dash = range.find('-');
        const auto first = parse_number(trim(range.substr(0, dash)));
        const auto last =
            dash == std::string_view::npos ? first : parse_number(trim(range.substr(dash + 1)));
        if (!first || !last || *first > *last || *last >= most_cpus)
            return std::nullopt;
        for (auto cpu = static_cast<uint32_t>(*first); cpu <= *last; cpu++) {
            if (!seen[cpu])
                cpus.push_back(cpu);
            seen[cpu] = true;
        }
    }
    return cpus;
}

CpuSet parse_cpu_list(std::string_view text) {
    const auto cpus = parse_cpu_order(text);
    return cpus ? CpuSet(cpus->begin(), cpus->end()) : CpuSet();
}

CpuSet parse_cpu_mask(std::string_view text) {
    CpuSet cpus;
    const auto words = split(trim(text), ",");
    for (size_t index = 0; index < words.size(); index++) {
        const auto word = parse_hex(words[words.size() - 1 - index]);
        if (!word || index >= most_cpus / 32)
            return {};
        for (uint32_t bit = 0; bit < 32; bit++)
            if ((*word >> bit & 1U) != 0)
                cpus.insert(static_cast<uint32_t>(index) * 32 + bit);
    }
    return cpus;
}

std::string write_cpu_list(const CpuSet &cpus) {
    std::string text;
    for (auto next = cpus.begin(); next != cpus.end();) {
        const uint32_t first = *next;
        uint32_t last = first;
        while (++next != cpus.end() && *next == last + 1)
            last++;
        text += fmt::format("{}{}", text.empty() ? "" : ",", first);
        if (last != first)
            text += fmt::format("-{}", last);
    }
    return text;
}

std::string write_cpu_mask(const CpuSet &cpus) {
    std::vector<uint32_t> words(cpus.empty() ? 1 : *cpus.rbegin() / 32 + 1);
    for (const uint32_t cpu : cpus)
        words[cpu / 32] |= 1U << cpu % 32;
    std::string text = fmt::format("{:x}", words.back());
    for (size_t index = words.size() - 1; index-- > 0;)
        text += fmt::format(",{:08x}", words[index]);
    return text;
}

CpuSet without(CpuSet cpus, const CpuSet &others) {
    std::erase_if(cpus, [&](uint32_t cpu) { return others.contains(cpu); });
    return cpus;
}

CpuSet shared(CpuSet cpus, const CpuSet &others) {
    std::erase_if(cpus, [&](uint32_t cpu) { return !others.contains(cpu); });
    return cpus;
}

int set_affinity(uint32_t thread, const CpuSet &cpus) {
    std::array<cpu_set_t, most_cpus / CPU_SETSIZE> mask{};
    for (const uint32_t cpu : cpus)
        CPU_SET_S(cpu, sizeof(mask), mask.data());
    return sched_setaffinity(static_cast<pid_t>(thread), sizeof(mask), mask.data()) == 0 ? 0
                                                                                         : errno;
}

} // namespace lowlat::sys
