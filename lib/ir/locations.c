#include "ir/locations.h"

#include "ir/ir.h"

#include <stdlib.h>
#include <string.h>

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

MlirLocation tirx_file_position(MlirLocation location) {
  return find_position(location, &(int){MAX_SEARCH});
}

tirx_source_line tirx_line_of(MlirLocation location) {
  MlirLocation position = tirx_file_position(location);
  if (!position.ptr)
    return (tirx_source_line){0};
  return (tirx_source_line){
      mlirIdentifierStr(mlirLocationFileLineColRangeGetFilename(position)).data,
      mlirLocationFileLineColRangeGetStartLine(position)};
}

bool tirx_same_line(tirx_source_line left, tirx_source_line right) {
  return left.line == right.line &&
         (left.file == right.file || (left.file && right.file && !strcmp(left.file, right.file)));
}

static const char launch_mark[] = "tile.launch";

MlirLocation tirx_remark_location(MlirOperation op) {
  MlirLocation location = mlirOperationGetLocation(op);
  MlirOperation launch = tirx_enclosing(op, "tile.launch");
  if (!launch.ptr)
    return location;
  MlirContext context = mlirOperationGetContext(op);
  location = mlirLocationNameGet(context, tirx_string(tirx_text(launch, "name")), location);
  return mlirLocationNameGet(context, tirx_string(launch_mark), location);
}

const char *tirx_remarked_launch(MlirLocation location) {
  if (!mlirLocationIsAName(location) ||
      !mlirStringRefEqual(mlirIdentifierStr(mlirLocationNameGetName(location)),
                          tirx_string(launch_mark)))
    return NULL;
  location = mlirLocationNameGetChildLoc(location);
  return mlirLocationIsAName(location) ? mlirIdentifierStr(mlirLocationNameGetName(location)).data
                                       : NULL;
}
