# SPDX-License-Identifier: MIT
# run.sh builds this folder alone, with clang. Among the other tests it is only compiled.
cmake_minimum_required(VERSION 3.22)
get_filename_component(root ../.. ABSOLUTE)
set(includes ${root} ${root}/include/uapi ${root}/libclient/include ${root}/tests/fake)

if(NOT CMAKE_SOURCE_DIR STREQUAL CMAKE_CURRENT_SOURCE_DIR)
    add_library(fuzz-targets OBJECT board.cpp config.cpp entry.cpp greeting.cpp sensor.cpp units.cpp)
    target_include_directories(fuzz-targets PRIVATE ${includes})
    target_compile_options(fuzz-targets PRIVATE -O0)
    return()
endif()

project(lowlat-fuzz LANGUAGES C CXX)
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(pugixml REQUIRED)
find_package(ZLIB REQUIRED)
include_directories(${includes})
add_compile_definitions(_GNU_SOURCE _GLIBCXX_ASSERTIONS)
add_compile_options(-O1 -gline-tables-only -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all)
add_link_options(-fsanitize=fuzzer,address,undefined)

set(common common/host/cpu_set.cpp common/util/words.cpp common/config/address.cpp common/util/failure.cpp common/util/units.cpp)
list(TRANSFORM common PREPEND ${root}/)
add_library(common OBJECT entry.cpp ${common})

# The patterns are relative to the repository.
function(add_fuzzer name)
    list(TRANSFORM ARGN PREPEND ${root}/)
    file(GLOB sources CONFIGURE_DEPENDS ${ARGN})
    list(FILTER sources EXCLUDE REGEX "/(command|json|live[a-z_]*|probes)\\.cpp$")
    add_executable(${name} ${name}.cpp ${sources})
    target_link_libraries(${name} PRIVATE common fmt::fmt pugixml::pugixml ZLIB::ZLIB)
endfunction()

add_fuzzer(board common/board/announcement.cpp daemon/board/control.cpp daemon/board/reboot_watch.cpp
    daemon/board/stream.cpp)
add_fuzzer(config common/config/config.cpp common/config/toml_bounds.cpp common/util/file.cpp
    common/config/fallback.cpp common/config/settings.cpp common/config/word_reader.cpp)
add_fuzzer(doctor tools/doctor/*.cpp)
set_target_properties(doctor PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 24)
add_fuzzer(greeting daemon/greeting.cpp)
add_fuzzer(sensor core/wire/hsb_numbering.c core/wire/hsb_shape.c libclient/error.c libclient/metadata.c)
add_fuzzer(units common/host/files.cpp common/host/tuning.cpp tools/tune/journal.cpp common/config/fallback.cpp
    common/config/settings.cpp common/config/word_reader.cpp)
