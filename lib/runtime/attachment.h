// How a program's constants travel with its code. Both the compiler and the runtime follow this.
//
// A few are a byte array in global memory, like the plan. More follow the PTX or cubin unencoded:
//
//   code | a zero byte | data | tirx_attachment_footer

#ifndef TIRX_RUNTIME_ATTACHMENT_H
#define TIRX_RUNTIME_ATTACHMENT_H

#include <stdint.h>

#define TIRX_DATA_SYMBOL "tirx_data"
#define TIRX_ATTACHMENT_MAGIC "tirxdata"

enum { TIRX_ATTACHMENT_VERSION = 1, TIRX_MAX_INLINE_DATA_BYTES = 16 << 10 };

/// Little-endian, at the very end of the file.
typedef struct tirx_attachment_footer {
  uint64_t data_size;
  uint64_t version;
  char magic[sizeof TIRX_ATTACHMENT_MAGIC - 1];
} tirx_attachment_footer;

#endif
