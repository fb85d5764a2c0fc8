#ifndef TIRX_OPT_REFERENCE_H
#define TIRX_OPT_REFERENCE_H

#include "emit/bytes.h"
#include "emit/request.h"

// Appends docs/reference.md, from the tables of the dialects and of the request's passes.
void write_reference(const tirx_request *request, tirx_bytes *page);

#endif
