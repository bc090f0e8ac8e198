// SPDX-License-Identifier: MIT
// The file that a channel last replaced. Its pages are charged to lowlatd, and a client could
// damage and keep one such file after another; so each is emptied before the next is made.
#pragma once

#include "common/util/handle.hpp"

#include <chrono>
#include <future>

namespace lowlat {

class OldMemory {
public:
    // Does not wait, since a client can hold the file's lock for as long as it likes.
    void empty(Fd file);

    // Tries once more if that failed. Throws std::system_error if it fails or takes too long.
    void expect_emptied();

private:
    void start();
    [[nodiscard]] bool is_emptied() const;

    std::shared_ptr<Fd> file_; // closed once it is empty
    std::future<void> attempt_;
    std::chrono::steady_clock::time_point deadline_;
};

} // namespace lowlat
