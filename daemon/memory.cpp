// SPDX-License-Identifier: MIT
#include "daemon/memory.hpp"

#include "model/failure.hpp"
#include "model/units.hpp"

#include <fcntl.h>
#include <linux/memfd.h>
#include <sys/mman.h>
#include <sys/stat.h>

namespace lowlat {
namespace {

constexpr uint64_t huge_page = uint64_t{2} << 20U;

[[noreturn]] void fail(const char *what, uint64_t size) {
    const int number = errno;
    throw Failure(Cause::failed, "cannot {} {} of channel memory: {}", what, show_size(size),
                  describe_errno(number));
}

} // namespace

void ChannelMemory::Unmap::operator()(void *address) const { munmap(address, size); }

ChannelMemory::ChannelMemory(Fd file, size_t size, int flags)
    : file_(std::move(file)), mapping_(nullptr, Unmap{size}) {
    void *address = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED | flags, file_.get(), 0);
    if (address == MAP_FAILED)
        fail("map", size);
    mapping_.reset(address);
}

ChannelMemory ChannelMemory::create_with(const std::string &name, uint64_t size, unsigned flags) {
    Fd file(memfd_create(("lowlat:" + name).c_str(), MFD_CLOEXEC | MFD_ALLOW_SEALING | flags));
    if (!file || ftruncate(file.get(), static_cast<off_t>(size)) != 0 ||
        fcntl(file.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0)
        fail("make", size);
    return {std::move(file), size, 0};
}

ChannelMemory ChannelMemory::create(const std::string &name, uint64_t size) {
    if (size >= huge_page) {
        try {
            return create_with(name, (size + huge_page - 1) / huge_page * huge_page,
                               MFD_HUGETLB | MFD_HUGE_2MB);
        } catch (const Failure &) {
            // Mapping reserves the huge pages, and there are too few.
        }
    }
    return create_with(name, size, 0);
}

ChannelMemory ChannelMemory::map(Fd file) {
    struct stat status {};
    if (fstat(file.get(), &status) != 0)
        fail("size", 0);
    // With no reservation, so that a hole is for the module to find, not a reason to fail here.
    return {std::move(file), static_cast<size_t>(status.st_size), MAP_NORESERVE};
}

lowlat_ioc_memory ChannelMemory::for_ioctl() const {
    return {
        .address = reinterpret_cast<uintptr_t>(mapping_.get()), .fd = file_.get(), .reserved = 0};
}

} // namespace lowlat
