# SPDX-License-Identifier: MIT
target_sources(lowlatctl PRIVATE check_channels.cpp doctor.cpp flags.cpp json.cpp noise.cpp tune.cpp)
target_link_libraries(lowlatctl PRIVATE lowlat-host-tools)
