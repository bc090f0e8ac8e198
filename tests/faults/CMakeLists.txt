# SPDX-License-Identifier: MIT
pkg_check_modules(genl REQUIRED IMPORTED_TARGET libnl-genl-3.0)
file(GLOB fault_sources CONFIGURE_DEPENDS *.cpp)
add_executable(fault-programs ${fault_sources} ${PROJECT_SOURCE_DIR}/tools/ctl/daemon_client.cpp
    ${PROJECT_SOURCE_DIR}/daemon/netlink.cpp)
target_compile_options(fault-programs PRIVATE -O1)
target_link_libraries(fault-programs PRIVATE lowlat-common lowlat-user PkgConfig::genl)
