# SPDX-License-Identifier: MIT
# Its headers alone, so that one package fits distributions with different builds of it.
find_path(TOML_INCLUDE_DIR toml++/toml.h REQUIRED)
pkg_check_modules(systemd REQUIRED IMPORTED_TARGET libsystemd)
pkg_check_modules(verbs REQUIRED IMPORTED_TARGET libibverbs)

file(GLOB sources CONFIGURE_DEPENDS */*.cpp)
add_library(lowlat-common STATIC ${sources})
compile_in_batches(lowlat-common)
target_include_directories(lowlat-common PUBLIC ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include/uapi)
target_include_directories(lowlat-common SYSTEM PRIVATE ${TOML_INCLUDE_DIR})
target_link_libraries(lowlat-common PUBLIC
    fmt::fmt nlohmann_json::nlohmann_json PkgConfig::systemd PkgConfig::verbs)
