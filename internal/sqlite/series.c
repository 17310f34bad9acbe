// generate_series(start, stop, step), a table of whole numbers. stop is the greatest there
// is unless it is given, and step is 1. Rows are made as they are asked for, so LIMIT ends any.
#include "wire.h"

enum { VALUE, START, STOP, STEP, COLUMNS };

typedef struct {
  sqlite3_vtab_cursor base;
  sqlite3_int64 columns[COLUMNS];
  int ended;
} cursor;

static int connect(sqlite3 *db, void *unused, int argc, const char *const *argv, sqlite3_vtab **out, char **error) {
  int code = sqlite3_declare_vtab(db, "CREATE TABLE x (value INTEGER, start HIDDEN, stop HIDDEN, step HIDDEN)");
  if (code != SQLITE_OK) return code;
  sqlite3_vtab_config(db, SQLITE_VTAB_INNOCUOUS);
  return (*out = calloc(1, sizeof **out)) ? SQLITE_OK : SQLITE_NOMEM;
}

static int disconnect(sqlite3_vtab *table) {
  free(table);
  return SQLITE_OK;
}

// idxNum has a bit for each argument that filter gets.
static int best_index(sqlite3_vtab *table, sqlite3_index_info *info) {
  int values = 0;
  for (int column = START; column < COLUMNS; column++) {
    int given = 0;
    for (int i = 0; i < info->nConstraint && !(info->idxNum & 1 << column); i++) {
      if (info->aConstraint[i].iColumn != column || info->aConstraint[i].op != SQLITE_INDEX_CONSTRAINT_EQ) continue;
      given = 1;
      if (!info->aConstraint[i].usable) continue;
      info->idxNum |= 1 << column;
      info->aConstraintUsage[i] = (struct sqlite3_index_constraint_usage){++values, 1};
    }
    if (given && !(info->idxNum & 1 << column)) return SQLITE_CONSTRAINT;
  }
  info->estimatedCost = info->estimatedRows = 1000;
  if (info->idxNum & 1 << START) return SQLITE_OK;
  table->zErrMsg = sqlite3_mprintf("generate_series needs a start, as in generate_series(1, 10)");
  return SQLITE_ERROR;
}

static int open_cursor(sqlite3_vtab *table, sqlite3_vtab_cursor **out) {
  return (*out = calloc(1, sizeof(cursor))) ? SQLITE_OK : SQLITE_NOMEM;
}

static int close_cursor(sqlite3_vtab_cursor *base) {
  free(base);
  return SQLITE_OK;
}

static int filter(sqlite3_vtab_cursor *base, int given, const char *unused, int argc, sqlite3_value **argv) {
  cursor *c = (cursor *)base;
  *c = (cursor){*base, {[STOP] = INT64_MAX}};
  for (int column = START; column < COLUMNS; column++) {
    if (!(given & 1 << column)) continue;
    int type = sqlite3_value_numeric_type(*argv);
    int whole =
        type == SQLITE_INTEGER || (type == SQLITE_FLOAT && sqlite3_value_double(*argv) == sqlite3_value_int64(*argv));
    if (type != SQLITE_NULL && !whole) {
      base->pVtab->zErrMsg = sqlite3_mprintf("generate_series takes whole numbers");
      return SQLITE_ERROR;
    }
    c->ended |= type == SQLITE_NULL;
    c->columns[column] = sqlite3_value_int64(*argv++);
  }
  c->columns[VALUE] = c->columns[START];
  if (!c->columns[STEP]) c->columns[STEP] = 1;
  return SQLITE_OK;
}

static int next(sqlite3_vtab_cursor *base) {
  cursor *c = (cursor *)base;
  c->ended = __builtin_add_overflow(c->columns[VALUE], c->columns[STEP], &c->columns[VALUE]);
  return SQLITE_OK;
}

static int at_end(sqlite3_vtab_cursor *base) {
  const cursor *c = (cursor *)base;
  return c->ended ||
         (c->columns[STEP] > 0 ? c->columns[VALUE] > c->columns[STOP] : c->columns[VALUE] < c->columns[STOP]);
}

static int column(sqlite3_vtab_cursor *base, sqlite3_context *context, int i) {
  sqlite3_result_int64(context, ((cursor *)base)->columns[i]);
  return SQLITE_OK;
}

static int rowid(sqlite3_vtab_cursor *base, sqlite3_int64 *out) {
  *out = ((cursor *)base)->columns[VALUE];
  return SQLITE_OK;
}

int gpusql_add_series(sqlite3 *db) {
  static const sqlite3_module module = {
      .xConnect = connect,
      .xBestIndex = best_index,
      .xDisconnect = disconnect,
      .xOpen = open_cursor,
      .xClose = close_cursor,
      .xFilter = filter,
      .xNext = next,
      .xEof = at_end,
      .xColumn = column,
      .xRowid = rowid,
  };
  return sqlite3_create_module_v2(db, "generate_series", &module, NULL, NULL);
}
