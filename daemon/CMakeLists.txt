# SPDX-License-Identifier: MIT
find_package(Boost 1.74 CONFIG REQUIRED)
pkg_check_modules(daemon_libraries REQUIRED IMPORTED_TARGET libkmod libnl-genl-3.0 libnl-route-3.0)

add_executable(lowlatd
    attach_server.cpp bus_server.cpp channels.cpp daemon.cpp engine.cpp engines.cpp kernel_engine.cpp
    main.cpp module.cpp netlink.cpp paths.cpp rendezvous.cpp routes.cpp stranger.cpp user_engine.cpp
    wanted.cpp)
target_link_libraries(lowlatd PRIVATE
    lowlat-common lowlat-user-verbs Boost::headers CLI11::CLI11 PkgConfig::daemon_libraries)
