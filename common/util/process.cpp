// SPDX-License-Identifier: MIT
#include "common/util/process.hpp"

#include "common/util/failure.hpp"

#include <algorithm>
#include <array>
#include <fcntl.h>
#include <filesystem>
#include <spawn.h>
#include <sstream>
#include <sys/wait.h>

namespace lowlat {
namespace {

// The one beside this program, so that a build tree works; otherwise the one on PATH.
std::string local_lowlatctl() {
    std::error_code error;
    const auto beside =
        std::filesystem::read_symlink("/proc/self/exe", error).replace_filename("lowlatctl");
    return !error && std::filesystem::exists(beside) ? beside.string() : "lowlatctl";
}

// The end to read, and the end to write.
std::pair<Fd, Fd> make_pipe() {
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0)
        throw Failure(Cause::failed, "cannot make a pipe: {}", describe_errno(errno));
    return {Fd(ends[0]), Fd(ends[1])};
}

} // namespace

Lowlatctl::Lowlatctl(const std::string &via, const std::vector<std::string> &arguments) {
    std::vector<std::string> words;
    std::istringstream stream(via);
    for (std::string word; stream >> word;)
        words.push_back(word);
    words.push_back(words.empty() ? local_lowlatctl() : "lowlatctl");
    words.insert(words.end(), arguments.begin(), arguments.end());
    command_ = printable(fmt::format("{}", fmt::join(words, " ")));
    std::vector<char *> argv(words.size() + 1);
    std::ranges::transform(words, argv.begin(), [](std::string &word) { return word.data(); });

    auto [its_input, input] = make_pipe();
    auto [output, its_output] = make_pipe();
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    const Handle<posix_spawn_file_actions_t, posix_spawn_file_actions_destroy> owner(&actions);
    posix_spawn_file_actions_adddup2(&actions, its_input.get(), STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, its_output.get(), STDOUT_FILENO);
    if (const int error = posix_spawnp(&child_, argv[0], &actions, nullptr, argv.data(), environ))
        throw Failure(Cause::failed, "cannot run {}: {}", quote(words[0]), describe_errno(error));
    input_ = std::move(input);
    output_ = std::move(output);
}

bool Lowlatctl::finish() {
    input_ = Fd();
    output_ = Fd();
    const pid_t child = std::exchange(child_, 0);
    int status = 0;
    return child != 0 && waitpid(child, &status, 0) == child && status == 0;
}

} // namespace lowlat
