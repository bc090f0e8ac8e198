// SPDX-License-Identifier: MIT
#include "common/util/file.hpp"

#include "common/util/failure.hpp"
#include "common/util/handle.hpp"
#include "common/util/units.hpp"

#include <algorithm>
#include <array>
#include <poll.h>
#include <sys/stat.h>

namespace lowlat {
namespace {

[[noreturn]] void refuse(std::string_view name, const std::string &reason) {
    throw Failure(Cause::invalid, "cannot read {}: {}", printable(name), reason);
}

std::string read_to_end(int fd, std::string_view name, size_t most, size_t expected) {
    std::string bytes;
    bytes.reserve(std::min(expected, most));
    std::array<char, 65536> block{};
    for (ssize_t count = 0; (count = read(fd, block.data(), block.size())) != 0;) {
        if (count < 0 && errno == EINTR)
            continue;
        if (count < 0)
            refuse(name, describe_errno(errno));
        if (static_cast<size_t>(count) > most - bytes.size())
            refuse(name, fmt::format("it is larger than {}, which is the limit", show_size(most)));
        bytes.append(block.data(), static_cast<size_t>(count));
    }
    return bytes;
}

} // namespace

std::string read_file(const std::string &path, size_t most) {
    // Opening a named pipe would otherwise wait for a writer, for ever.
    const Fd file(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
    struct stat status {};
    if (!file || fstat(file.get(), &status) != 0 || fcntl(file.get(), F_SETFL, 0) != 0)
        refuse(path, describe_errno(errno));
    const bool is_pipe = S_ISFIFO(status.st_mode);
    if (is_pipe) {
        // Its writer may have been started only just now.
        constexpr int patience_ms = 1000;
        pollfd wanted{.fd = file.get(), .events = POLLIN, .revents = 0};
        poll(&wanted, 1, patience_ms);
    }
    std::string bytes = read_to_end(file.get(), path, most, static_cast<size_t>(status.st_size));
    if (is_pipe && bytes.empty())
        refuse(path, "it is a pipe, and nothing was written to it");
    return bytes;
}

std::string read_standard_input(size_t most) {
    return read_to_end(STDIN_FILENO, "standard input", most, 0);
}

} // namespace lowlat
