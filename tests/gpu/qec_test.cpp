// SPDX-License-Identifier: MIT
// The error-correction example's decoder, and its kernel's loop.
#include "examples/qec/decoder.hpp"
#include "examples/qec/experiment.hpp"
#include "tests/catch.hpp"
#include "tests/gpu/device_rig.hpp"

#include <cstring>

namespace qec {
namespace {

using namespace lowlat::test;

const std::vector<uint16_t> &table() {
    static const std::vector<uint16_t> built = build_table();
    return built;
}

TEST_CASE("the table is the brute-force decoder's, for every history") {
    CHECK(table() == decode_all_by_brute_force());
}

TEST_CASE("the code has distance 3: any one fault is corrected, but not any two") {
    const auto defeats = [](Faults faults) {
        const Outcome outcome = simulate(faults);
        return is_logical_error(outcome.flips ^ table()[outcome.history]);
    };
    for (uint32_t place = 0; place < fault_places; place++)
        CHECK(!defeats(Faults{1} << place));
    CHECK(defeats(0b011));
}

TEST_CASE("a shot with a round missing gets no correction, and nonsense gets no reply") {
    Decoder decoder(table().data());
    uint64_t reply = 0;
    CHECK(!decoder.take(frame_of(7, 0, 0), reply));
    CHECK(!decoder.take(frame_of(8, 1, 0), reply));
    CHECK(decoder.take(frame_of(8, 2, 0), reply));
    CHECK(reply == (8 | incomplete));
    CHECK(!decoder.take(frame_of(uint64_t{most_logical_qubits} << qubit_shift, 2, 0), reply));
    CHECK(!decoder.take(frame_of(9, 3, 0), reply));
    CHECK(!decoder.take(frame_of(9, 2, 0) | uint64_t{16} << value_shift, reply));
}

TEST_CASE("a warp decodes eight qubits whose rounds are interleaved") {
    DeviceRig rig(hsb(64, message_size));
    Random random(1);
    std::vector<std::string> expected;
    const auto send = [&](uint64_t frame) {
        std::memcpy(rig.ring.rx_slots + size_t{rig.page} * rig.ring.stride, &frame, sizeof(frame));
        rig.arrive({1, rig.psn << 12U | rig.page, message_size});
        rig.skip(1);
    };
    const auto send_shot = [&](uint64_t shot) {
        std::array<uint32_t, most_logical_qubits> history{};
        for (uint32_t &each : history)
            each = random.below(histories);
        for (uint32_t round = 0; round < rounds; round++)
            for (uint64_t qubit = 0; qubit < most_logical_qubits; qubit++)
                send(frame_of(shot | qubit << qubit_shift, round, history.at(qubit)));
        for (uint64_t qubit = 0; qubit < most_logical_qubits; qubit++) {
            const uint64_t reply =
                shot | qubit << qubit_shift | uint64_t{table()[history.at(qubit)]} << value_shift;
            expected.emplace_back(reinterpret_cast<const char *>(&reply), sizeof(reply));
        }
    };

    const uint16_t *corrections = table().data();
    auto ending = lowlat::device::Status::ok;
    uint64_t shots = 0;
    Lanes::run([&] { ending = serve<Lanes>(rig.handle.get(), corrections); },
               [&] {
                   if (shots < 12 && rig.count(LOWLAT_C_BACKLOG) < 24)
                       send_shot(shots++);
                   else
                       rig.handle.stop = shots == 12 && rig.count(LOWLAT_C_BACKLOG) == 0 ? 1 : 0;
                   rig.step();
                   rig.drain();
               });
    CHECK(ending == lowlat::device::Status::stopped);
    CHECK(rig.sent == expected);
}

} // namespace
} // namespace qec
