// SPDX-License-Identifier: MIT
// In an x86-64 guest with the modelled ConnectX: counts the instructions from seeing a frame's
// completion to the first store to the card. It prints lowlat's count, then the plain loop's.
//
// It single-steps one turn that finds nothing and one that finds a frame. Where the two part, the
// completion has been seen. The card's registers are write-protected, so the store ends the trace.
#include "tools/bench/measure/plain_loop.hpp"
#include "tools/fpga/link.hpp"
#include "user/channel.hpp"
#include "user/verbs_queue.hpp"

#include <algorithm>
#include <csignal>
#include <fstream>
#include <sys/mman.h>
#include <x86intrin.h>

namespace lowlat {
namespace {

constexpr uint32_t frame_size = 32;
constexpr uint32_t slots = 1024;
constexpr uint32_t batch = 16;
constexpr uint32_t frames = 21;
constexpr uint64_t trap_flag = 0x100;

// NOLINTBEGIN(cppcoreguidelines-avoid-non-const-global-variables): for the signal handlers
std::vector<std::span<std::byte>> registers;
std::vector<greg_t> addresses;
// NOLINTEND(cppcoreguidelines-avoid-non-const-global-variables)

void protect_registers(int protection) {
    for (const auto page : registers)
        mprotect(page.data(), page.size(), protection);
}

void on_signal(int signal, siginfo_t * /*info*/, void *context) {
    greg_t *saved = static_cast<ucontext_t *>(context)->uc_mcontext.gregs;
    if (signal == SIGTRAP && addresses.size() < addresses.capacity()) {
        addresses.push_back(saved[REG_RIP]);
        return;
    }
    saved[REG_EFL] &= ~static_cast<greg_t>(trap_flag);
    protect_registers(PROT_WRITE);
}

void prepare_to_trace() {
    std::ifstream maps("/proc/self/maps");
    registers.clear();
    for (std::string line; std::getline(maps, line);) {
        std::byte *start = nullptr;
        std::byte *end = nullptr;
        if (line.find(" -w-s ") != std::string::npos && line.find("uverbs") != std::string::npos &&
            std::sscanf(line.c_str(), "%p-%p", &start, &end) == 2)
            registers.emplace_back(start, end);
    }
    if (registers.empty())
        throw std::runtime_error("no ConnectX's registers are mapped");
    addresses.reserve(100'000);
    struct sigaction action {};
    action.sa_sigaction = on_signal;
    action.sa_flags = SA_SIGINFO;
    sigaction(SIGTRAP, &action, nullptr);
    sigaction(SIGSEGV, &action, nullptr);
}

__attribute__((noinline)) std::vector<greg_t> trace(const std::function<void()> &turn) {
    addresses.clear();
    protect_registers(PROT_NONE);
    __writeeflags(__readeflags() | trap_flag);
    turn();
    __writeeflags(__readeflags() & ~trap_flag);
    protect_registers(PROT_WRITE);
    return addresses;
}

// The median over several frames. The model completes a frame before write_staged() returns.
ptrdiff_t count_instructions(fpga::Link &link, const std::function<void()> &turn) {
    prepare_to_trace();
    std::vector<ptrdiff_t> counts;
    uint32_t replies = 0;
    for (uint32_t number = 0; number < frames; number++) {
        const auto idle = trace(turn);
        link.next_frame();
        link.stage_frame(number, number);
        link.write_staged();
        const auto busy = trace(turn);
        counts.push_back(busy.end() - std::ranges::mismatch(busy, idle).in1);
        link.poll([&](auto) { replies++; });
    }
    if (replies != frames)
        throw std::runtime_error("a frame was not answered");
    std::ranges::sort(counts);
    return counts[frames / 2];
}

ptrdiff_t count_plain_loop(const std::string &device) {
    verbs::PlainLoop loop(device, frame_size, slots, batch);
    fpga::Link link(device, loop.target(), frame_size);
    loop.connect(link.address(), link.qpn());
    return count_instructions(link, [&] { loop.turn(); });
}

// The user engine's own queue and turn, on this thread instead of a poller's.
ptrdiff_t count_lowlat(const std::string &device) {
    constexpr uint32_t flags = LOWLAT_SETTING_REFLECT | LOWLAT_SETTING_DIRECT_ON;
    const lowlat_settings settings{LOWLAT_WIRE_HSB, flags, slots, frame_size, batch, 0, 0, 0, {}};
    const lowlat_layout layout = user::plan_layout(settings);
    const Memfd memory = Memfd::create("counted", layout.size);
    std::vector<std::byte> private_memory(lowlat_engine_private_size(&settings, &layout));
    lowlat_os os{-1};
    lowlat_engine engine{};
    lowlat_engine_init(&engine, &settings, &layout, &os, private_memory.data());
    lowlat_engine_set_memory(&engine, memory.base());

    user::Events events;
    user::Member member(engine, nullptr);
    const auto queue = user::open_verbs_queue(
        std::make_shared<user::Device>(device, rdma_port, events), events, {engine, member});
    queue->register_memory(memory.base());
    queue->use_registered_memory();

    const Gid gid = verbs::choose_gid(device, std::nullopt);
    const Observed::Queue made = queue->describe();
    fpga::Link link(device,
                    {gid.address, made.qpn, made.rkey.value_or(0), 0, slots,
                     layout.pair.slot_stride, frame_size},
                    frame_size);
    lowlat_path path{};
    std::ranges::copy(gid.address.gid, std::begin(path.peer_gid));
    path.gid_index = gid.index;
    path.hop_limit = 1;
    path.mtu = 1024;
    path.peer_qpn = link.qpn();
    for (const lowlat_qp_state state : {LOWLAT_QPS_INIT, LOWLAT_QPS_RTR, LOWLAT_QPS_RTS})
        verbs::check(queue->modify(lowlat_plan_transition(settings.wire, state, &path)), "connect");
    lowlat_nic_fill_receives(&engine.nic);
    lowlat_engine_nic_reset(&engine, &path);
    const uint64_t now = user::now_ns();
    return count_instructions(link, [&] { lowlat_engine_poll(&engine, now); });
}

} // namespace
} // namespace lowlat

int main() try {
    lowlat::verbs::promise_one_thread_per_queue();
    const auto ours = lowlat::count_lowlat("mlx5_0");
    std::printf("%td %td\n", ours, lowlat::count_plain_loop("mlx5_0"));
    return 0;
} catch (const std::exception &error) {
    std::fprintf(stderr, "table-instructions: %s\n", error.what());
    return 2;
}
