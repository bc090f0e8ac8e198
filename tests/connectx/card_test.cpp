// SPDX-License-Identifier: MIT
// The model counts what it should, and each of its strict checks can fail.
#include "tests/catch.hpp"
#include "tests/connectx/card.hpp"
#include "tests/connectx/commands.hpp"

namespace lowlat::connectx {
namespace {

using test::contains;

// A card with one UC queue pair that is ready to send. Addresses are offsets in `ram`.
class Driver {
public:
    static constexpr uint64_t sq_at = 0x1000, cq_at = 0x2000, records_at = 0x3000;
    static constexpr uint64_t blueflame = first_uar * page_size + 0x800;
    static constexpr uint32_t qpn = 0x100;

    Driver() {
        for (uint64_t page = 0; page < ram.size(); page += page_size)
            card.memory.map(page, part(Span(ram), page, page_size), true);
        card.objects.uars.insert(first_uar);
        CompletionQueue &cq = card.objects.cqs[1];
        cq = {page_at(cq_at), 2, cqe::size};
        cq.record = records_at + 64;
        QueuePair &qp = card.objects.qps[qpn];
        qp.number = qpn;
        qp.service = QueuePair::uc;
        qp.state = QueuePair::State::ready_to_send;
        qp.pages = page_at(sq_at);
        qp.sq_blocks = 64;
        set(qp.context, qpc::uar_page, first_uar);
        set(qp.context, qpc::cqn_snd, 1);
        set(qp.context, qpc::dbr_addr, records_at);
    }

    // Writes a send of 28 inline bytes to the queue.
    Span write_wqe() {
        const Span request = part(Span(ram), sq_at + written_ * wqe::block, wqe::block);
        set(request, wqe::index, written_++);
        set(request, wqe::opcode, wqe::send);
        set(request, wqe::qpn, qpn);
        set(request, wqe::segments, 3);
        set(rest(request, wqe::segment), data_segment::is_inline, 1);
        set(rest(request, wqe::segment), data_segment::length, 28);
        return request;
    }

    void write_record() { set(ram, byte_field(records_at + 4, 4), written_); }

    Span post() {
        const Span request = write_wqe();
        write_record();
        return request;
    }

    void store(View bytes, uint64_t to = blueflame) {
        for (size_t at = 0; at < bytes.size(); at += 8)
            write_register(card, to + at, bytes.subspan(at, 8));
    }

    [[nodiscard]] auto counts() const {
        const Counts &all = card.counts.at(qpn);
        return std::array{all.sends, all.doorbells, all.blueflames, all.wqe_reads};
    }

    Bytes ram = Bytes(4 * page_size);
    Card card;

private:
    static PageList page_at(uint64_t address) {
        Bytes list(8);
        set(list, {0, 64}, address);
        return {list, 0, 0, page_size};
    }

    uint32_t written_ = 0;
};

TEST_CASE("a doorbell costs a read for each WQE, and BlueFlame none unless it is not combined") {
    using Counted = std::array<uint64_t, 4>;
    Driver driver;
    driver.store(driver.post());
    CHECK(driver.counts() == Counted{1, 0, 1, 0});

    driver.write_wqe();
    driver.store(driver.post().first(8), Driver::blueflame + 256);
    CHECK(driver.counts() == Counted{3, 1, 1, 2});

    driver.card.cpu_combines_writes = false;
    driver.store(driver.post());
    CHECK(driver.counts() == Counted{4, 2, 1, 3});
}

TEST_CASE("a doorbell ahead of its record is a fault") {
    Driver driver;
    if (GENERATE(false, true))
        driver.post();
    CHECK_THROWS_WITH(driver.store(driver.write_wqe()), contains("ahead of its record"));
}

TEST_CASE("a BlueFlame copy that differs from memory is a fault") {
    Driver driver;
    Bytes copy = bytes_of(driver.post());
    copy.at(GENERATE(11U, 20U, 47U)) ^= 8U;
    CHECK_THROWS_WITH(driver.store(copy), contains("differs"));
}

TEST_CASE("a BlueFlame copy that is torn is a fault") {
    Driver driver;
    const View first = driver.post();
    driver.store(first.first(32));
    SECTION("by another WQE, in either half") {
        const uint64_t to = Driver::blueflame + GENERATE(0U, 256U);
        CHECK_THROWS_WITH(driver.store(driver.post(), to), contains("torn"));
    }
    SECTION("by a gap") {
        CHECK_THROWS_WITH(driver.store(first.last(8), Driver::blueflame + 56), contains("torn"));
    }
}

TEST_CASE("a program that dies within a BlueFlame write leaves the register to the next") {
    Driver dead;
    dead.store(View(dead.post()).first(24));
    Driver next;
    next.card.blueflame_writes = dead.card.blueflame_writes;
    next.card.blueflame_writes.begin()->second.qpn = Driver::qpn - 1;
    next.store(next.post());
    CHECK(next.card.counts.at(Driver::qpn).blueflames == 1);
}

TEST_CASE("a DMA to memory that is no longer mapped is a fault") {
    Driver driver;
    const Span request = driver.post();
    set(request, wqe::signalled, 1);
    driver.card.memory.unmap(GENERATE(Driver::sq_at, Driver::cq_at, Driver::records_at), page_size);
    CHECK_THROWS_WITH(driver.store(request), contains("not mapped"));
}

TEST_CASE("a payload under a key that does not exist is a fault") {
    Driver driver;
    const Span request = driver.post();
    set(request, wqe::segments, 2);
    set(rest(request, wqe::segment), data_segment::is_inline, 0);
    CHECK_THROWS_WITH(driver.store(request), contains("does not allow"));
}

TEST_CASE("a completion for a full CQ is a fault") {
    Driver driver;
    const auto send = [&] {
        const Span request = driver.post();
        set(request, wqe::signalled, 1);
        driver.store(request);
    };
    send();
    send();
    CHECK_THROWS_WITH(send(), contains("overran"));
}

TEST_CASE("an unknown command is a fault, and a known one is not") {
    Driver driver;
    set(driver.ram, byte_field(4, 4), 16);
    set(driver.ram, byte_field(16, 2), command::nop);
    CHECK_NOTHROW(run_commands(driver.card, 1));
    set(driver.ram, byte_field(16, 2), 0xabc);
    CHECK_THROWS_WITH(run_commands(driver.card, 1), contains("unknown command 0xabc"));
}

} // namespace
} // namespace lowlat::connectx
