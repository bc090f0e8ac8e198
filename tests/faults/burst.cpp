// SPDX-License-Identifier: MIT
// Sends that a poller finds all at once: it is parked while they are written, and woken after.
#include "tests/faults/attached.hpp"
#include "tests/faults/programs.hpp"

#include <thread>

namespace lowlat::test {

void burst(const Arguments &arguments) {
    const Attached channel = attach(arguments.at(0), LOWLAT_SLEEP);
    std::vector<lowlat_buffer> buffers(std::stoul(arguments.at(1)));
    for (lowlat_buffer &buffer : buffers) {
        require(lowlat_claim(channel.get(), nullptr, &buffer, 0) == 0, "{}", lowlat_error());
        buffer.length = 1;
    }
    std::this_thread::sleep_for(25 * pace());
    require(lowlat_send(channel.get(), buffers.data(), buffers.size()) == 0, "{}", lowlat_error());
}

} // namespace lowlat::test
