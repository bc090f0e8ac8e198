# SPDX-License-Identifier: MIT
find_package(Boost 1.74 CONFIG REQUIRED)
pkg_check_modules(daemon_libraries REQUIRED IMPORTED_TARGET libkmod libnl-genl-3.0 libnl-route-3.0)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_executable(lowlatd ${sources})
compile_in_batches(lowlatd)
target_link_libraries(lowlatd PRIVATE
    lowlat-common lowlat-user-verbs Boost::headers CLI11::CLI11 PkgConfig::daemon_libraries)
