# SPDX-License-Identifier: MIT
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS releases.txt)

add_executable(ring-image ring_image.c)
target_link_libraries(ring-image PRIVATE lowlat::client)

pkg_check_modules(genl REQUIRED IMPORTED_TARGET libnl-genl-3.0)
add_executable(netlink-fields netlink_fields.c)
target_link_libraries(netlink-fields PRIVATE lowlat::client PkgConfig::genl)

# Leaves c, cpp and ring in users/FOLDER. The first two link `library`.
function(add_users folder headers library)
    foreach(source c.c cpp.cpp ring.c)
        get_filename_component(name ${source} NAME_WE)
        set(target user-${folder}-${name})
        add_executable(${target} users/${source})
        set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} RUNTIME_OUTPUT_DIRECTORY users/${folder})
        target_include_directories(${target} PRIVATE ${headers})
        if(NOT name STREQUAL ring)
            target_link_libraries(${target} PRIVATE ${library})
        endif()
    endforeach()
endfunction()

# Sets `tree` to the release's client sources, or to nothing if git does not have its commit.
function(unpack_release commit)
    set(tree ${CMAKE_CURRENT_BINARY_DIR}/sources/${commit})
    if(NOT EXISTS ${tree})
        execute_process(COMMAND git archive -o ${CMAKE_CURRENT_BINARY_DIR}/sources.tar ${commit}
            libclient include tests/abi WORKING_DIRECTORY ${PROJECT_SOURCE_DIR} RESULT_VARIABLE failed ERROR_QUIET)
        if(failed)
            set(tree "")
        else()
            file(ARCHIVE_EXTRACT INPUT ${CMAKE_CURRENT_BINARY_DIR}/sources.tar DESTINATION ${tree})
        endif()
    endif()
    set(tree "${tree}" PARENT_SCOPE)
endfunction()

# The release's users in two forms: with its static library, and with today's shared one.
function(add_release version tree)
    set(headers ${tree}/libclient/include ${tree}/include/uapi)
    file(GLOB sources ${tree}/libclient/*.c)
    add_library(client-${version} STATIC ${sources})
    target_include_directories(client-${version} PRIVATE ${headers})
    target_compile_options(client-${version} PRIVATE -w)
    add_users(${version}-static "${headers}" client-${version})
    # A target's own include folders come before those of the library that it links.
    add_users(${version}-shared "${headers}" lowlat::client)

    # Its own list of sizes, offsets and values, which no edit of today's list can loosen.
    add_library(pinned-abi-${version} OBJECT ${tree}/tests/abi/pinned.c)
    target_link_libraries(pinned-abi-${version} PRIVATE lowlat::client)
endfunction()

add_users(rebuilt $<TARGET_PROPERTY:lowlat-client-static,INTERFACE_INCLUDE_DIRECTORIES> lowlat::client)

file(STRINGS releases.txt releases REGEX "^[0-9]")
foreach(line ${releases})
    separate_arguments(line)
    list(POP_FRONT line version commit)
    unpack_release(${commit})
    if(tree)
        add_release(${version} ${tree})
    endif()
    foreach(part programs surface files)
        add_test(NAME release-${version}-${part}
            COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/native.sh ${PROJECT_BINARY_DIR} ${version} ${part})
        set_tests_properties(release-${version}-${part} PROPERTIES SKIP_RETURN_CODE 77)
    endforeach()
endforeach()
