#include "emit/lines.h"

#include "emit/bytes.h"

#include <stdlib.h>

// Fused and call-site locations share their parts, so a full search could take exponential time.
enum { MAX_SEARCH = 1024 };

static MlirLocation find_position(MlirLocation location, int *budget);

static MlirLocation find_among_fused(MlirLocation fused, int *budget) {
  unsigned count = mlirLocationFusedGetNumLocations(fused);
  MlirLocation found = {NULL}, *parts = calloc(count + 1, sizeof *parts);
  if (parts)
    mlirLocationFusedGetLocations(fused, parts);
  for (unsigned i = 0; parts && i < count && !found.ptr; i++)
    found = find_position(parts[i], budget);
  free(parts);
  return found;
}

// The innermost position in a file, or null.
static MlirLocation find_position(MlirLocation location, int *budget) {
  if (mlirLocationIsAFileLineColRange(location))
    return location;
  if (--*budget < 0)
    return (MlirLocation){NULL};
  if (mlirLocationIsAName(location))
    return find_position(mlirLocationNameGetChildLoc(location), budget);
  if (mlirLocationIsAFused(location))
    return find_among_fused(location, budget);
  if (!mlirLocationIsACallSite(location))
    return (MlirLocation){NULL};
  MlirLocation callee = find_position(mlirLocationCallSiteGetCallee(location), budget);
  return callee.ptr ? callee : find_position(mlirLocationCallSiteGetCaller(location), budget);
}

static MlirLocation simplify(MlirLocation location) {
  MlirContext context = mlirLocationGetContext(location);
  MlirLocation position = find_position(location, &(int){MAX_SEARCH});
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
