# SPDX-License-Identifier: MIT
find_package(tomlplusplus REQUIRED)
pkg_check_modules(systemd REQUIRED IMPORTED_TARGET libsystemd)

add_library(lowlat-model STATIC
    address.cpp bus.cpp config.cpp failure.cpp report.cpp settings.cpp text.cpp units.cpp)
target_include_directories(lowlat-model PUBLIC ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include/uapi)
target_link_libraries(lowlat-model
    PUBLIC fmt::fmt nlohmann_json::nlohmann_json PkgConfig::systemd
    PRIVATE tomlplusplus::tomlplusplus)
