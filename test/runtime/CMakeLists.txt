find_package(Threads REQUIRED)
set(here ${CMAKE_CURRENT_SOURCE_DIR})
find_program(TIRX_TEST_PTXAS ptxas HINTS /usr/local/cuda/bin)
if(TIRX_PTXAS)
  set(TIRX_TEST_PTXAS ${TIRX_PTXAS})
endif()
add_custom_command(OUTPUT scale.ptx DEPENDS kernels.ptx scale.plan embed_plan.cmake
  COMMAND ${CMAKE_COMMAND} -DINPUT=${here}/kernels.ptx -DPLAN=${here}/scale.plan -DOUTPUT=scale.ptx
    -P ${here}/embed_plan.cmake)
set(samples scale.ptx)
if(TIRX_TEST_PTXAS)
  add_custom_command(OUTPUT scale.cubin DEPENDS scale.ptx
    COMMAND ${TIRX_TEST_PTXAS} -arch=sm_90a scale.ptx -o scale.cubin)
  list(APPEND samples scale.cubin)
endif()
add_custom_target(runtime_samples ALL DEPENDS ${samples})

function(tirx_runtime_test name library)
  add_executable(runtime_${name}_test ${name}_test.c)
  target_link_libraries(runtime_${name}_test PRIVATE ${library})
  set_target_properties(runtime_${name}_test PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  add_test(NAME runtime_${name} COMMAND runtime_${name}_test ${ARGN})
endfunction()

tirx_runtime_test(plan tirx_runtime)
tirx_runtime_test(api "tirx_runtime_shared;Threads::Threads" scale.ptx)
tirx_runtime_test(fuzz tirx_arrays 5000 ${here}/scale.plan ${samples})

tirx_runtime_test(cuda_abi tirx_runtime)
target_compile_definitions(runtime_cuda_abi_test PRIVATE SKIPPED=77)
set_tests_properties(runtime_cuda_abi PROPERTIES SKIP_RETURN_CODE 77)
find_path(TIRX_CUDA_INCLUDE_DIR cuda.h HINTS $ENV{CUDA_HOME}/include /usr/local/cuda/include)
if(TIRX_CUDA_INCLUDE_DIR)
  target_include_directories(runtime_cuda_abi_test SYSTEM PRIVATE ${TIRX_CUDA_INCLUDE_DIR})
endif()
