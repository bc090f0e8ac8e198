# SPDX-License-Identifier: MIT
find_package(Catch2 REQUIRED)
find_package(ZLIB REQUIRED)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

file(GLOB client_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/libclient/*.c)
file(GLOB ring_tests CONFIGURE_DEPENDS core/*.cpp)
set_source_files_properties(${core_sources} PROPERTIES COMPILE_OPTIONS "${core_options}")
set_source_files_properties(${client_sources} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

function(add_ring_tests name sanitizers)
    add_executable(${name} ${ring_tests} fake/rig.cpp ../user/virtual_card.cpp ${core_sources} ${client_sources})
    target_include_directories(${name} PRIVATE fake ${PROJECT_SOURCE_DIR}
        $<TARGET_PROPERTY:lowlat-client-objects,INTERFACE_INCLUDE_DIRECTORIES>)
    target_compile_options(${name} PRIVATE -fsanitize=${sanitizers} -fno-sanitize-recover=all -g1
        $<$<COMPILE_LANGUAGE:CXX>:-O0> ${ARGN})
    target_link_options(${name} PRIVATE -fsanitize=${sanitizers})
    target_link_libraries(${name} PRIVATE Catch2::Catch2WithMain ZLIB::ZLIB)
    # Older sanitizers cannot cope with a newer kernel's address randomisation.
    add_test(NAME ${name} COMMAND setarch -R $<TARGET_FILE:${name}>)
    # Those with hsb channels again, on the direct path.
    add_test(NAME ${name}-direct COMMAND setarch -R $<TARGET_FILE:${name}> --filenames-as-tags
        "[#hsb_test],[#frame_shapes_test],[#long_frames_test],[#tagged_test],[#threads_test],[#turnaround_test],[#property_test],[#deadline_test],[#misses_test],[#workers_test],[#workers_property_test]")
    set_tests_properties(${name}-direct PROPERTIES ENVIRONMENT LOWLAT_TEST_DIRECT=1)
endfunction()

add_ring_tests(rings-asan-ubsan address,undefined)
# ThreadSanitizer ignores fences; the handshakes that use them are tested by their wake-ups.
add_ring_tests(rings-tsan thread $<$<C_COMPILER_ID:GNU>:-Wno-tsan>)
# TSan is slow, so the quick tests run only the files that start threads under it. List new ones here.
set_tests_properties(rings-tsan rings-tsan-direct PROPERTIES LABELS slow)
add_test(NAME threads-tsan COMMAND setarch -R $<TARGET_FILE:rings-tsan> --filenames-as-tags
    "[#client_test],[#event_loop_test],[#stripe_test],[#tagged_test],[#threads_test]")
add_test(NAME threads-tsan-direct COMMAND setarch -R $<TARGET_FILE:rings-tsan> --filenames-as-tags
    "[#tagged_test],[#threads_test]")
set_tests_properties(threads-tsan-direct PROPERTIES ENVIRONMENT LOWLAT_TEST_DIRECT=1)

file(GLOB user_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/user/*.cpp
    ${PROJECT_SOURCE_DIR}/user/application/*.cpp)
list(FILTER user_sources EXCLUDE REGEX "/(device|direct|entry|queue_pair|verbs_queue).cpp$")
add_executable(user-engine-tsan user/application_test.cpp user/engine_test.cpp user/spare_memory_test.cpp
    ${user_sources} ${core_sources} ${client_sources})
target_include_directories(user-engine-tsan PRIVATE $<TARGET_PROPERTY:lowlat-user,INCLUDE_DIRECTORIES>)
target_compile_options(user-engine-tsan PRIVATE -fsanitize=thread -O0 -g1 $<$<C_COMPILER_ID:GNU>:-Wno-tsan>)
target_link_options(user-engine-tsan PRIVATE -fsanitize=thread)
target_link_libraries(user-engine-tsan PRIVATE Catch2::Catch2WithMain ZLIB::ZLIB)
add_test(NAME user-engine-tsan COMMAND setarch -R $<TARGET_FILE:user-engine-tsan>)
add_test(NAME unprivileged COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/user/unprivileged.sh ${PROJECT_BINARY_DIR})

add_test(NAME desk COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/user/desk.sh ${PROJECT_BINARY_DIR})
add_test(NAME workers COMMAND lowlatctl desk ${CMAKE_CURRENT_SOURCE_DIR}/user/workers.sh --device virtual)
add_test(NAME setbacks COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/daemon/setbacks.sh ${PROJECT_BINARY_DIR})

add_executable(common common/config_test.cpp common/output_test.cpp common/record_test.cpp
    common/settings_test.cpp
    daemon/greeting_test.cpp ../daemon/greeting.cpp daemon/board_test.cpp
    ../daemon/board/control.cpp ../daemon/board/reboot_watch.cpp ../daemon/board/stream.cpp)
target_compile_options(common PRIVATE -O0)
target_link_libraries(common PRIVATE lowlat-common lowlat-replay Catch2::Catch2WithMain)
add_test(NAME common COMMAND common)

add_executable(numbered-sender pair/numbered_sender.cpp)
target_link_libraries(numbered-sender PRIVATE lowlat-client-static)

add_library(pinned-abi OBJECT abi/pinned.c)
target_link_libraries(pinned-abi PRIVATE lowlat::client)
add_test(NAME abi COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/abi/check.sh $<TARGET_FILE:lowlat-client>)
add_test(NAME manual COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/install/manual.sh $<TARGET_FILE_DIR:lowlatctl>)

add_test(NAME ordering COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/ordering/check.sh)

add_test(NAME lint-cache COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/dev/lint-cache.sh)
set_tests_properties(lint-cache PROPERTIES SKIP_RETURN_CODE 77)

add_test(NAME no-guest COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/dev/no-guest.sh ${PROJECT_BINARY_DIR})
# The demo spins on two cores.
set_tests_properties(no-guest PROPERTIES RUN_SERIAL ON)

foreach(target arm64 cuda)
    add_test(NAME ring-header-${target} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/portability/check.sh ${target})
    set_tests_properties(ring-header-${target} PROPERTIES SKIP_RETURN_CODE 77)
endforeach()

add_subdirectory(tools/bench)
add_subdirectory(fuzz)
add_subdirectory(faults)
add_subdirectory(tools/host)
add_subdirectory(gpu)
add_subdirectory(connectx)
add_subdirectory(release)
add_subdirectory(bindings)

compile_in_batches(rings-asan-ubsan rings-tsan user-engine-tsan common bench-logic fault-programs host-tools
    device-logic connectx-card)
