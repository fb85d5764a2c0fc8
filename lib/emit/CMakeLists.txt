add_library(tirx_emit STATIC
  assembler.c backend.c bytes.c compiler.c driver.c float64.c guard.c header.c inspection.c legality.c
  lines.c ptx_parts.c reference.c request.c schedules.c source.c toolkit.c)
target_link_libraries(tirx_emit PUBLIC tirx_frontend tirx_transforms tirx_conversion tirx_dialects
  tirx_evaluate tirx_page tirx_report tirx_trace tirx_runtime tirx_toolkit_search)
target_compile_definitions(tirx_emit PRIVATE _GNU_SOURCE)

add_library(tirx_toolkit_search STATIC toolkit_search.c)
target_link_libraries(tirx_toolkit_search PRIVATE ${CMAKE_DL_LIBS})
# The last places to look, after the environment, PATH and the CUDA toolkit.
set(TIRX_PTXAS "" CACHE FILEPATH "ptxas, for when none is found at run time")
set(TIRX_NVDISASM "" CACHE FILEPATH "nvdisasm, for when none is found at run time")
set(TIRX_LIBDEVICE "" CACHE FILEPATH "libdevice.10.bc, for when none is found at run time")
target_compile_definitions(tirx_toolkit_search PRIVATE _GNU_SOURCE
  TIRX_CONFIGURED_PTXAS="${TIRX_PTXAS}"
  TIRX_CONFIGURED_NVDISASM="${TIRX_NVDISASM}"
  TIRX_CONFIGURED_LIBDEVICE="${TIRX_LIBDEVICE}")
