// SPDX-License-Identifier: MIT
#include "user/old_memory.hpp"

#include "user/core.hpp"
#include "user/thread.hpp"

#include <array>
#include <spawn.h>
#include <sys/stat.h>
#include <sys/wait.h>

namespace lowlat {
namespace {

constexpr std::chrono::seconds patience(5);

// No signal ends a wait for the lock. So another program waits, or lowlatd could not exit.
bool punch_out(const Fd &file) {
    struct stat status {};
    posix_spawn_file_actions_t actions;
    if (fstat(file.get(), &status) != 0 || posix_spawn_file_actions_init(&actions) != 0)
        return false;
    const Handle<posix_spawn_file_actions_t, posix_spawn_file_actions_destroy> owner(&actions);

    std::array<std::string, 4> words{"fallocate", "--punch-hole",
                                     "--length=" + std::to_string(status.st_size),
                                     "/proc/self/fd/0"};
    const std::array<char *, 5> command{words[0].data(), words[1].data(), words[2].data(),
                                        words[3].data(), nullptr};
    pid_t child = 0;
    int result = 0;
    return posix_spawn_file_actions_adddup2(&actions, file.get(), STDIN_FILENO) == 0 &&
           posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1) == 0 &&
           posix_spawnp(&child, command[0], &actions, nullptr, command.data(), environ) == 0 &&
           TEMP_FAILURE_RETRY(waitpid(child, &result, 0)) == child && result == 0;
}

} // namespace

void OldMemory::empty(Fd file) {
    file_ = std::make_shared<Fd>(std::move(file));
    start();
}

void OldMemory::start() {
    std::packaged_task<void()> attempt([file = file_] {
        if (punch_out(*file))
            *file = Fd();
    });
    attempt_ = attempt.get_future();
    deadline_ = std::chrono::steady_clock::now() + patience;
    try {
        user::start_thread("lowlat-emptier", std::move(attempt)).detach();
    } catch (const std::system_error &) {
        // The attempt has failed, as expect_emptied() will find.
    }
}

bool OldMemory::is_emptied() const {
    if (attempt_.wait_until(deadline_) != std::future_status::ready)
        user::fail(EBUSY, "its memory is damaged again, and a former client holds a lock on the "
                          "last; end that process, or make the channel anew");
    return !*file_;
}

void OldMemory::expect_emptied() {
    if (!file_ || is_emptied())
        return;
    start();
    if (!is_emptied())
        user::fail(EIO, "its memory is damaged again, and running fallocate(1) to empty the last "
                        "failed");
}

} // namespace lowlat
