# SPDX-License-Identifier: MIT
add_library(lowlat-client SHARED attach.c error.c messages.c)
add_library(lowlat::client ALIAS lowlat-client)
set_target_properties(lowlat-client PROPERTIES
    VERSION 1.0.0 SOVERSION 1 C_VISIBILITY_PRESET hidden)
target_include_directories(lowlat-client PUBLIC
    $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include/uapi>)
