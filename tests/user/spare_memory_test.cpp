// SPDX-License-Identifier: MIT
#include "tests/catch.hpp"
#include "tests/fake/temporary_directory.hpp"
#include "user/spare_memory.hpp"

#include <fstream>

namespace lowlat::test {
namespace {

TEST_CASE("the spare memory is the least that the host and each cgroup above the process have") {
    const TemporaryDirectory root;
    const auto write = [&](const std::string &name, const std::string &text) {
        std::filesystem::create_directories((root.path() / name).parent_path());
        std::ofstream(root.path() / name) << text;
    };
    CHECK(spare_memory(root.path()) == UINT64_MAX);

    write("proc/meminfo", "MemTotal: 99 kB\nMemAvailable:   8 kB\nSwapFree: 2 kB\n");
    write("proc/self/cgroup", "1:name=systemd:/other\n0::/system.slice/lowlatd.service\n");
    write("sys/fs/cgroup/system.slice/lowlatd.service/memory.max", "max\n");
    CHECK(spare_memory(root.path()) == 10240);

    // The page cache would be given up first.
    write("sys/fs/cgroup/system.slice/memory.max", "5000\n");
    write("sys/fs/cgroup/system.slice/memory.current", "4000\n");
    write("sys/fs/cgroup/system.slice/memory.stat",
          "shmem 900\nactive_file 200\ninactive_file 30\n");
    CHECK(spare_memory(root.path()) == 1230);

    write("sys/fs/cgroup/system.slice/memory.current", "6000\n");
    CHECK(spare_memory(root.path()) == 0);
}

} // namespace
} // namespace lowlat::test
