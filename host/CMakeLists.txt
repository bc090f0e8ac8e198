# SPDX-License-Identifier: MIT
pkg_check_modules(verbs REQUIRED IMPORTED_TARGET libibverbs)

add_library(lowlat-host STATIC
    accounts.cpp check.cpp cpus.cpp module_advice.cpp port_counters.cpp rdma.cpp
    sys/cores.cpp sys/cpu_set.cpp sys/files.cpp sys/tuning.cpp sys/words.cpp)
target_link_libraries(lowlat-host PUBLIC lowlat-model PkgConfig::verbs)
