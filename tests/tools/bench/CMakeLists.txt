# SPDX-License-Identifier: MIT
add_executable(bench-logic lanes_test.cpp measure_test.cpp pacer_test.cpp report_test.cpp)
target_compile_options(bench-logic PRIVATE -O0)
target_link_libraries(bench-logic PRIVATE lowlat-bench Catch2::Catch2WithMain)
add_test(NAME bench-logic COMMAND bench-logic)
add_test(NAME bench-command COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/command.sh $<TARGET_FILE_DIR:lowlatctl>)
set_tests_properties(bench-command PROPERTIES SKIP_RETURN_CODE 77)
# It spins on two cores.
set_tests_properties(bench-command PROPERTIES RUN_SERIAL ON)
