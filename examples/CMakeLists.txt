# SPDX-License-Identifier: MIT
add_executable(lowlat-echo echo.cpp)
target_link_libraries(lowlat-echo PRIVATE lowlat::client)

add_executable(lowlat-echo-c echo.c)
target_link_libraries(lowlat-echo-c PRIVATE lowlat::client)
