# The package, in <build>/python/tirx. Its sources and libraries are links, so an edit needs no build.
find_package(Python 3.11 COMPONENTS Interpreter Development.Module)
if(NOT Python_FOUND AND SKBUILD)
  message(FATAL_ERROR "tirx needs the headers of Python 3.11 or later, such as Debian's python3-dev")
elseif(NOT Python_FOUND)
  message(STATUS "No Python package: found no Python 3.11 or later with its headers")
  return()
endif()
set(package ${CMAKE_CURRENT_BINARY_DIR}/tirx)

add_library(tirx_python MODULE native/arrays.c native/launcher.c native/module.c native/target.c
  ${PROJECT_SOURCE_DIR}/tools/tirx-run/number.c ${PROJECT_SOURCE_DIR}/lib/runtime/element.c)
target_include_directories(tirx_python SYSTEM PRIVATE ${Python_INCLUDE_DIRS})
target_compile_definitions(tirx_python PRIVATE Py_LIMITED_API=0x030b0000
  TIRX_VERSION="${PROJECT_VERSION}")
target_link_libraries(tirx_python PRIVATE tirx_runtime_shared tirx_toolkit_search m)
target_link_options(tirx_python PRIVATE
  -Wl,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/native/exports.map)
add_dependencies(tirx_python tirx_compiler)
set_target_properties(tirx_python PROPERTIES PREFIX "" OUTPUT_NAME _native SUFFIX .abi3.so
  LIBRARY_OUTPUT_DIRECTORY ${package} BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH "$ORIGIN/lib"
  INSTALL_RPATH_USE_LINK_PATH OFF)

if(SKBUILD)
  install(TARGETS tirx_python DESTINATION .)
  return()
endif()

function(tirx_link_into_package target name)
  file(RELATIVE_PATH relative ${package} ${target})
  file(CREATE_LINK ${relative} ${package}/${name} SYMBOLIC)
endfunction()

file(MAKE_DIRECTORY ${package})
file(GLOB sources RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/tirx CONFIGURE_DEPENDS tirx/*)
list(REMOVE_ITEM sources __pycache__)
foreach(name ${sources})
  tirx_link_into_package(${CMAKE_CURRENT_SOURCE_DIR}/tirx/${name} ${name})
endforeach()
tirx_link_into_package(${PROJECT_BINARY_DIR}/bin bin)
tirx_link_into_package(${PROJECT_BINARY_DIR}/lib lib)
