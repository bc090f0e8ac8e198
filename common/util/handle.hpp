// SPDX-License-Identifier: MIT
// Owning types for C handles.
#pragma once

#include <cerrno>
#include <fcntl.h>
#include <memory>
#include <system_error>
#include <unistd.h>
#include <utility>

namespace lowlat {

template <auto release> struct Releaser {
    template <typename T> void operator()(T *handle) const { (void)release(handle); }
};

template <typename T, auto release> using Handle = std::unique_ptr<T, Releaser<release>>;

class Fd {
public:
    Fd() = default;
    explicit Fd(int fd) : fd_(fd) {}
    Fd(const Fd &) = delete;
    Fd &operator=(const Fd &) = delete;
    Fd(Fd &&other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
    Fd &operator=(Fd &&other) noexcept {
        std::swap(fd_, other.fd_);
        return *this;
    }
    ~Fd() {
        if (fd_ >= 0)
            ::close(fd_);
    }

    [[nodiscard]] int get() const { return fd_; }
    explicit operator bool() const { return fd_ >= 0; }

    [[nodiscard]] static Fd duplicate(int fd) {
        Fd copy(fcntl(fd, F_DUPFD_CLOEXEC, 0));
        if (!copy)
            throw std::system_error(errno, std::generic_category(), "copying a descriptor");
        return copy;
    }
    [[nodiscard]] Fd duplicate() const { return duplicate(fd_); }

private:
    int fd_ = -1;
};

} // namespace lowlat
