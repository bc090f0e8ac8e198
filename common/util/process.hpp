// SPDX-License-Identifier: MIT
// Runs lowlatctl here or on another host, with pipes to its standard input and output.
#pragma once

#include "common/util/handle.hpp"

#include <string>
#include <vector>

namespace lowlat {

class Lowlatctl {
public:
    // `via` is a command that runs it elsewhere, such as "ssh root@spark"; empty for this host.
    Lowlatctl(const std::string &via, const std::vector<std::string> &arguments);
    Lowlatctl(const Lowlatctl &) = delete;
    Lowlatctl &operator=(const Lowlatctl &) = delete;
    Lowlatctl(Lowlatctl &&) = delete;
    Lowlatctl &operator=(Lowlatctl &&) = delete;
    ~Lowlatctl() { finish(); }

    [[nodiscard]] int input() const { return input_.get(); }
    [[nodiscard]] int output() const { return output_.get(); }
    // Fit for a terminal.
    [[nodiscard]] const std::string &command() const { return command_; }

    // Closes both pipes and waits. Returns whether it had succeeded.
    bool finish();

private:
    std::string command_;
    Fd input_;
    Fd output_;
    pid_t child_ = 0;
};

} // namespace lowlat
