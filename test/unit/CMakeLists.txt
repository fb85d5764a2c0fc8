add_executable(layout_test layout_test.c)
target_link_libraries(layout_test PRIVATE tirx_layout)
add_test(NAME layout COMMAND layout_test)
