// SPDX-License-Identifier: MIT
// One client after another attaches, does anything at all, and goes at any moment. On a channel
// with several workers, each client is all of them.
#include "libclient/adopt.h"
#include "tests/faults/attached.hpp"
#include "tests/faults/descriptors.hpp"
#include "tests/faults/programs.hpp"

#include <list>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>

namespace lowlat::test {
namespace {

using namespace std::chrono_literals;

constexpr uint32_t longest_life = 12'000; // operations

class Client {
public:
    // `kept` is for descriptors that stay open as long as the process lives.
    Client(const std::string &name, int seed, std::list<Fd> &kept, unsigned flags = 0)
        : kept_(kept), name_(name), may_have_standby_(flags == 0), random_(seed),
          channel_(attach(name, flags | random_.one_of({0, 0, LOWLAT_KEEP_HOT, LOWLAT_DEVICE}))),
          ring_(channel_->ring), memory_(memory_of(channel_)),
          pair_(*lowlat_ring_pair_of(memory_.data())), punches_(random_.below(4) == 0) {
        madvise(memory_.data(), memory_.size(), MADV_DOFORK);
    }

    [[nodiscard]] uint32_t workers() const { return channel_->seat.workers; }

    void act() {
        const uint32_t choice = random_.below(1000);
        if (choice < 400)
            send();
        else if (choice < 550)
            release();
        else if (choice < 600)
            wait();
        else if (choice < 990)
            scribble();
        else if (choice < 998)
            kick();
        else
            act_on_system();
    }

    [[noreturn]] void leave() {
        if (channel_->wire == LOWLAT_WIRE_HSB && random_.below(2) == 0)
            hang();
        if (random_.below(2) == 0)
            (void)raise(SIGKILL);
        if (random_.below(2) == 0)
            channel_.reset();
        _exit(0);
    }

private:
    [[nodiscard]] int any_fd() { return channel_->fds[random_.below(LOWLAT_FD_COUNT)]; }
    uint32_t near(uint32_t number) { return number + random_.below(8) - 4; }
    uint32_t sometimes_wild(uint32_t limit) {
        return random_.below(8) == 0 ? wild(random_, limit) : random_.below(limit);
    }

    // Our scribbles hit the engine's lines too, so its word is believed only if it is likely.
    void send() {
        const uint32_t done = lowlat_shared_load(&ring_.tx_progress->tx_done);
        if (ring_.tx_next - done <= 2 * pair_.descriptors && random_.below(16) == 0)
            ring_.tx_next = done;
        if (ring_.tx_next - done == pair_.descriptors && random_.below(64) != 0)
            return;

        lowlat_buffer buffer{};
        buffer.length = sometimes_wild(pair_.slot_size);
        buffer.slot = sometimes_wild(pair_.slots);
        buffer.flags = sometimes_wild(8);
        buffer.answers = near(ring_.rx_next);
        if (random_.below(2000) == 0)
            buffer.destination = wild(random_, LOWLAT_TO_SLOT_ADDRESS);
        lowlat_ring_publish(&ring_, ring_.tx_next++, &buffer, ring_.tx_slots, 0, 0);
    }

    void release() {
        while (lowlat_ring_is_published(&ring_))
            ring_.rx_next++;
        const uint32_t sequence = near(ring_.rx_next);
        lowlat_shared_store(&ring_.marks[sequence & ring_.mask], sequence);
        lowlat_shared_store(&ring_.release->rx_released,
                            random_.one_of({ring_.rx_next, sequence, random_.word()}));
    }

    // Leaves a frame unfinished. Since release() marks even frames that have yet to come, each mark
    // first gets a number that belongs to another place.
    void hang() {
        for (uint32_t place = 0; place <= ring_.mask; place++)
            lowlat_shared_store(&ring_.marks[place], place + 1);
        std::this_thread::sleep_for(2 * pace());
    }

