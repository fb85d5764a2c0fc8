add_library(mock_driver MODULE mock_driver.c)
target_link_libraries(mock_driver PRIVATE tirx_sim)
target_link_options(mock_driver PRIVATE -Wl,--exclude-libs,ALL)
set_target_properties(mock_driver PROPERTIES OUTPUT_NAME cuda SUFFIX .so.1)
