add_library(tirx_bridge STATIC
  dialect.cpp pass.cpp queries.cpp syntax.cpp upstream.cpp format.c signature.c text.c)
target_link_libraries(tirx_bridge PUBLIC tirx_mlir)

# Nearly all of the C++ compile time goes to MLIR's headers, so read them once. The MLIR libraries
# are built without assertions, and their inline functions must agree.
set_target_properties(tirx_bridge PROPERTIES UNITY_BUILD ON)
set_source_files_properties(format.c signature.c text.c PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_compile_options(tirx_bridge PRIVATE
  $<$<COMPILE_LANGUAGE:CXX>:-O1 -g0 -DNDEBUG -fno-exceptions -fno-sanitize=all>)
