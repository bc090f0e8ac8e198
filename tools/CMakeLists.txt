# SPDX-License-Identifier: MIT
find_package(pugixml REQUIRED)
find_package(Threads REQUIRED)

add_library(lowlat-peer STATIC fpga/link.cpp fpga/metadata.cpp fpga/queue_pair.cpp fpga/target.cpp)
target_link_libraries(lowlat-peer PUBLIC lowlat-common)

# lowlat-fpga without its command line and its cables, so that tests can link it.
add_library(lowlat-replay STATIC
    fpga/frame_file.cpp fpga/logs.cpp fpga/replay.cpp fpga/run.cpp fpga/script.cpp)
target_link_libraries(lowlat-replay PUBLIC lowlat-peer)

add_executable(lowlat-fpga fpga/cable.cpp fpga/host.cpp fpga/main.cpp fpga/options.cpp fpga/summary.cpp)
target_link_libraries(lowlat-fpga PRIVATE lowlat-replay lowlat-user CLI11::CLI11)

file(GLOB sources CONFIGURE_DEPENDS bench/measure/*.cpp bench/report/*.cpp)
add_library(lowlat-bench STATIC ${sources})
target_link_libraries(lowlat-bench PUBLIC lowlat-peer lowlat-client-static Threads::Threads)

# doctor, noise and tune, without their commands, so that tests can link them.
file(GLOB sources CONFIGURE_DEPENDS doctor/*.cpp noise/*.cpp tune/*.cpp)
list(FILTER sources EXCLUDE REGEX "/command\\.cpp$")
add_library(lowlat-host-tools STATIC ${sources})
target_link_libraries(lowlat-host-tools PUBLIC lowlat-common PRIVATE pugixml::pugixml Threads::Threads)

file(GLOB sources CONFIGURE_DEPENDS ctl/*.cpp */command.cpp bench/command/*.cpp)
add_executable(lowlatctl ${sources})
target_link_libraries(lowlatctl PRIVATE lowlat-bench lowlat-host-tools lowlat-user CLI11::CLI11)

add_executable(virtual-demo demo/main.cpp)
target_link_libraries(virtual-demo PRIVATE lowlat-common lowlat-user)
set_target_properties(virtual-demo PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

compile_in_batches(lowlat-peer lowlat-replay lowlat-fpga lowlat-bench lowlat-host-tools lowlatctl)
