#ifndef TIRX_RUN_RUN_H
#define TIRX_RUN_RUN_H

// Carries out one command line of tirx-run, and gives its exit status.
int tirx_run_command(int count, char **arguments);

#endif
