// Carries calls of SQL functions over to Go.
#include "_cgo_export.h"

static void step(sqlite3_context *context, int count, sqlite3_value **values) {
  buffer args = {0};
  put_int(&args, (uint32_t)count);
  for (int i = 0; i < count; i++) put_value(&args, values[i]);
  if (args.failed) {
    sqlite3_result_error_nomem(context);
  } else {
    gpusqlStep((uintptr_t)sqlite3_user_data(context), context, args.data, args.size);
  }
  free(args.data);
}

static void final(sqlite3_context *context) { gpusqlFinal(context); }
static void destroy(void *handle) { gpusqlRelease((uintptr_t)handle); }

int gpusql_create_function(sqlite3 *db, const char *name, int count, int flags, uintptr_t handle, int aggregate) {
  return sqlite3_create_function_v2(db, name, count, SQLITE_UTF8 | flags, (void *)handle, aggregate ? NULL : step,
                                    aggregate ? step : NULL, aggregate ? final : NULL, destroy);
}

void gpusql_give(sqlite3_context *context, const unsigned char *value, size_t size) {
  give(context, (span){value, size});
}
