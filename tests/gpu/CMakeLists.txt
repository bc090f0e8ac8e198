# SPDX-License-Identifier: MIT
# A kernel's logic on a CPU. A warp's lanes are coroutines, which only UBSan can follow.
set_source_files_properties(${core_sources} PROPERTIES COMPILE_OPTIONS "${core_options}")
add_executable(device-logic device_test.cpp qec_test.cpp ../fake/rig.cpp ../../user/virtual_card.cpp
    ${core_sources})
target_include_directories(device-logic PRIVATE ../fake ${PROJECT_SOURCE_DIR})
target_compile_options(device-logic PRIVATE -fsanitize=undefined -fno-sanitize-recover=all
    $<$<COMPILE_LANGUAGE:CXX>:-O0>)
target_link_options(device-logic PRIVATE -fsanitize=undefined)
target_link_libraries(device-logic PRIVATE qec-table qec-experiment Catch2::Catch2WithMain)
add_test(NAME device-logic COMMAND device-logic)

# The GPU test itself, host helper and all, with CPU threads for kernels.
file(CONFIGURE OUTPUT round_trip.cpp CONTENT "#include \"tests/gpu/round_trip.cu\"\n")
add_executable(round-trip-on-cpu ${CMAKE_CURRENT_BINARY_DIR}/round_trip.cpp)
target_include_directories(round-trip-on-cpu PRIVATE fake_cuda)
target_link_libraries(round-trip-on-cpu PRIVATE lowlat-user)
add_test(NAME round-trip-on-cpu COMMAND round-trip-on-cpu 100000)

add_test(NAME gpu-ptx COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/ptx.sh ${lowlat_nvcc})
if(lowlat_nvcc)
    add_cuda_executable(gpu-round-trip round_trip.cu)
    target_link_libraries(gpu-round-trip PRIVATE lowlat-user)
    # Unused parts of libstdc++ would ask for a newer glibc than Ubuntu 22.04 has.
    target_link_options(gpu-round-trip PRIVATE -static-libstdc++ -static-libgcc LINKER:--gc-sections)
    add_test(NAME gpu-round-trip COMMAND gpu-round-trip)
else()
    add_test(NAME gpu-round-trip COMMAND sh -c "echo 'skipped: built without nvcc'; exit 77")
endif()
set_tests_properties(round-trip-on-cpu gpu-ptx gpu-round-trip PROPERTIES SKIP_RETURN_CODE 77)
# They spin on two cores.
set_tests_properties(round-trip-on-cpu gpu-round-trip PROPERTIES RUN_SERIAL ON)
