# SPDX-License-Identifier: MIT
target_sources(lowlatctl PRIVATE
    answer.cpp flags.cpp hsb_stage.cpp loop_stage.cpp machine.cpp measure.cpp temporary_channels.cpp)
target_link_libraries(lowlatctl PRIVATE lowlat-bench lowlat-user)
