// SPDX-License-Identifier: MIT
// The memory that Python's views of a channel point into.
//
// Nothing can take a view back from numpy, and closing a channel unmaps its memory. So views get a
// second mapping of that memory, which can be swapped for private pages at any moment.
#pragma once

#include <cstddef>
#include <cstdint>

namespace lowlat::python {

class Views {
public:
    Views(void *memory, size_t size);
    Views(const Views &) = delete;
    Views &operator=(const Views &) = delete;
    Views(Views &&) = delete;
    Views &operator=(Views &&) = delete;
    ~Views();

    // Where a view finds those bytes of the channel's memory; null if they are elsewhere.
    [[nodiscard]] void *address_of(const void *bytes) const {
        const auto offset =
            reinterpret_cast<uintptr_t>(bytes) - reinterpret_cast<uintptr_t>(memory_);
        return offset < size_ ? base_ + offset : nullptr;
    }

    // Gives the views a private copy. Returns false if they still need the channel to stay open.
    bool keep_copy();

    // For when no view is left.
    void unmap();

    // A child of fork() inherits no mapping of a channel. Its views read zeros.
    void replace_in_child();

private:
    const uint8_t *memory_;
    size_t size_;
    uint8_t *base_;
    bool is_ours_ = false;
    bool is_shared_ = true;
};

} // namespace lowlat::python
