# SPDX-License-Identifier: MIT
file(GLOB fault_sources CONFIGURE_DEPENDS *.cpp)
add_executable(fault-programs ${fault_sources} ${PROJECT_SOURCE_DIR}/ctl/daemon_client.cpp)
target_compile_options(fault-programs PRIVATE -O1)
target_link_libraries(fault-programs PRIVATE lowlat-model lowlat-user)
