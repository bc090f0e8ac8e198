// SPDX-License-Identifier: MIT
#include "tools/fpga/pacer.hpp"

#include "tests/catch.hpp"

using lowlat::fpga::Pacer;

TEST_CASE("what falls due in a stall keeps its due time") {
    Pacer pacer(1000, 10);
    CHECK(pacer.send(1000) == 1000);
    CHECK(pacer.send(5000) == 1010);
    CHECK(pacer.send(5001) == 1020);
    CHECK(pacer.due_at() == 1030);
}

TEST_CASE("a sender that drops its backlog carries on at its pace") {
    Pacer pacer(1000, 10);
    pacer.send(5000);
    pacer.drop_backlog(5000);
    pacer.send(5000);
    CHECK(pacer.due_at() == 5010);
}

TEST_CASE("with no interval, a message is due when it is sent") {
    Pacer pacer(1000, 0);
    CHECK(pacer.send(1500) == 1500);
    CHECK(pacer.send(9000) == 9000);
}
