# SPDX-License-Identifier: MIT
# Each test has a lowlatd of its own, with the virtual NIC.
set(desk ${CMAKE_COMMAND} -E env --unset=LOWLAT_RUN_DIR $<TARGET_FILE:lowlatctl> desk --)

add_executable(cudaq-provider cudaq/provider_test.cpp)
target_compile_options(cudaq-provider PRIVATE -O0)
target_compile_definitions(cudaq-provider PRIVATE
    PROVIDER="$<TARGET_FILE_NAME:cudaq-realtime-bridge-lowlat>")
target_link_libraries(cudaq-provider PRIVATE lowlat-user Catch2::Catch2WithMain)
add_dependencies(cudaq-provider cudaq-realtime-bridge-lowlat)
add_test(NAME cudaq-provider COMMAND ${desk} $<TARGET_FILE:cudaq-provider>)

if(TARGET python-core)
    set_source_files_properties(${core_sources} PROPERTIES COMPILE_OPTIONS "${core_options}")
    add_executable(fake-links fake_links.cpp ../fake/rig.cpp ../../user/virtual_card.cpp ${core_sources})
    target_include_directories(fake-links PRIVATE ../fake ${PROJECT_SOURCE_DIR})
    target_compile_options(fake-links PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-O0>)
    target_link_libraries(fake-links PRIVATE lowlat-client-static)

    add_test(NAME python COMMAND ${desk} /usr/bin/python3 -B -m pytest -q --tb=short -p no:cacheprovider
        ${CMAKE_CURRENT_SOURCE_DIR}/python)
    set_tests_properties(python PROPERTIES ENVIRONMENT
        "PYTHONPATH=${PROJECT_BINARY_DIR}/python;FAKE_LINKS=$<TARGET_FILE:fake-links>")
else()
    add_test(NAME python COMMAND sh -c "echo 'The Python package was not built'; exit 77")
    set_tests_properties(python PROPERTIES SKIP_RETURN_CODE 77)
endif()
