#include "tools.h"

int main(int argc, char **argv) { return tirx_layout_main(argc, argv); }
