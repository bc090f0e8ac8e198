// SPDX-License-Identifier: MIT
// What the card can reach by DMA. Behind an IOMMU, that is only what a driver has mapped for it.
#pragma once

#include "tests/connectx/layout.hpp"

#include <map>

namespace lowlat::connectx {

class GuestMemory {
public:
    void map(uint64_t address, Span memory, bool writable);
    void unmap(uint64_t address, uint64_t size);

    [[nodiscard]] Bytes read(uint64_t address, size_t size) const;
    [[nodiscard]] uint32_t read32(uint64_t address) const;
    void write(uint64_t address, View bytes);

    // Writes the last byte last, since that has an entry's owner bit.
    void publish(uint64_t address, View entry);

private:
    struct Mapping {
        Span memory;
        bool writable = false;
    };

    // From `address` to the end of its mapping, and `most` bytes at most.
    [[nodiscard]] Span find(uint64_t address, size_t most, bool to_write) const;

    std::map<uint64_t, Mapping> mappings_;
};

// The pages of a queue.
class PageList {
public:
    PageList() = default;
    // `log_size` counts from 4 KiB, and `offset` is in 64ths of a page.
    PageList(View addresses, uint32_t log_size, uint32_t offset, size_t queue_size);

    [[nodiscard]] uint64_t address_of(size_t offset) const;

private:
    std::vector<uint64_t> pages_;
    uint64_t page_size_ = page_size;
    uint64_t offset_ = 0;
};

} // namespace lowlat::connectx
