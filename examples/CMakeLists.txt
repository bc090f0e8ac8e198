# SPDX-License-Identifier: MIT
add_executable(lowlat-echo echo.cpp)
target_link_libraries(lowlat-echo PRIVATE lowlat::client)

add_executable(lowlat-echo-c echo.c)
target_link_libraries(lowlat-echo-c PRIVATE lowlat::client)

# What ./dev build leaves in build/bin, and a guest has on its PATH.
add_custom_target(examples DEPENDS lowlat-echo lowlat-echo-c)
