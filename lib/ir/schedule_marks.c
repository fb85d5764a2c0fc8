#include "ir/schedule_marks.h"

static bool takes_mark(MlirOperation op) {
  return tirx_in_dialect(op, "linalg") && !tirx_is(op, "linalg.yield") &&
         !tirx_is(op, "linalg.index");
}

static MlirWalkResult mark(MlirOperation op, void *found) {
  if (!takes_mark(op) || !tirx_has(op, TIRX_SCHEDULE_ATTRIBUTE))
    return MlirWalkResultAdvance;
  MlirContext context = mlirOperationGetContext(op);
  MlirLocation location = mlirOperationGetLocation(op);
  MlirNamedAttribute entry = {mlirIdentifierGet(context, tirx_string(TIRX_SCHEDULE_ATTRIBUTE)),
                              tirx_attr(op, TIRX_SCHEDULE_ATTRIBUTE)};
  mlirOperationSetLocation(
      op, mlirLocationFusedGet(context, 1, &location, mlirDictionaryAttrGet(context, 1, &entry)));
  *(bool *)found = true;
  return MlirWalkResultAdvance;
}

bool tirx_mark_schedules(MlirOperation module) {
  bool found = false;
  mlirOperationWalk(module, mark, &found, MlirWalkPreOrder);
  return found;
}

// The location as it was before it was marked, if it was. Inlining may have wrapped it since.
static MlirLocation without_mark(MlirLocation location, MlirAttribute *out_schedule) {
  if (mlirLocationIsACallSite(location))
    return mlirLocationCallSiteGet(
        without_mark(mlirLocationCallSiteGetCallee(location), out_schedule),
        mlirLocationCallSiteGetCaller(location));
  if (!mlirLocationIsAFused(location) || mlirLocationFusedGetNumLocations(location) != 1)
    return location;
  MlirAttribute metadata = mlirLocationFusedGetMetadata(location);
  if (!metadata.ptr || !mlirAttributeIsADictionary(metadata))
    return location;
  MlirAttribute schedule =
      mlirDictionaryAttrGetElementByName(metadata, tirx_string(TIRX_SCHEDULE_ATTRIBUTE));
  if (schedule.ptr && mlirAttributeIsAString(schedule)) {
    *out_schedule = schedule;
    mlirLocationFusedGetLocations(location, &location);
  }
  return location;
}

static void unmark_arguments(MlirBlock block) {
  MlirAttribute unused;
  for (intptr_t i = 0; block.ptr && i < mlirBlockGetNumArguments(block); ++i) {
    MlirValue argument = tirx_argument(block, i);
    mlirBlockArgumentSetLocation(argument, without_mark(mlirValueGetLocation(argument), &unused));
  }
}

static MlirWalkResult unmark(MlirOperation op, void *user_data) {
  (void)user_data;
  MlirAttribute schedule = {0};
  mlirOperationSetLocation(op, without_mark(mlirOperationGetLocation(op), &schedule));
  if (schedule.ptr && takes_mark(op))
    tirx_set(op, TIRX_SCHEDULE_ATTRIBUTE, schedule);
  for (intptr_t region = 0; region < mlirOperationGetNumRegions(op); ++region)
    unmark_arguments(tirx_body(op, region));
  return MlirWalkResultAdvance;
}

void tirx_unmark_schedules(MlirOperation module) {
  mlirOperationWalk(module, unmark, NULL, MlirWalkPreOrder);
}

MlirAttribute tirx_schedule_of(MlirOperation op) {
  MlirAttribute schedule = tirx_attr(op, TIRX_SCHEDULE_ATTRIBUTE);
  if (!schedule.ptr && takes_mark(op))
    without_mark(mlirOperationGetLocation(op), &schedule);
  return schedule;
}
