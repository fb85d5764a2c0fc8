// The tools' main functions. They are in libtirx_compiler.so, so that MLIR is installed only once.

#ifndef TIRX_TOOLS_LIBRARY_TOOLS_H
#define TIRX_TOOLS_LIBRARY_TOOLS_H

int tirx_layout_main(int count, char **arguments);
int tirx_opt_main(int argc, char **argv);
int tirx_run_main(int count, char **arguments);

#endif
