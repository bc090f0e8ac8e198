// SPDX-License-Identifier: MIT
// connectx-model FOLDER: serves one card to one QEMU, at FOLDER/socket. It appends each fault to
// FOLDER/faults, and answers the guest's FOLDER/request in FOLDER/reply.
#include "tests/connectx/control.hpp"
#include "tests/connectx/vfio_user.hpp"

#include <filesystem>
#include <fstream>
#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>

namespace lowlat::connectx {
namespace {

// It has its name only once it listens, so that whoever waits for the name can connect.
Fd accept_qemu() {
    const sockaddr_un address{AF_UNIX, "unready"};
    const Fd listener(socket(AF_UNIX, SOCK_STREAM, 0));
    if (bind(listener.get(), reinterpret_cast<const sockaddr *>(&address), sizeof(address)) != 0 ||
        listen(listener.get(), 1) != 0)
        throw std::system_error(errno, std::generic_category(), "listening");
    std::filesystem::rename(address.sun_path, "socket");
    return Fd(accept(listener.get(), nullptr, nullptr));
}

void report(const std::exception &fault) {
    std::ofstream("faults", std::ios::app) << fault.what() << '\n';
}

void serve_request(Card &card) {
    std::string request;
    std::getline(std::ifstream("request"), request);
    std::ofstream("reply") << answer_request(card, request);
}

void run() {
    using namespace std::chrono_literals;
    Card card;
    PciFunction function(card, accept_qemu(), {report, [&] { serve_request(card); }});
    // Nothing tells a card that a receive was posted, so whatever waits for one must look again.
    bool stalled = false;
    for (auto retried_at = Clock::now();;) {
        pollfd socket{function.fd(), POLLIN, 0};
        if (poll(&socket, 1, stalled ? 1 : 10) > 0 && !function.serve())
            return;
        if (Clock::now() - retried_at < 1ms)
            continue;
        try {
            stalled = retry_and_flush(card);
        } catch (const Fault &fault) {
            report(fault);
        }
        retried_at = Clock::now();
    }
}

} // namespace
} // namespace lowlat::connectx

int main(int argc, char **argv) try {
    if (argc != 2)
        throw std::invalid_argument("usage: connectx-model FOLDER");
    std::filesystem::current_path(argv[1]);
    lowlat::connectx::run();
    return 0;
} catch (const std::exception &error) {
    std::fprintf(stderr, "connectx-model: %s\n", error.what());
    return 1;
}
