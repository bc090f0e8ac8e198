# SPDX-License-Identifier: MIT
add_executable(lowlat-echo echo.cpp)
target_link_libraries(lowlat-echo PRIVATE lowlat::client)

add_executable(lowlat-echo-c echo.c)
target_link_libraries(lowlat-echo-c PRIVATE lowlat::client)

add_library(qec-table STATIC qec/table.cpp)
target_link_libraries(qec-table PUBLIC lowlat::client)
add_library(qec-experiment STATIC qec/experiment.cpp)

add_executable(lowlat-qec qec/cpu.cpp)
find_package(Threads REQUIRED)
target_link_libraries(lowlat-qec PRIVATE qec-table Threads::Threads)

add_executable(lowlat-qec-peer qec/peer.cpp ../tools/fpga/host.cpp)
target_link_libraries(lowlat-qec-peer PRIVATE qec-experiment lowlat-peer CLI11::CLI11)

# What ./dev build leaves in build/bin, and a guest has on its PATH.
add_custom_target(examples DEPENDS lowlat-echo lowlat-echo-c lowlat-qec lowlat-qec-peer)

include(cuda.cmake)
set(lowlat_nvcc ${lowlat_nvcc} PARENT_SCOPE)
if(lowlat_nvcc)
    add_cuda_executable(lowlat-echo-gpu gpu_echo.cu)
    target_link_libraries(lowlat-echo-gpu PRIVATE lowlat::client)
    add_cuda_executable(lowlat-qec-gpu qec/gpu.cu)
    target_link_libraries(lowlat-qec-gpu PRIVATE qec-table)
    add_dependencies(examples lowlat-echo-gpu lowlat-qec-gpu)
endif()
