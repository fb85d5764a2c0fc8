#include "tools.h"

int main(int argc, char **argv) { return tirx_run_main(argc, argv); }
