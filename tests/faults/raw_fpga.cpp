// SPDX-License-Identifier: MIT
// Plays an FPGA frame by frame, and checks the packets that come back.
#include "tests/faults/programs.hpp"
#include "tests/faults/wire.hpp"

namespace lowlat::test {

void raw_fpga(const Arguments &arguments) {
    const Wire wire(arguments.at(0), true);
    for (const std::string &each : std::span(arguments).subspan(3)) {
        Packet packet = frame(std::stoul(arguments.at(1)), std::stoul(arguments.at(2)),
                              std::stoul(each, nullptr, 16),
                              std::stoul(each.substr(each.find(':') + 1), nullptr, 16));
        if (each.ends_with(":send"))
            packet.opcode = Opcode::uc_send;
        if (each.ends_with(":unanswered"))
            packet.address = 0;
        require(wire.send(packet), "cannot send {}", each);
        require(each.ends_with(":send") || each.ends_with(":unanswered") ||
                    wire.receive() == packet.payload,
                "no right answer to {}", each);
    }
}

} // namespace lowlat::test
