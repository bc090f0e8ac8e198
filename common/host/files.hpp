// SPDX-License-Identifier: MIT
// The kernel's small files, under a root that tests can move.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace lowlat::sys {

// Paths start with a slash. What is missing or forbidden reads as nothing.
class Files {
public:
    Files() = default;
    explicit Files(std::string root) : root_(std::move(root)) {}

    [[nodiscard]] std::string path(const std::string &name) const { return root_ + name; }
    [[nodiscard]] bool exists(const std::string &name) const;
    [[nodiscard]] std::optional<std::string> bytes(const std::string &name,
                                                   size_t most = size_t{64} << 20U) const;
    // Trimmed.
    [[nodiscard]] std::string text(const std::string &name) const;
    [[nodiscard]] std::optional<uint64_t> number(const std::string &name) const;
    // Sorted as versions are, so that 2 comes before 10.
    [[nodiscard]] std::vector<std::string> list(const std::string &folder) const;
    // With every link followed, and the root still in front.
    [[nodiscard]] std::string resolve(const std::string &name) const;
    // The last part of that.
    [[nodiscard]] std::string link_name(const std::string &name) const;

    // These return 0 or an errno value. Only replace() makes a file, whole or not at all.
    [[nodiscard]] int write(const std::string &name, std::string_view text) const;
    [[nodiscard]] int replace(const std::string &name, std::string_view text) const;

private:
    std::string root_;
};

} // namespace lowlat::sys
