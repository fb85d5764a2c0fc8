#include "emit/lines.h"

#include "emit/bytes.h"
#include "ir/locations.h"

static MlirLocation simplify(MlirLocation location) {
  MlirContext context = mlirLocationGetContext(location);
  MlirLocation position = tirx_file_position(location);
  if (!position.ptr)
    return mlirLocationUnknownGet(context);
  // ptxas ends a file's name at the first quote, escaped or not, and crashes on a name that
  // ends with a separator.
  tirx_bytes name = {0};
  tirx_bytes_collect(mlirIdentifierStr(mlirLocationFileLineColRangeGetFilename(position)), &name);
  for (size_t i = 0; i < name.size; i++)
    if (name.data[i] == '"')
      name.data[i] = '\'';
  if (name.size && (name.data[name.size - 1] == '/' || name.data[name.size - 1] == '\\'))
    name.data[name.size - 1] = '_';
  position = mlirLocationFileLineColGet(
      context, tirx_bytes_view(&name), (unsigned)mlirLocationFileLineColRangeGetStartLine(position),
      (unsigned)mlirLocationFileLineColRangeGetStartColumn(position));
  tirx_bytes_release(&name);
  return position;
}

// Long runs of ops come from one tile op, and have its location.
typedef struct {
  MlirLocation before, after;
} last_location;

static MlirLocation simplify_again(last_location *last, MlirLocation location) {
  if (location.ptr != last->before.ptr)
    *last = (last_location){location, simplify(location)};
  return last->after;
}

static MlirWalkResult simplify_op(MlirOperation op, void *last) {
  mlirOperationSetLocation(op, simplify_again(last, mlirOperationGetLocation(op)));
  for (intptr_t i = 0; i < mlirOperationGetNumRegions(op); i++) {
    for (MlirBlock block = mlirRegionGetFirstBlock(mlirOperationGetRegion(op, i)); block.ptr;
         block = mlirBlockGetNextInRegion(block)) {
      for (intptr_t j = 0; j < mlirBlockGetNumArguments(block); j++) {
        MlirValue argument = mlirBlockGetArgument(block, j);
        mlirBlockArgumentSetLocation(argument,
                                     simplify_again(last, mlirValueGetLocation(argument)));
      }
    }
  }
  return MlirWalkResultAdvance;
}

void tirx_simplify_locations(MlirOperation module) {
  mlirOperationWalk(module, simplify_op, &(last_location){0}, MlirWalkPreOrder);
}
