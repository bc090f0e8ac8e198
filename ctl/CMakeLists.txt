# SPDX-License-Identifier: MIT
add_executable(lowlatctl channel.cpp daemon_client.cpp main.cpp recv.cpp send.cpp stats.cpp)
target_link_libraries(lowlatctl PRIVATE lowlat-host lowlat-client-static CLI11::CLI11)
add_subdirectory(bench)
add_subdirectory(host)
