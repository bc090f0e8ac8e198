# SPDX-License-Identifier: MIT
add_executable(host-tools
    ceiling_test.cpp doctor_budget_test.cpp doctor_files_test.cpp doctor_live_test.cpp doctor_nccl_test.cpp
    doctor_pastes_test.cpp doctor_reports_test.cpp fake_host.cpp tune_test.cpp ../../fuzz/doctor.cpp)
set_source_files_properties(doctor_reports_test.cpp PROPERTIES
    COMPILE_DEFINITIONS REPORTS_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}/reports")
target_compile_options(host-tools PRIVATE -O0)
target_link_libraries(host-tools PRIVATE lowlat-host-tools Catch2::Catch2WithMain)
add_test(NAME host-tools COMMAND host-tools)

foreach(script command field limits)
    add_test(NAME host-${script}
        COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/${script}.sh $<TARGET_FILE_DIR:lowlatctl>)
endforeach()
set_tests_properties(host-field PROPERTIES SKIP_RETURN_CODE 77)
