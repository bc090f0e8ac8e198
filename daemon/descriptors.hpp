// SPDX-License-Identifier: MIT
// Keeps lowlatd from using its last file descriptors. Without one, every file seems to be missing.
#pragma once

#include "common/util/handle.hpp"

#include <vector>

namespace lowlat {

// To read the host's state or serve an attach, and to make a channel and still do those.
inline constexpr size_t descriptors_to_work = 8;
inline constexpr size_t descriptors_to_grow = 32;

// As many as can be had, up to `count`.
std::vector<Fd> take_descriptors(size_t count);

// Throws, naming the limit, unless so many are free.
void require_descriptors(size_t count);

// A user channel takes up to seven descriptors, and the usual limit is 1024.
void raise_descriptor_limit();

} // namespace lowlat
