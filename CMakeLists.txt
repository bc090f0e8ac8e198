# SPDX-License-Identifier: MIT
cmake_minimum_required(VERSION 3.22)

file(STRINGS VERSION LOWLAT_RELEASE)
project(lowlat VERSION ${LOWLAT_RELEASE} LANGUAGES C CXX)

option(LOWLAT_PROGRAMS "Build lowlatd, lowlatctl, lowlat-fpga and the examples" ${PROJECT_IS_TOP_LEVEL})
option(LOWLAT_PYTHON "Build the Python package, and fail if that cannot be done" OFF)
option(LOWLAT_TESTS "Build the tests" OFF)
option(LOWLAT_UNITY "Compile the larger C++ targets in batches of sources" OFF)
option(LOWLAT_WERROR "Treat warnings as errors" OFF)

set(CMAKE_C_STANDARD 11)
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
if(PROJECT_IS_TOP_LEVEL)
    if(NOT CMAKE_BUILD_TYPE)
        set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
    endif()
    set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
    set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
    set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
    set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)
    # For liblowlat-engine, which is loaded and not linked.
    set(CMAKE_BUILD_RPATH ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
    # DKMS and the system bus do not look under /usr/local.
    if(CMAKE_INSTALL_PREFIX_INITIALIZED_TO_DEFAULT)
        set(CMAKE_INSTALL_PREFIX /usr CACHE PATH "" FORCE)
    endif()
endif()
include(GNUInstallDirs)

add_compile_options(-Wall -Wextra -Wshadow -Wconversion $<$<BOOL:${LOWLAT_WERROR}>:-Werror>)
add_compile_definitions(_GNU_SOURCE LOWLAT_RELEASE="${LOWLAT_RELEASE}")

# core/ follows the kernel's rules, which allow conversions. Vectorising only lengthens it.
file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS core/*.c)
set(core_options -Wno-conversion -Wno-missing-field-initializers -fno-tree-vectorize)

# Most of a source's compile time goes on headers and templates that its neighbours share. The
# engines and libclient are never batched, so that what is measured is what is shipped.
function(compile_in_batches)
    set_target_properties(${ARGN} PROPERTIES UNITY_BUILD ${LOWLAT_UNITY} UNITY_BUILD_BATCH_SIZE 12)
endfunction()

add_subdirectory(libclient)
if(LOWLAT_PROGRAMS)
    find_package(PkgConfig REQUIRED)
    find_package(CLI11 REQUIRED)
    find_package(fmt REQUIRED)
    find_package(nlohmann_json REQUIRED)
    foreach(folder common user daemon tools examples packaging)
        add_subdirectory(${folder})
    endforeach()
endif()
if(LOWLAT_PROGRAMS OR LOWLAT_PYTHON)
    add_subdirectory(bindings)
endif()
if(LOWLAT_TESTS)
    enable_testing()
    add_subdirectory(tests)
    add_subdirectory(tools/bench/table EXCLUDE_FROM_ALL)
endif()
