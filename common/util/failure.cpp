// SPDX-License-Identifier: MIT
#include "common/util/failure.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <fcntl.h>
#include <system_error>
#include <unistd.h>

namespace lowlat {
namespace {

struct Forms {
    Cause cause;
    int error_number;
    const char *bus_error;
};

constexpr std::array forms = {
    Forms{Cause::invalid, EINVAL, "org.lowlat.Error.Invalid"},
    Forms{Cause::not_found, ENOENT, "org.lowlat.Error.NotFound"},
    Forms{Cause::exists, EEXIST, "org.lowlat.Error.Exists"},
    Forms{Cause::denied, EACCES, "org.lowlat.Error.Denied"},
    Forms{Cause::busy, EBUSY, "org.lowlat.Error.Busy"},
    Forms{Cause::failed, EIO, "org.lowlat.Error.Failed"},
};

const Forms &forms_of(Cause cause) { return *std::ranges::find(forms, cause, &Forms::cause); }

// Otherwise the next file to be opened would become one of them. Each is opened the wrong way
// round, so that using it still fails.
void occupy_closed_streams() {
    for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO})
        if (fcntl(stream, F_GETFD) < 0) // NOLINTNEXTLINE(*-cloexec-open): children need them too
            (void)!open("/dev/null", stream == STDIN_FILENO ? O_WRONLY : O_RDONLY);
}

} // namespace

int Failure::error_number() const { return forms_of(cause_).error_number; }

const char *Failure::bus_error() const { return forms_of(cause_).bus_error; }

Cause cause_of_bus_error(std::string_view name) {
    const auto *found = std::ranges::find(forms, name, &Forms::bus_error);
    return found == forms.end() ? Cause::failed : found->cause;
}

std::string describe_errno(int number) { return std::generic_category().message(number); }

std::string printable(std::string_view text) {
    std::string result;
    for (const char c : text) {
        if (c >= ' ' && c <= '~')
            result += c;
        else
            result += fmt::format("\\x{:02x}", static_cast<unsigned char>(c));
    }
    return result;
}

std::string quote(std::string_view text) {
    constexpr size_t longest = 80;
    return "'" + printable(text.substr(0, longest)) + (text.size() > longest ? "...'" : "'");
}

void flush_output() {
    errno = 0;
    if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0)
        throw Failure(Cause::failed, "cannot write the output: {}",
                      describe_errno(errno != 0 ? errno : EIO));
}

int run_main(const char *program, int (*body)(int, char **), int argc, char **argv) noexcept {
    try {
        occupy_closed_streams();
        const int status = body(argc, argv);
        flush_output();
        return status;
    } catch (const std::exception &error) {
        std::fflush(stdout);
        std::fprintf(stderr, "%s: %s\n", program, error.what());
        const auto *failure = dynamic_cast<const Failure *>(&error);
        return failure != nullptr ? failure->exit_status() : 1;
    }
}

} // namespace lowlat
