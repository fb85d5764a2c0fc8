add_library(tirx_trace STATIC model.c sites.c timeline.c write.c)
target_link_libraries(tirx_trace PUBLIC tirx_analysis tirx_report)
