find_package(Threads REQUIRED)

set(sources
  binding.c cuda_device.c cuda_driver.c device.c element.c error.c evaluate.c executable.c image.c
  memo.c plan_parse.c plan_reader.c program.c recording.c simulated_device.c tensor_map.c)
add_library(tirx_runtime_objects OBJECT ${sources})
set_target_properties(tirx_runtime_objects PROPERTIES C_VISIBILITY_PRESET hidden)

add_library(tirx_runtime STATIC $<TARGET_OBJECTS:tirx_runtime_objects>)
target_link_libraries(tirx_runtime PUBLIC tirx_sim Threads::Threads ${CMAKE_DL_LIBS})

# libtirx_runtime.so exports include/tirx/runtime.h and nothing else.
add_library(tirx_runtime_shared SHARED $<TARGET_OBJECTS:tirx_runtime_objects>)
target_link_libraries(tirx_runtime_shared PRIVATE tirx_sim Threads::Threads ${CMAKE_DL_LIBS})
target_link_options(tirx_runtime_shared PRIVATE -Wl,--exclude-libs,ALL)
set_target_properties(tirx_runtime_shared PROPERTIES
  OUTPUT_NAME tirx_runtime LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
