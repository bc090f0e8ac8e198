# SPDX-License-Identifier: MIT
add_library(lowlat-peer STATIC fpga/link.cpp fpga/metadata.cpp fpga/target.cpp process.cpp verbs/queue_pair.cpp)
target_link_libraries(lowlat-peer PUBLIC lowlat-host)

add_executable(lowlat-fpga fpga/host.cpp fpga/main.cpp fpga/run.cpp)
target_link_libraries(lowlat-fpga PRIVATE lowlat-peer CLI11::CLI11)

# Whoever uses paths.cpp or answerers.cpp links libclient too.
find_package(Threads REQUIRED)
add_library(lowlat-bench STATIC
    measure/answerers.cpp measure/clock.cpp measure/exchange.cpp measure/paths.cpp
    measure/placement.cpp measure/plan.cpp measure/protocol.cpp measure/rounds.cpp measure/summary.cpp
    report/data.cpp report/svg.cpp report/text.cpp verbs/plain_loop.cpp)
target_include_directories(lowlat-bench PUBLIC ${PROJECT_SOURCE_DIR}/libclient/include)
target_link_libraries(lowlat-bench PUBLIC lowlat-peer Threads::Threads)
