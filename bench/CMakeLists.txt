# SPDX-License-Identifier: MIT
add_executable(lowlat-fpga fpga/host.cpp fpga/link.cpp fpga/main.cpp fpga/run.cpp)
target_link_libraries(lowlat-fpga PRIVATE lowlat-host CLI11::CLI11)
