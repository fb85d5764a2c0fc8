#ifndef TIRX_TOOLS_COMMON_SIGNALS_H
#define TIRX_TOOLS_COMMON_SIGNALS_H

// Makes a closed pipe or a full quota a failed write, and a crash a message with status 1. Call it
// again on any thread that may run out of stack.
void tame_signals(void);

#endif
