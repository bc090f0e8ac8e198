# SPDX-License-Identifier: MIT
# Finds nvcc, and sets lowlat_nvcc if it will do. CMake's own CUDA language would pass it the
# project's GCC flags.
option(LOWLAT_CUDA "Build the GPU programs, if nvcc is installed" ${LOWLAT_TESTS})

set(lowlat_nvcc "")
if(LOWLAT_CUDA AND NOT CMAKE_CROSSCOMPILING)
    find_program(LOWLAT_NVCC nvcc PATHS /usr/local/cuda/bin)
    if(LOWLAT_NVCC)
        execute_process(COMMAND ${LOWLAT_NVCC} --list-gpu-code OUTPUT_VARIABLE gpu_codes ERROR_QUIET)
        # It may be a wrapper, so ask it where its toolkit is.
        execute_process(COMMAND ${LOWLAT_NVCC} --dryrun -x cu -c /dev/null ERROR_VARIABLE nvcc_steps)
        string(REGEX MATCH " TOP=([^\n]*)" nvcc_top "${nvcc_steps}")
        find_library(LOWLAT_CUDART cudart_static HINTS ${CMAKE_MATCH_1}/lib64 ${CMAKE_MATCH_1}/lib)
    endif()
    if(gpu_codes MATCHES sm_121 AND LOWLAT_CUDART)
        set(lowlat_nvcc ${LOWLAT_NVCC})
    else()
        message(STATUS "No nvcc that knows sm_121 (CUDA 12.9): leaving out the GPU programs")
    endif()
endif()

# For an H100 and a GB10, with PTX that a driver can compile for any other from sm_90 on.
function(add_cuda_executable name cuda_source)
    set(object ${CMAKE_CURRENT_BINARY_DIR}/${name}.cu.o)
    if(LOWLAT_WERROR)
        set(strict -Werror all-warnings)
    endif()
    add_custom_command(OUTPUT ${object} DEPENDS ${cuda_source} DEPFILE ${object}.d VERBATIM
        COMMAND ${lowlat_nvcc} -std=c++20 -O2 ${strict} -Xcompiler=-Wall,-Wextra
            -Xptxas=--warn-on-local-memory-usage,--warn-on-spills
            -gencode=arch=compute_90,code=[sm_90,compute_90] -gencode=arch=compute_121,code=sm_121
            -I${PROJECT_SOURCE_DIR} -I${PROJECT_SOURCE_DIR}/include/uapi
            -I${PROJECT_SOURCE_DIR}/libclient/include -MD -MF ${object}.d
            -c ${CMAKE_CURRENT_SOURCE_DIR}/${cuda_source} -o ${object})
    add_executable(${name} ${object} ${ARGN})
    set_target_properties(${name} PROPERTIES LINKER_LANGUAGE CXX)
    target_link_libraries(${name} PRIVATE ${LOWLAT_CUDART} ${CMAKE_DL_LIBS} rt pthread)
endfunction()
