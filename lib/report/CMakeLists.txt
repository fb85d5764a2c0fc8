add_library(tirx_report STATIC
  assumptions.c coalescing.c code.c layout_picture.c listing.c outline.c pipes.c prediction.c report.c resources.c roles.c
  sources.c traffic.c widths.c write_json.c write_text.c)
target_link_libraries(tirx_report PUBLIC tirx_analysis tirx_runtime)
target_compile_definitions(tirx_report PRIVATE _GNU_SOURCE)
