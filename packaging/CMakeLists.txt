# SPDX-License-Identifier: MIT
install(TARGETS lowlatctl lowlat-fpga lowlat-echo)
install(TARGETS lowlatd DESTINATION ${CMAKE_INSTALL_SBINDIR})

configure_file(lowlatd.service.in lowlatd.service @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/lowlatd.service DESTINATION lib/systemd/system)
add_subdirectory(tune)
install(FILES lowlat.sysusers RENAME lowlat.conf DESTINATION lib/sysusers.d)
install(FILES org.lowlat.Daemon1.conf DESTINATION ${CMAKE_INSTALL_DATADIR}/dbus-1/system.d)
install(FILES lowlatctl.bash RENAME lowlatctl
    DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
# Not into /etc, where it would overwrite the user's own.
install(FILES lowlat.toml lowlat.rules.yml ../examples/echo.c ../examples/echo.cpp
    DESTINATION ${CMAKE_INSTALL_DOCDIR}/examples)
install(FILES ../README.md TYPE DOC)
install(DIRECTORY ../docs TYPE DOC)
foreach(section 1 3 5 8)
    file(GLOB pages man/*.${section})
    install(FILES ${pages} DESTINATION ${CMAKE_INSTALL_MANDIR}/man${section})
endforeach()

file(STRINGS ../dkms.conf dkms_version REGEX "^PACKAGE_VERSION=")
if(NOT dkms_version STREQUAL "PACKAGE_VERSION=\"${PROJECT_VERSION}\"")
    message(FATAL_ERROR "dkms.conf has ${dkms_version}, but VERSION has ${PROJECT_VERSION}")
endif()
set(module_source src/lowlat-${PROJECT_VERSION})
install(FILES ../Kbuild ../VERSION ../dkms.conf DESTINATION ${module_source})
install(DIRECTORY ../core ../include ../kernel DESTINATION ${module_source})
