# SPDX-License-Identifier: MIT
target_sources(lowlatctl PRIVATE doctor.cpp flags.cpp json.cpp noise.cpp tune.cpp)
target_link_libraries(lowlatctl PRIVATE lowlat-host-tools)
