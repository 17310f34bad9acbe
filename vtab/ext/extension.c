// The entry point.
#include "ext.h"

SQLITE_EXTENSION_INIT1

// The first release that can keep a table from a stranger's views and triggers.
// The extension calls nothing newer: a host has no slot for what came after it.
enum { OLDEST_SQLITE = 3031000 };

__attribute__((visibility("default"))) int sqlite3_gpusql_init(sqlite3 *db, char **error, const sqlite3_api_routines *api) {
  SQLITE_EXTENSION_INIT2(api);
  if (sqlite3_libversion_number() < OLDEST_SQLITE) {
    *error = sqlite3_mprintf("gpusql needs SQLite 3.31.0 or newer, and this is %s", sqlite3_libversion());
    return SQLITE_ERROR;
  }
  backend *worker;
  span schema;
  int code = gpusql_connect(db, &worker, &schema, error);
  return code == SQLITE_OK ? gpusql_register(db, worker, schema, error) : code;
}

// The name that SQLite tries first, whatever the file is called.
__attribute__((visibility("default"))) int sqlite3_extension_init(sqlite3 *db, char **error, const sqlite3_api_routines *api) {
  return sqlite3_gpusql_init(db, error, api);
}
