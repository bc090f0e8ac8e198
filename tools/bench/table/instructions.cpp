// SPDX-License-Identifier: MIT
// In an x86-64 guest with the modelled ConnectX: counts the instructions from seeing a frame's
// completion to the first store to the card. It prints the counts of a reflecting channel, of an
// echo on the application engine, and of the plain loop.
//
// It single-steps one turn that finds nothing and one that finds a frame. Where the two part, the
// completion has been seen. The card's registers are write-protected, so the store ends the trace.
#include "tools/bench/measure/plain_loop.hpp"
#include "tools/fpga/link.hpp"
#include "user/application/in_process.hpp"
#include "user/channel_base.hpp"
#include "user/memfd.hpp"
#include "user/verbs_queue.hpp"

#include <algorithm>
#include <csignal>
#include <cstring>
#include <fstream>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <x86intrin.h>

namespace lowlat {
namespace {

constexpr uint32_t frame_size = 32;
constexpr uint32_t slots = 1024;
constexpr uint32_t batch = 16;
constexpr uint32_t frames = 21;
constexpr uint64_t trap_flag = 0x100;
constexpr uint64_t vdso_size = 8192;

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

// The instructions of `busy` from where it leaves the way that `idle` took. A clock read that is
// single-stepped starts again whenever the kernel ticks, so the vDSO is left out of the comparison.
ptrdiff_t count_after_parting(const std::vector<greg_t> &busy, const std::vector<greg_t> &idle) {
    const auto is_ours = [vdso = getauxval(AT_SYSINFO_EHDR)](greg_t address) {
        return static_cast<uint64_t>(address) - vdso >= vdso_size;
    };
    auto other = idle.begin();
    for (auto each = busy.begin(); each != busy.end(); ++each) {
        if (!is_ours(*each))
            continue;
        other = std::find_if(other, idle.end(), is_ours);
        if (other == idle.end() || *other++ != *each)
            return busy.end() - each;
    }
    return 0;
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
        counts.push_back(count_after_parting(busy, idle));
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

// A link to that queue pair, and the path back.
struct FarEnd {
    FarEnd(const std::string &device, const Observed::Queue &queue, uint32_t stride)
        : gid(verbs::choose_gid(device, std::nullopt)),
          link(device,
               {gid.address, queue.qpn, queue.rkey.value_or(0), 0, slots, stride, frame_size},
               frame_size) {
        std::ranges::copy(gid.address.gid, std::begin(path.peer_gid));
        path.gid_index = gid.index;
        path.hop_limit = 1;
        path.mtu = 1024;
        path.peer_qpn = link.qpn();
    }

    Gid gid;
    fpga::Link link;
    lowlat_path path{};
};

user::OpenQueue queue_on(const std::string &device, user::Events &events) {
    return std::bind_front(user::open_verbs_queue,
                           std::make_shared<user::Device>(device, rdma_port, events, [] {}),
                           std::ref(events));
}

void echo(lowlat_channel *channel) {
    lowlat_message frame; // NOLINT(*-member-init): filled by the call
    lowlat_buffer reply;  // NOLINT(*-member-init): the same
    if (lowlat_receive(channel, &frame, 1, 0) != 1 || lowlat_claim(channel, &frame, &reply, 0) != 0)
        return;
    std::memcpy(reply.data, frame.data, frame.length);
    reply.length = frame.length;
    lowlat_send(channel, &reply, 1);
    lowlat_release(channel, &frame, 1);
}

ptrdiff_t count_application_engine(const std::string &device) {
    user::application::InProcess own(
        {LOWLAT_WIRE_HSB, LOWLAT_SETTING_DIRECT_ON, slots, frame_size, batch, 0, 0, 0, {}});
    const Channel channel =
        own.open([&](auto &, user::Events &events, auto &) { return queue_on(device, events); });
    const Observed seen = own.supervisor.observe();
    FarEnd far(device, seen.queue.value_or(Observed::Queue{}), seen.stride);
    own.supervisor.connect(far.path);
    echo(channel.get());
    return count_instructions(far.link, [&] { echo(channel.get()); });
}

// The user engine's own queue and turn, on this thread instead of a poller's.
ptrdiff_t count_lowlat(const std::string &device) {
    constexpr uint32_t flags = LOWLAT_SETTING_REFLECT | LOWLAT_SETTING_DIRECT_ON;
    const lowlat_settings settings{LOWLAT_WIRE_HSB, flags, slots, frame_size, batch, 0, 0, 0, {}};
    const lowlat_layout layout = user::plan_layout(settings);
    const Memfd memory = Memfd::create("counted", layout.size);
    std::vector<std::byte> private_memory(lowlat_engine_private_size(&settings, &layout));
    lowlat_os os{};
    lowlat_engine engine{};
    lowlat_engine_init(&engine, &settings, &layout, &os, private_memory.data());
    lowlat_engine_set_memory(&engine, memory.base());

    user::Events events;
    const auto queue = queue_on(device, events)({engine, [] {}});
    queue->register_memory(memory.base());
    queue->use_registered_memory();

    FarEnd far(device, queue->describe(), layout.pair.slot_stride);
    const lowlat_path &path = far.path;
    for (const lowlat_qp_state state : {LOWLAT_QPS_INIT, LOWLAT_QPS_RTR, LOWLAT_QPS_RTS})
        verbs::check(queue->modify(lowlat_plan_transition(settings.wire, state, &path)), "connect");
    lowlat_nic_fill_receives(&engine.nic);
    lowlat_engine_nic_reset(&engine, &path);
    const uint64_t now = user::now_ns();
    return count_instructions(far.link, [&] { lowlat_engine_poll(&engine, now); });
}

} // namespace
} // namespace lowlat

int main() try {
    lowlat::verbs::promise_one_thread_per_queue();
    const auto ours = lowlat::count_lowlat("mlx5_0");
    const auto own = lowlat::count_application_engine("mlx5_0");
    std::printf("%td %td %td\n", ours, own, lowlat::count_plain_loop("mlx5_0"));
    return 0;
} catch (const std::exception &error) {
    std::fprintf(stderr, "table-instructions: %s\n", error.what());
    return 2;
}
