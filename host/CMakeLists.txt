# SPDX-License-Identifier: MIT
pkg_check_modules(verbs REQUIRED IMPORTED_TARGET libibverbs)

add_library(lowlat-host STATIC
    accounts.cpp check.cpp cpus.cpp module_advice.cpp port_counters.cpp rdma.cpp subnets.cpp
    sys/cores.cpp sys/cpu_set.cpp sys/files.cpp sys/tuning.cpp sys/words.cpp)
target_link_libraries(lowlat-host PUBLIC lowlat-model PkgConfig::verbs)

# For lowlatctl alone, so that lowlatd does not link an XML parser.
find_package(pugixml REQUIRED)
find_package(Threads REQUIRED)
file(GLOB tool_sources CONFIGURE_DEPENDS doctor/*.cpp noise/*.cpp tune/*.cpp)
add_library(lowlat-host-tools STATIC ${tool_sources} sys/interrupts.cpp sys/tasks.cpp)
target_link_libraries(lowlat-host-tools PUBLIC lowlat-host PRIVATE pugixml::pugixml Threads::Threads)
