# SPDX-License-Identifier: MIT
add_library(connectx-card STATIC capabilities.cpp control.cpp doorbells.cpp events.cpp firmware.cpp
    guest_memory.cpp keys.cpp queue_commands.cpp registers.cpp requester.cpp responder.cpp)
target_include_directories(connectx-card PUBLIC ${PROJECT_SOURCE_DIR})
target_compile_options(connectx-card PUBLIC -O1 -D_GLIBCXX_ASSERTIONS)
target_link_libraries(connectx-card PUBLIC fmt::fmt)

add_executable(connectx-model main.cpp vfio_user.cpp)
target_link_libraries(connectx-model PRIVATE connectx-card)

add_executable(connectx-checks card_test.cpp)
target_link_libraries(connectx-checks PRIVATE connectx-card Catch2::Catch2WithMain)
add_test(NAME connectx-checks COMMAND connectx-checks)
