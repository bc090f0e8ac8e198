// SPDX-License-Identifier: MIT
// The ceiling that lowlatctl bench shows for the devices that it was given.
#include "tests/catch.hpp"
#include "tests/tools/host/fake_host.hpp"
#include "tools/doctor/ceilings.hpp"

namespace lowlat::test {
namespace {

TEST_CASE("a GB10's halves each add their share, and a port that is down has no ceiling") {
    const Gb10 fake;
    const doctor::Host host = doctor::read_devices(fake.files, fake.probes);
    CHECK(doctor::ceiling_through(host, {"roce0f0"}) == 100.0);
    CHECK(doctor::ceiling_through(host, {"roce0f0", "roce0f0"}) == 100.0);
    CHECK(doctor::ceiling_through(host, {"roce0f0", "roce2f0"}) == 200.0);
    CHECK(!doctor::ceiling_through(host, {"roce0f0", "roce0f1"}));
    CHECK(!doctor::ceiling_through(host, {"absent"}));
}

} // namespace
} // namespace lowlat::test
