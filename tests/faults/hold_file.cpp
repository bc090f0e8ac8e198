// SPDX-License-Identifier: MIT
// Holds a file's lock until it is killed, by writing from a page whose fault is never served.
#include "tests/faults/programs.hpp"

#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

namespace lowlat::test {

void hold_file(const Arguments &arguments) {
    const Fd file(check_call(open(arguments.at(0).c_str(), O_RDWR), "open"));
    const Fd faults(static_cast<int>(check_call(syscall(SYS_userfaultfd, 0), "userfaultfd")));
    const auto size = static_cast<size_t>(getpagesize());
    void *page = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    uffdio_api api{.api = UFFD_API, .features = 0, .ioctls = 0};
    uffdio_register missing{.range = {reinterpret_cast<uintptr_t>(page), size},
                            .mode = UFFDIO_REGISTER_MODE_MISSING,
                            .ioctls = 0};
    check_call(ioctl(faults.get(), UFFDIO_API, &api), "UFFDIO_API");
    check_call(ioctl(faults.get(), UFFDIO_REGISTER, &missing), "UFFDIO_REGISTER");
    require(false, "the write ended with {}", write(file.get(), page, 1));
}

} // namespace lowlat::test
