// SPDX-License-Identifier: MIT
#include "common/config/toml_bounds.hpp"

#include <algorithm>
#include <set>

namespace lowlat {
namespace {

// The index of the closing quote, or the line's size.
size_t end_of_string(std::string_view line, size_t opening) {
    size_t at = opening + 1;
    while (at < line.size() && line[at] != line[opening])
        at += line[at] == '\\' && line[opening] == '"' ? 2U : 1U;
    return std::min(at, line.size());
}

class Census {
public:
    void read(std::string_view line) {
        size_t key_at = 0;
        for (size_t at = 0; at < line.size() && line[at] != '#' && !is_too_large(); at++) {
            const char c = line[at];
            if (c == '"' || c == '\'') {
                at = end_of_string(line, at);
            } else if (c == '.') {
                dots_++;
                tables_.emplace(scope_, line.substr(key_at, at - key_at));
            } else if (c == '{' || (c == '[' && line.find_first_not_of(" \t") == at)) {
                scope_++;
                key_at = at + 1;
            } else if (c == ',' || c == '=' || (at == key_at && (c == ' ' || c == '\t'))) {
                key_at = at + 1;
            }
        }
    }

    [[nodiscard]] bool is_too_large() const {
        return tables_.size() > most_toml_tables || dots_ > most_toml_dots;
    }

private:
    // A key's text up to a dot names a table, within the latest header or inline table.
    std::set<std::pair<size_t, std::string_view>> tables_;
    size_t scope_ = 0;
    size_t dots_ = 0;
};

} // namespace

std::optional<uint32_t> line_with_too_many_keys(std::string_view text) {
    Census census;
    for (uint32_t number = 1; !text.empty(); number++) {
        const size_t length = std::min(text.find('\n'), text.size());
        census.read(text.substr(0, length));
        if (census.is_too_large())
            return number;
        text.remove_prefix(std::min(length + 1, text.size()));
    }
    return std::nullopt;
}

} // namespace lowlat
