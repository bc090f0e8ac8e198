# SPDX-License-Identifier: MIT
# The contenders of ./dev bench.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
set_source_files_properties(${core_sources} PROPERTIES COMPILE_OPTIONS "${core_options}")
# Where a contender's own loop happens to straddle a cache line, its figure is about 3% worse.
file(GLOB contenders CONFIGURE_DEPENDS *.cpp)
set_source_files_properties(${contenders} PROPERTIES COMPILE_OPTIONS -falign-loops=32)

add_library(table-round-objects OBJECT round.cpp)
target_link_libraries(table-round-objects PUBLIC lowlat-user)
add_executable(table-round)
target_link_libraries(table-round PRIVATE table-round-objects)

# Its own core/ and poller come before the library's. No structure changes with the switch.
add_executable(table-round-no-stats ${core_sources} ${PROJECT_SOURCE_DIR}/user/poller.cpp)
target_compile_definitions(table-round-no-stats PRIVATE LOWLAT_STATS=0)
target_link_libraries(table-round-no-stats PRIVATE table-round-objects)

add_executable(table-frames frames.cpp)
target_link_libraries(table-frames PRIVATE lowlat-user)

add_executable(table-own own.cpp)
target_link_libraries(table-own PRIVATE lowlat-user)

add_executable(table-sleepers sleepers.cpp)
target_link_libraries(table-sleepers PRIVATE lowlat-user)

add_executable(table-drain drain.cpp)
target_link_libraries(table-drain PRIVATE lowlat-user lowlat-common)

if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
    add_executable(table-instructions instructions.cpp)
    target_link_libraries(table-instructions PRIVATE lowlat-user-verbs lowlat-bench)
endif()

add_executable(table-memory memory.cpp)
target_link_libraries(table-memory PRIVATE lowlat-user)

add_executable(table-datagrams datagrams.cpp)
target_link_libraries(table-datagrams PRIVATE lowlat-client-static)

add_executable(table-rpc rpc.cpp)
target_link_libraries(table-rpc PRIVATE lowlat-user cudaq-hooks)