    void wait() {
        *ring_.wait = {random_.word(), sometimes_wild(4), near(ring_.rx_next), near(ring_.tx_next)};
    }

    void scribble() {
        const size_t end = random_.below(4) == 0 ? memory_.size() : pair_.tx_slots_offset;
        const uint32_t word =
            random_.one_of({wild(random_, pair_.slots), near(ring_.tx_next), near(ring_.rx_next)});
        std::memcpy(&memory_[size_t{random_.below(end / sizeof(word))} * sizeof(word)], &word,
                    sizeof(word));
    }

    void kick() {
        const uint64_t one = 1;
        (void)!write(channel_->fds[LOWLAT_FD_KICK], &one, sizeof(one));
        sched_yield();
    }

    void act_on_system() {
        std::array<std::byte, 64> bytes{};
        scramble(random_, bytes);
        switch (random_.below(14)) {
        case 0:
            return scramble(random_, memory_);
        case 1:
            return std::fill(memory_.begin(), memory_.end(), bytes[0]);
        case 2:
            return punch_hole();
        case 3:
            return map_again();
        case 4:
            return fork_twin();
        case 5:
            return pass_descriptors();
        case 6:
            return watch_many_times();
        case 7:
            return require(fcntl(any_fd(), F_GETPIPE_SZ) < 0,
                           "a splice from this pipe could hold its lock against the engine");
        case 8:
            return require(ftruncate(any_fd(), random_.below(memory_.size())) != 0, "it shrank");
        case 9:
            return (void)!read(any_fd(), bytes.data(), random_.below(bytes.size()));
        case 10:
            return (void)!write(any_fd(), bytes.data(), random_.one_of({0, 1, 8, 9, 64}));
        case 11:
            return fork_standby();
        case 12:
            return try_to_write_to_tap();
        default:
            return std::this_thread::sleep_for(2ms);
        }
    }

    void punch_hole() {
        if (punches_)
            check_call(fallocate(channel_->fds[LOWLAT_FD_MEMORY],
                                 FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                                 random_.below(memory_.size()), 1 + random_.below(memory_.size())),
                       "punching a hole");
    }

    // It stays reserved meanwhile, so that nothing else lands there.
    void map_again() {
        const auto map = [&](int protection, int flags, int fd) {
            require(mmap(memory_.data(), memory_.size(), protection, flags | MAP_FIXED, fd,
                         static_cast<off_t>(channel_->seat.header_offset)) != MAP_FAILED,
                    "cannot map the memory again");
        };
        map(PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
        kick();
        map(PROT_READ | PROT_WRITE, MAP_SHARED, channel_->fds[LOWLAT_FD_MEMORY]);
    }

    // Past libclient's handler, which would take the channel from the child.
    void fork_twin() {
        if (syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0) != 0)
            return;
        random_ = Random(static_cast<int>(random_.word()));
        for (int turn = 0; turn < 300; turn++) {
            send();
            scribble();
        }
        kick();
        _exit(0);
    }

    // It takes over whatever this client leaves.
    void fork_standby() {
        if (!std::exchange(may_have_standby_, false) || fork() != 0)
            return;
        // A worker that this process gives up may be scribbled on while the standby takes it over.
        (void)std::signal(SIGSEGV, [](int) { _exit(0); });
        kept_.clear();
        Client standby(name_, static_cast<int>(random_.word()), kept_, LOWLAT_STANDBY);
        for (int turn = 0; turn < 300; turn++) {
            standby.send();
            standby.release();
        }
        standby.leave();
    }

