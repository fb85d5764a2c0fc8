// Defines a function of MLIR's C API as a jump to the library's private name for it.

#ifndef TIRX_TOOLS_LIBRARY_FORWARD_H
#define TIRX_TOOLS_LIBRARY_FORWARD_H

#if defined(__x86_64__)
#define TIRX_JUMP(target) "jmp " target "@PLT"
#elif defined(__aarch64__)
#define TIRX_JUMP(target) "b " target
#else
#error "CUDA's hosts are x86-64 and AArch64"
#endif

#define TIRX_FORWARD(name)                                                                         \
  __asm__(".text\n.globl " #name "\n.type " #name ", %function\n" #name                            \
          ":\n" TIRX_JUMP("tirx_private_" #name));

#endif
