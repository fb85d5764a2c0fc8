add_executable(run-server run_server.c)
target_link_libraries(run-server PRIVATE tirx_run_command)
