// SPDX-License-Identifier: MIT
// Memory keys: what they allow, where they lead, and how a UMR request changes one.
#include "tests/connectx/card.hpp"

namespace lowlat::connectx {
namespace {

struct Extent {
    uint64_t address;
    size_t size;
};

bool allows(View context, const QueuePair &qp, uint32_t key, Extent extent, Access access) {
    constexpr std::array permissions = {mkc::lr, mkc::lw, mkc::rr, mkc::rw};
    const uint64_t offset = extent.address - get64(context, mkc::start_addr);
    const uint64_t length = get64(context, mkc::len);
    return get(context, mkc::free) == 0 && get(context, mkc::mkey_7_0) == key % 256 &&
           get(context, mkc::pd) == qp[qpc::pd] &&
           get(context, permissions.at(static_cast<size_t>(access))) != 0 &&
           (get(context, mkc::length64) != 0 ||
            (offset <= length && extent.size <= length - offset));
}

// An access of no bytes needs no key.
std::optional<std::vector<Extent>> translate(Card &card, const QueuePair &qp, uint32_t key,
                                             Extent extent, Access access) {
    std::vector<Extent> extents;
    if (extent.size == 0)
        return extents;
    const auto found = card.objects.keys.find(key / 256);
    if (found == card.objects.keys.end() || !allows(found->second.context, qp, key, extent, access))
        return std::nullopt;
    const auto &[context, table] = found->second;
    if (get(context, mkc::access_mode) == 0)
        return std::vector{extent};

    constexpr uint64_t entry_flags = 7;
    const uint64_t page = 1ULL << get(context, mkc::log_page_size);
    uint64_t offset = extent.address - (get64(context, mkc::start_addr) & -page);
    for (size_t left = extent.size; left != 0;) {
        const uint64_t entry = get64(table, byte_field(offset / page * 8, 8));
        const size_t size = std::min(left, page - offset % page);
        extents.push_back({(entry & ~entry_flags) + offset % page, size});
        offset += size;
        left -= size;
    }
    return extents;
}

[[noreturn]] void refuse(const QueuePair &qp, View segment) {
    throw KeyFault("QP {:#x}: lkey {:#x} does not allow {} bytes at {:#x}", qp.number,
                   get(segment, data_segment::lkey), get(segment, data_segment::length),
                   get64(segment, data_segment::address));
}

} // namespace

std::optional<Bytes> read_through(Card &card, const QueuePair &qp, uint32_t key, uint64_t address,
                                  size_t size, Access access) {
    const auto extents = translate(card, qp, key, {address, size}, access);
    if (!extents)
        return std::nullopt;
    Bytes bytes;
    for (const Extent &extent : *extents) {
        const Bytes more = card.memory.read(extent.address, extent.size);
        bytes.insert(bytes.end(), more.begin(), more.end());
    }
    return bytes;
}

bool write_through(Card &card, const QueuePair &qp, uint32_t key, uint64_t address, View bytes,
                   Access access) {
    const auto extents = translate(card, qp, key, {address, bytes.size()}, access);
    if (!extents)
        return false;
    for (const Extent &extent : *extents) {
        card.memory.write(extent.address, bytes.first(extent.size));
        bytes = bytes.subspan(extent.size);
        card.counts[qp.number].payload_writes++;
    }
    return true;
}

Bytes gather(Card &card, const QueuePair &qp, View segment) {
    const uint32_t length = get(segment, data_segment::length);
    auto bytes = read_through(card, qp, get(segment, data_segment::lkey),
                              get64(segment, data_segment::address), length, Access::local_read);
    // To a card, a length of 0 means 2 GiB.
    if (!bytes || length == 0)
        refuse(qp, segment);
    return std::move(*bytes);
}

void scatter(Card &card, const QueuePair &qp, View segment, View bytes) {
    if (!write_through(card, qp, get(segment, data_segment::lkey),
                       get64(segment, data_segment::address), bytes, Access::local_write))
        refuse(qp, segment);
}

void change_key(Card &card, const QueuePair &qp, View umr_wqe) {
    constexpr Field is_inline{128, 1};
    constexpr Field has_offset{131, 1};
    constexpr Field octwords{160, 16};
    constexpr Field offset_low{176, 16};
    constexpr Field changes{192, 64};
    constexpr Field offset_high{256, 32};
    constexpr Field new_context = byte_field(64, mkc::size);
    constexpr size_t table_at = 128;
    constexpr std::array<std::pair<unsigned, Field>, 11> changeable = {{{0, mkc::len},
                                                                        {0, mkc::length64},
                                                                        {1, mkc::log_page_size},
                                                                        {6, mkc::start_addr},
                                                                        {7, mkc::pd},
                                                                        {13, mkc::mkey_7_0},
                                                                        {17, mkc::lr},
                                                                        {18, mkc::lw},
                                                                        {19, mkc::rr},
                                                                        {20, mkc::rw},
                                                                        {29, mkc::free}}};

    MemoryKey &key = find(card.objects.keys, get(umr_wqe, wqe::immediate) / 256, "memory key");
    if (const size_t size = get(umr_wqe, octwords) * wqe::segment; size != 0) {
        const View source = rest(umr_wqe, table_at);
        const Bytes table =
            get(umr_wqe, is_inline) != 0 ? bytes_of(source) : gather(card, qp, source);
        const uint64_t offset = get64(umr_wqe, offset_high) << 16U | get(umr_wqe, offset_low);
        copy(part(View(table), 0, size),
             rest(Span(key.page_table), get(umr_wqe, has_offset) * offset * wqe::segment));
    }
    for (const auto &[bit, field] : changeable)
        if ((get64(umr_wqe, changes) >> bit & 1U) != 0)
            set(key.context, field, get64(part(umr_wqe, new_context), field));
}

} // namespace lowlat::connectx
