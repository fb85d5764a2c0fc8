add_executable(layout_test layout_test.c)
target_link_libraries(layout_test PRIVATE tirx_layout)
add_test(NAME layout COMMAND layout_test)

add_executable(compiler_test compiler_test.c)
target_link_libraries(compiler_test PRIVATE tirx_compiler Threads::Threads)
add_test(NAME compiler COMMAND compiler_test)
# What LLVM holds at a fatal error is abandoned, so this test does not look for leaks.
add_test(NAME compiler_fatal_errors COMMAND compiler_test fatal)
set_tests_properties(compiler_fatal_errors PROPERTIES ENVIRONMENT ASAN_OPTIONS=detect_leaks=0)

add_executable(bridge_test bridge_test.c)
target_link_libraries(bridge_test PRIVATE tirx_bridge)
add_test(NAME bridge COMMAND bridge_test)
