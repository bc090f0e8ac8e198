// SPDX-License-Identifier: MIT
#include "user/memory.hpp"

#include "user/core.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <fcntl.h>
#include <mutex>
#include <sys/mman.h>
#include <vector>

namespace lowlat::user {
namespace {

struct Guard {
    std::atomic<uint8_t *> base;
    std::atomic<size_t> size;
    std::atomic<bool> tripped;
};

// NOLINTBEGIN(*-non-const-global-variables): a signal handler reads them
std::array<Guard, LOWLAT_MAX_CHANNELS + 1> guards; // one more, for a replacement
struct sigaction earlier_action;
// NOLINTEND(*-non-const-global-variables)

// A hole in huge pages cannot be filled once the pool is empty. The poller then carries on in
// private memory, and the next client gets a fresh file.
void on_bus_error(int /*number*/, siginfo_t *info, void * /*context*/) {
    const auto address = reinterpret_cast<uintptr_t>(info->si_addr);
    for (Guard &guard : guards) {
        uint8_t *base = guard.base;
        if (base != nullptr && address - reinterpret_cast<uintptr_t>(base) < guard.size &&
            mmap(base, guard.size, PROT_READ | PROT_WRITE,
                 MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0) == base) {
            guard.tripped = true;
            return;
        }
    }
    sigaction(SIGBUS, &earlier_action, nullptr);
}

size_t raise_guard(const Memfd &file) {
    static std::once_flag installed;
    std::call_once(installed, [] {
        struct sigaction action {};
        action.sa_sigaction = on_bus_error;
        action.sa_flags = SA_SIGINFO;
        sigaction(SIGBUS, &action, &earlier_action);
    });
    for (size_t index = 0; index < guards.size(); index++) {
        if (size_t none = 0; guards.at(index).size.compare_exchange_strong(none, file.size())) {
            guards.at(index).tripped = false;
            guards.at(index).base = file.base();
            return index;
        }
    }
    fail(ENOSPC, "guarding its memory");
}

// Locking may pass the user's limit, and is only worth a try: a NIC pins what it uses.
void make_resident(const Memfd &file) {
    file.populate();
    (void)mlock(file.base(), file.size());
}

bool is_wholly_mapped(const Memfd &file) {
    constexpr uint64_t present_or_moving = uint64_t{3} << 62U;
    const auto page = static_cast<size_t>(getpagesize());
    std::vector<uint64_t> entries(file.size() / page);
    const auto bytes = static_cast<ssize_t>(entries.size() * sizeof(uint64_t));
    const auto first = reinterpret_cast<uintptr_t>(file.base()) / page * sizeof(uint64_t);

    const Fd table(open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC));
    // Where nothing can be seen, a new rkey at every attach would be the greater harm.
    if (pread(table.get(), entries.data(), static_cast<size_t>(bytes), static_cast<off_t>(first)) !=
        bytes)
        return true;
    return std::ranges::all_of(entries,
                               [](uint64_t entry) { return (entry & present_or_moving) != 0; });
}

} // namespace

Memory::Memory(const std::string &name, uint64_t size)
    : file_(Memfd::create(name, size)), guard_(raise_guard(file_)) {
    make_resident(file_);
}

Memory::~Memory() {
    guards.at(guard_).base = nullptr;
    guards.at(guard_).size = 0;
}

// A hole is unmapped from every mapping. Nothing touches this one, so here it stays unmapped.
void Memory::watch_for_holes() {
    witness_ = Memfd::map(file_.share());
    make_resident(*witness_);
}

bool Memory::damaged() const {
    return guards.at(guard_).tripped || (witness_ && !is_wholly_mapped(*witness_));
}

} // namespace lowlat::user
