# SPDX-License-Identifier: MIT
# Its headers alone, so that one package fits distributions with different builds of it.
find_path(TOML_INCLUDE_DIR toml++/toml.h REQUIRED)
pkg_check_modules(systemd REQUIRED IMPORTED_TARGET libsystemd)

add_library(lowlat-model STATIC
    address.cpp bus.cpp config.cpp datapath.cpp failure.cpp file.cpp greeting.cpp observed.cpp prometheus.cpp report.cpp
    settings.cpp text.cpp units.cpp)
target_include_directories(lowlat-model PUBLIC ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include/uapi)
target_include_directories(lowlat-model SYSTEM PRIVATE ${TOML_INCLUDE_DIR})
target_link_libraries(lowlat-model PUBLIC fmt::fmt nlohmann_json::nlohmann_json PkgConfig::systemd)