    void try_to_write_to_tap() {
        if (channel_->wire != LOWLAT_WIRE_HSB || std::exchange(has_tapped_, true) ||
            random_.below(4) != 0)
            return;
        lowlat_tap_request request{};
        request.attach.flags = LOWLAT_ATTACH_TAP;
        request.snap_length = random_.below(64);
        std::array<int, LOWLAT_FD_COUNT> fds{};
        // The last client's may take a moment to close.
        const int result = lowlat_request_feeds(name_.c_str(), &request, fds.data());
        if (result == -EBUSY)
            return;
        require(result == 0, "{}", lowlat_error());
        const int fd = fds[LOWLAT_FD_MEMORY];
        void *page = mmap(nullptr, 1, PROT_READ, MAP_SHARED, fd, 0);
        require(page != MAP_FAILED && mprotect(page, 1, PROT_READ | PROT_WRITE) != 0 &&
                    mmap(nullptr, 1, PROT_WRITE, MAP_SHARED, fd, 0) == MAP_FAILED &&
                    fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, 4096) != 0,
                "the tap is not read-only");
    }

    void pass_descriptors() {
        const std::array<std::byte, 1> byte{};
        auto ends = socket_pair();
        require(send_with(ends[0].get(), byte, channel_->fds), "cannot pass the descriptors on");
        kept_.push_back(std::move(ends[1]));
        send_with(channel_->fds[LOWLAT_FD_LEASE], byte, channel_->fds);
    }

    void watch_many_times() {
        for (int turn = 0; turn < 40 && kept_.size() < 500; turn++) {
            epoll_event event{.events = EPOLLIN, .data = {}};
            epoll_ctl(kept_.emplace_back(epoll_create1(0)).get(), EPOLL_CTL_ADD,
                      channel_->fds[LOWLAT_FD_NOTIFY], &event);
        }
        uint64_t unread = 0; // which would keep the next wake-up from coming
        (void)!read(channel_->fds[LOWLAT_FD_NOTIFY], &unread, sizeof(unread));
    }

    std::list<Fd> &kept_;
    std::string name_;
    bool may_have_standby_;
    bool has_tapped_ = false;
    Random random_;
    Attached channel_;
    lowlat_ring ring_;
    std::span<std::byte> memory_;
    lowlat_ring_pair pair_;
    bool punches_;
};

[[noreturn]] void live(const std::string &name, int seed, uint32_t operations) {
    try {
        Random random(seed);
        std::list<Fd> kept;
        std::vector<std::unique_ptr<Client>> clients;
        // All attach first, since any may scribble on a header that another has yet to read.
        do
            clients.push_back(std::make_unique<Client>(name, seed++, kept));
        while (clients.size() < clients.front()->workers());
        while (operations-- != 0) {
            clients[random.below(clients.size())]->act();
            if (clients.size() > 1 && random.below(longest_life / 4) == 0)
                random.take_from(clients);
        }
        clients.front()->leave();
    } catch (const std::exception &error) {
        fmt::print(stderr, "the client of {} with seed {}: {}\n", name, seed, error.what());
        _exit(1);
    }
}

} // namespace

void unruly_client(const Arguments &arguments) {
    Random random(std::stoi(arguments.at(0)));
    const auto names = std::span(arguments).subspan(2);
    size_t clients = 0;
    (void)std::signal(SIGPIPE, SIG_IGN);

    for (auto left = static_cast<uint32_t>(std::stoul(arguments.at(1))); left != 0; clients++) {
        const uint32_t operations = std::min(left, random.below(longest_life));
        const int seed = static_cast<int>(random.word());
        // Its twins inherit the pipe, so its end is the end of them all.
        std::array<int, 2> ends{};
        check_call(pipe(ends.data()), "pipe");
        const Fd family(ends[0]);
        const pid_t child = check_call(fork(), "fork");
        if (child == 0)
            live(names[clients % names.size()], seed, operations);
        close(ends[1]);

        int status = 0;
        check_call(waitpid(child, &status, 0), "waitpid");
        require(status == 0 || status == SIGKILL, "a client ended with status {:#x}", status);
        check_call(read(family.get(), &status, 1), "read");
        left -= operations;
    }
    fmt::print("{} operations by {} clients\n", arguments.at(1), clients);
}

} // namespace lowlat::test
