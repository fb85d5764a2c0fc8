#include "runtime/element.h"

#include <string.h>

typedef struct element_facts {
  const char *name;
  size_t size;
  bool is_float;
  bool is_signed_integer;
} element_facts;

static const element_facts elements[] = {
    [TIRX_ELEMENT_I1] = {"i1", 1},
    [TIRX_ELEMENT_I8] = {"i8", 1, .is_signed_integer = true},
    [TIRX_ELEMENT_I16] = {"i16", 2, .is_signed_integer = true},
    [TIRX_ELEMENT_I32] = {"i32", 4, .is_signed_integer = true},
    [TIRX_ELEMENT_I64] = {"i64", 8, .is_signed_integer = true},
    [TIRX_ELEMENT_U8] = {"ui8", 1},
    [TIRX_ELEMENT_U16] = {"ui16", 2},
    [TIRX_ELEMENT_U32] = {"ui32", 4},
    [TIRX_ELEMENT_U64] = {"ui64", 8},
    [TIRX_ELEMENT_F16] = {"f16", 2, .is_float = true},
    [TIRX_ELEMENT_BF16] = {"bf16", 2, .is_float = true},
    [TIRX_ELEMENT_F32] = {"f32", 4, .is_float = true},
    [TIRX_ELEMENT_F64] = {"f64", 8, .is_float = true},
    [TIRX_ELEMENT_F8E4M3FN] = {"f8E4M3FN", 1, .is_float = true},
    [TIRX_ELEMENT_F8E5M2] = {"f8E5M2", 1, .is_float = true},
    [TIRX_ELEMENT_F8E8M0FNU] = {"f8E8M0FNU", 1, .is_float = true},
};
enum { ELEMENT_COUNT = sizeof elements / sizeof *elements };

static element_facts facts_of(tirx_element_type element) {
  return (unsigned)element < ELEMENT_COUNT ? elements[element] : (element_facts){0};
}

const char *tirx_element_name(tirx_element_type element) { return facts_of(element).name; }
size_t tirx_element_size(tirx_element_type element) { return facts_of(element).size; }
bool tirx_element_is_float(tirx_element_type element) { return facts_of(element).is_float; }

bool tirx_element_is_signed_integer(tirx_element_type element) {
  return facts_of(element).is_signed_integer;
}

bool tirx_element_parse(const char *name, tirx_element_type *out_element) {
  for (int index = 0; index < ELEMENT_COUNT; ++index) {
    if (strcmp(name, elements[index].name) == 0) {
      *out_element = (tirx_element_type)index;
      return true;
    }
  }
  return false;
}

int64_t tirx_element_load_bits(tirx_element_type element, const void *data) {
  element_facts facts = facts_of(element);
  uint64_t bits = 0;
  memcpy(&bits, data, facts.size); // every CUDA host is little-endian
  if (!facts.is_signed_integer)
    return (int64_t)bits;
  uint64_t sign = UINT64_C(1) << (8 * facts.size - 1);
  return (int64_t)((bits ^ sign) - sign);
}
