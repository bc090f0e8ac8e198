# SPDX-License-Identifier: MIT
find_package(Threads REQUIRED)
file(GLOB core_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/core/*.c)

# Enough for the loop wire. It uses the headers of rdma-core and of model/, and links neither.
add_library(lowlat-user STATIC ${core_sources}
    channel.cpp engine.cpp events.cpp lease.cpp local.cpp memfd.cpp memory.cpp poller.cpp)
target_include_directories(lowlat-user PUBLIC ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(lowlat-user PUBLIC lowlat-client-static Threads::Threads)
# core/ follows the kernel's rules, which allow these.
target_compile_options(lowlat-user PRIVATE $<$<COMPILE_LANGUAGE:C>:-Wno-conversion>)

pkg_check_modules(verbs REQUIRED IMPORTED_TARGET libibverbs)
add_library(lowlat-user-verbs STATIC device.cpp verbs_queue.cpp)
target_link_libraries(lowlat-user-verbs PUBLIC lowlat-user PkgConfig::verbs)
