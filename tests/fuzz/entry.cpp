// SPDX-License-Identifier: MIT
// libFuzzer's entry points.
#include "tests/fuzz/target.hpp"

#include <fstream>

// libFuzzer leaves flags with two dashes alone, and reads its folders only after this.
extern "C" int LLVMFuzzerInitialize(const int *argc, char ***argv) {
    constexpr std::string_view flag = "--write-seeds=";
    for (const std::string_view word : std::vector(*argv, *argv + *argc)) {
        if (!word.starts_with(flag))
            continue;
        size_t count = 0;
        for (const std::string &seed : lowlat::fuzz::seeds()) {
            std::ofstream file(fmt::format("{}/seed-{}", word.substr(flag.size()), count++));
            lowlat::fuzz::require((file << seed).flush().good(), "the seeds can be written");
        }
    }
    return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const char *data, size_t size) {
    lowlat::fuzz::check({data, size});
    return 0;
}
