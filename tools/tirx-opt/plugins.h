#ifndef TIRX_TOOLS_TIRX_OPT_PLUGINS_H
#define TIRX_TOOLS_TIRX_OPT_PLUGINS_H

#include <stdbool.h>

// Takes each --load-pass-plugin out of the arguments and registers its passes, so that they have
// flags by the time that the rest is parsed. Returns false after it has printed an error.
bool load_plugins(int *argc, char **argv);

#endif
