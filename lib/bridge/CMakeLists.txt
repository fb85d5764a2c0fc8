set(c_sources format.c signature.c text.c upstream.c)
add_library(tirx_bridge STATIC
  dialect.cpp extensions.cpp lsp.cpp pass.cpp queries.cpp syntax.cpp ${c_sources})
target_link_libraries(tirx_bridge PUBLIC tirx_mlir)

# Nearly all of the C++ compile time goes to MLIR's headers, so read them once. The MLIR libraries
# are built without assertions, and their inline functions must agree.
set_target_properties(tirx_bridge PROPERTIES UNITY_BUILD ON)
set_source_files_properties(${c_sources} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_compile_options(tirx_bridge PRIVATE
  $<$<COMPILE_LANGUAGE:CXX>:-O1 -g0 -DNDEBUG -fno-exceptions -fno-sanitize=all>)
