# SPDX-License-Identifier: MIT
target_sources(lowlatctl PRIVATE flags.cpp)
