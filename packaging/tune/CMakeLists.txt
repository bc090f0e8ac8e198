# SPDX-License-Identifier: MIT
# Always enabled, and idle until `tune apply --persist` writes its file.
configure_file(lowlat-tune.service.in lowlat-tune.service @ONLY)
file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/wants)
file(CREATE_LINK ../lowlat-tune.service ${CMAKE_CURRENT_BINARY_DIR}/wants/lowlat-tune.service SYMBOLIC)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/lowlat-tune.service DESTINATION lib/systemd/system)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/wants/lowlat-tune.service
    DESTINATION lib/systemd/system/multi-user.target.wants)

configure_file(lowlat-retune.service.in lowlat-retune.service @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/lowlat-retune.service DESTINATION lib/systemd/system)
install(FILES 90-lowlat-retune.rules DESTINATION lib/udev/rules.d)
