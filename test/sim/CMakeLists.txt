add_library(sim_test_harness STATIC harness.c gemm_kernels.c)
target_link_libraries(sim_test_harness PUBLIC tirx_sim)

foreach(name instruction finding copy mma gemm fuzz)
  add_executable(sim_${name}_test ${name}_test.c)
  target_link_libraries(sim_${name}_test PRIVATE sim_test_harness)
  set_target_properties(sim_${name}_test PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  add_test(NAME sim_${name} COMMAND sim_${name}_test)
endforeach()
