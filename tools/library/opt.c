#include "tools.h"

int main(int argc, char **argv) { return tirx_opt_main(argc, argv); }
