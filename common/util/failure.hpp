// SPDX-License-Identifier: MIT
// A failure that a person will read, and how it travels: as an exit status, errno or D-Bus error.
#pragma once

#include <fmt/format.h>

#include <stdexcept>
#include <string>
#include <string_view>

namespace lowlat {

enum class Cause { invalid, not_found, exists, denied, busy, failed };

class Failure : public std::runtime_error {
public:
    template <typename... Args>
    Failure(Cause cause, fmt::format_string<Args...> format, Args &&...args)
        : std::runtime_error(fmt::format(format, std::forward<Args>(args)...)), cause_(cause) {}

    [[nodiscard]] Cause cause() const { return cause_; }
    [[nodiscard]] int exit_status() const { return cause_ == Cause::invalid ? 2 : 1; }
    [[nodiscard]] int error_number() const;
    [[nodiscard]] const char *bus_error() const;

private:
    Cause cause_;
};

Cause cause_of_bus_error(std::string_view name);

std::string describe_errno(int number);

// Text from outside, made safe for a terminal, a log line and D-Bus: other bytes become \xNN.
std::string printable(std::string_view text);

// The same in single quotes, and cut short if it is long.
std::string quote(std::string_view text);

// Throws if anything that was printed has not been written.
void flush_output();

// Runs a program's body; a failure becomes one line on standard error, and an exit status.
int run_main(const char *program, int (*body)(int, char **), int argc, char **argv) noexcept;

} // namespace lowlat
