# SPDX-License-Identifier: MIT
# A user's project. It finds lowlat installed or, given LOWLAT_GIT, fetches it.
cmake_minimum_required(VERSION 3.22)
project(outside CXX)

if(LOWLAT_GIT)
    include(FetchContent)
    FetchContent_Declare(lowlat GIT_REPOSITORY ${LOWLAT_GIT} GIT_TAG main)
    FetchContent_MakeAvailable(lowlat)
else()
    find_package(lowlat 0.1 REQUIRED)
endif()

add_executable(echo ${ECHO_SOURCE})
target_link_libraries(echo PRIVATE lowlat::client)
