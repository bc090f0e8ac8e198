# SPDX-License-Identifier: MIT
pkg_check_modules(verbs REQUIRED IMPORTED_TARGET libibverbs)

add_library(lowlat-host STATIC accounts.cpp check.cpp cpus.cpp rdma.cpp)
target_link_libraries(lowlat-host PUBLIC lowlat-model PkgConfig::verbs)
