// The words and names of a plan's text. The first error sticks and later calls do nothing, so that
// the parser reads as the grammar does.

#ifndef TIRX_RUNTIME_PLAN_READER_H
#define TIRX_RUNTIME_PLAN_READER_H

#include "tirx/runtime.h"

typedef enum tirx_plan_name_kind {
  TIRX_PLAN_NAME_VALUE,
  TIRX_PLAN_NAME_BUFFER,
  TIRX_PLAN_NAME_TENSOR_MAP,
  TIRX_PLAN_NAME_KERNEL,
} tirx_plan_name_kind;

typedef struct tirx_plan_name {
  const char *text;
  tirx_plan_name_kind kind;
  uint32_t index; ///< a value's slot, a buffer's first slot, or a place in the plan's list
  int rank;       ///< of a buffer
} tirx_plan_name;

typedef struct tirx_plan_reader {
  const char *cursor;
  const char *end;
  char *free_words;
  const char *word; ///< the next word of the line; "" at its end
  bool word_is_quoted;
  uint32_t line;
  tirx_plan_name *names; ///< an open-addressed hash table
  size_t name_count;
  size_t name_capacity;
  tirx_error *error;
} tirx_plan_reader;

/// Words are copied to `words`, which has room for 2 * `size` + 1 bytes.
tirx_plan_reader tirx_plan_reader_start(const char *text, size_t size, char *words);
/// Frees the reader and gives its error, if any.
tirx_error *tirx_plan_reader_finish(tirx_plan_reader *reader);

__attribute__((format(printf, 2, 3))) void tirx_plan_reader_fail(tirx_plan_reader *reader,
                                                                 const char *format, ...);

/// Moves to the next line that has a word; the current one must have been used up.
bool tirx_plan_reader_next_line(tirx_plan_reader *reader);
bool tirx_plan_reader_accept(tirx_plan_reader *reader, const char *word);
void tirx_plan_reader_expect(tirx_plan_reader *reader, const char *word);
/// Whether a bracketed list goes on; takes the closing bracket if not.
bool tirx_plan_reader_list_continues(tirx_plan_reader *reader);
/// `what` describes the expected word in an error.
const char *tirx_plan_reader_word(tirx_plan_reader *reader, const char *what);
int64_t tirx_plan_reader_integer(tirx_plan_reader *reader, int64_t minimum, int64_t maximum);

void tirx_plan_reader_define(tirx_plan_reader *reader, tirx_plan_name name);
/// NULL, and an error, if the first `length` bytes of `text` are no defined name.
const tirx_plan_name *tirx_plan_reader_find(tirx_plan_reader *reader, const char *text,
                                            size_t length);

#endif
