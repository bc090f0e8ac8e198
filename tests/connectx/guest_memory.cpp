// SPDX-License-Identifier: MIT
#include "tests/connectx/guest_memory.hpp"

#include <atomic>

namespace lowlat::connectx {

void GuestMemory::map(uint64_t address, Span memory, bool writable) {
    mappings_[address] = {memory, writable};
}

void GuestMemory::unmap(uint64_t address, uint64_t size) {
    auto each = mappings_.lower_bound(address);
    while (each != mappings_.end() && each->first - address < size)
        each = mappings_.erase(each);
}

Span GuestMemory::find(uint64_t address, size_t most, bool to_write) const {
    const auto after = mappings_.upper_bound(address);
    if (after != mappings_.begin()) {
        const auto &[start, mapping] = *std::prev(after);
        if (address - start < mapping.memory.size() && (mapping.writable || !to_write)) {
            const Span found = mapping.memory.subspan(address - start);
            return found.first(std::min(found.size(), most));
        }
    }
    throw Fault("a DMA {} {:#x}, which is not mapped for that", to_write ? "to" : "from", address);
}

Bytes GuestMemory::read(uint64_t address, size_t size) const {
    Bytes bytes;
    std::atomic_thread_fence(std::memory_order_seq_cst);
    while (bytes.size() < size) {
        const Span from = find(address + bytes.size(), size - bytes.size(), false);
        bytes.insert(bytes.end(), from.begin(), from.end());
    }
    return bytes;
}

// In one load, since the guest may be storing to it.
uint32_t GuestMemory::read32(uint64_t address) const {
    if (address % sizeof(uint32_t) != 0)
        throw Fault("a doorbell record at {:#x}, which is not aligned", address);
    auto *word = reinterpret_cast<uint32_t *>(find(address, sizeof(uint32_t), false).data());
    return be32toh(std::atomic_ref(*word).load());
}

void GuestMemory::write(uint64_t address, View bytes) {
    for (size_t done = 0; done < bytes.size();) {
        const Span to = find(address + done, bytes.size() - done, true);
        copy(bytes.subspan(done, to.size()), to);
        done += to.size();
    }
}

void GuestMemory::publish(uint64_t address, View entry) {
    write(address, entry.first(entry.size() - 1));
    std::atomic_ref(find(address + entry.size() - 1, 1, true).front()).store(entry.back());
}

PageList::PageList(View addresses, uint32_t log_size, uint32_t offset, size_t queue_size)
    : page_size_(page_size << log_size), offset_(offset * page_size_ / 64) {
    for (size_t at = 0; pages_.size() * page_size_ < offset_ + queue_size; at += sizeof(uint64_t))
        pages_.push_back(get64(addresses, byte_field(at, sizeof(uint64_t))));
}

uint64_t PageList::address_of(size_t offset) const {
    return pages_.at((offset_ + offset) / page_size_) + (offset_ + offset) % page_size_;
}

} // namespace lowlat::connectx
