# SPDX-License-Identifier: MIT
include(CMakePackageConfigHelpers)
find_package(ZLIB REQUIRED)

add_library(lowlat-client-objects OBJECT attach.c datagrams.c error.c messages.c metadata.c request.c
    stripe.c stripe_receive.c stripe_send.c)
set_target_properties(lowlat-client-objects PROPERTIES
    POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden)
# A wide load of what the last call stored in parts has to wait for those stores.
target_compile_options(lowlat-client-objects PRIVATE
    -fno-tree-vectorize $<$<C_COMPILER_ID:GNU>:-fno-store-merging>)
set(headers ${CMAKE_CURRENT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/include/uapi)
target_include_directories(lowlat-client-objects PUBLIC ${headers})
target_link_libraries(lowlat-client-objects PRIVATE ZLIB::ZLIB)

# For lowlatctl, so that it can be installed alone, and for programs that hold an engine.
add_library(lowlat-client-static STATIC $<TARGET_OBJECTS:lowlat-client-objects>)
target_include_directories(lowlat-client-static PUBLIC ${headers})
target_link_libraries(lowlat-client-static PUBLIC ZLIB::ZLIB)

add_library(lowlat-client SHARED $<TARGET_OBJECTS:lowlat-client-objects>)
add_library(lowlat::client ALIAS lowlat-client)
set(symbols ${CMAKE_CURRENT_SOURCE_DIR}/symbols.map)
set_target_properties(lowlat-client PROPERTIES
    VERSION 1.0.0 SOVERSION 1 EXPORT_NAME client LINK_DEPENDS ${symbols})
# It loads liblowlat-engine, which is beside it wherever the two are installed.
if(NOT CMAKE_INSTALL_PREFIX STREQUAL /usr)
    set_target_properties(lowlat-client PROPERTIES INSTALL_RPATH $ORIGIN)
endif()
target_link_libraries(lowlat-client PRIVATE ZLIB::ZLIB)
target_link_options(lowlat-client PRIVATE LINKER:--version-script=${symbols})
target_include_directories(lowlat-client INTERFACE "$<BUILD_INTERFACE:${headers}>")
target_compile_features(lowlat-client INTERFACE cxx_std_20)

set(cmake_dir ${CMAKE_INSTALL_LIBDIR}/cmake/lowlat)
file(RELATIVE_PATH prefix_from_pkgconfig /${CMAKE_INSTALL_LIBDIR}/pkgconfig /)
configure_file(lowlat.pc.in lowlat.pc @ONLY)
write_basic_package_version_file(lowlatConfigVersion.cmake COMPATIBILITY AnyNewerVersion)

install(TARGETS lowlat-client EXPORT lowlat INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/lowlat ${PROJECT_SOURCE_DIR}/include/uapi/lowlat TYPE INCLUDE)
install(EXPORT lowlat NAMESPACE lowlat:: FILE lowlatConfig.cmake DESTINATION ${cmake_dir})
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/lowlatConfigVersion.cmake DESTINATION ${cmake_dir})
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/lowlat.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
