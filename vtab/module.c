// The tables, as eponymous read-only virtual tables.
#include "module.h"

#include <stdio.h>

// A table's first few keys in a statement are fetched one by one. After that
// it is a join, and one scan of all rows serves the rest.
enum { MOST_KEYED_SCANS = 2 };

typedef struct {
  sqlite3_vtab base;
  const entry *entry;
} vtab;

struct cursor {
  sqlite3_vtab_cursor base;
  reading *reading;
  answer *answer;
  size_t row;
  uint64_t wanted;
  buffer keys; // a column and a value for each constraint that rows must meet
};

static const entry *entry_of(const cursor *c) { return ((const vtab *)c->base.pVtab)->entry; }

static int connect(sqlite3 *db, void *pointer, int argc, const char *const *argv, sqlite3_vtab **out, char **error) {
  const entry *e = pointer;
  // A stranger's file could otherwise pass one of our tables off as its own.
  if (argc != 3 || sqlite3_stricmp(argv[0], argv[2])) {
    *error = sqlite3_mprintf("%s cannot be given another name", argv[0]);
    return SQLITE_ERROR;
  }
  char *declaration = sqlite3_mprintf("%.*s", (int)e->declaration.size, e->declaration.data);
  int code = declaration ? sqlite3_declare_vtab(db, declaration) : SQLITE_NOMEM;
  sqlite3_free(declaration);
  if (code != SQLITE_OK) return code;
  sqlite3_vtab_config(db, e->secret ? SQLITE_VTAB_DIRECTONLY : SQLITE_VTAB_INNOCUOUS);
  vtab *t = malloc(sizeof *t);
  if (!t) return SQLITE_NOMEM;
  *t = (vtab){.entry = e};
  *out = &t->base;
  return SQLITE_OK;
}

static int disconnect(sqlite3_vtab *t) {
  sqlite3_free(t->zErrMsg);
  free(t);
  return SQLITE_OK;
}

// The plan, in idxStr, is the wanted columns in hex and then the column of each
// value that filter will get. SQLite checks a key's constraint again itself.
static int best_index(sqlite3_vtab *base, sqlite3_index_info *info) {
  span roles = ((vtab *)base)->entry->roles;
  char plan[16 + 63 * 3 + 1];
  int length = sprintf(plan, "%llx", (unsigned long long)info->colUsed), values = 0;
  uint64_t used = 0, awaited = 0;
  for (int i = 0; i < info->nConstraint; i++) {
    int column = info->aConstraint[i].iColumn;
    if (info->aConstraint[i].op != SQLITE_INDEX_CONSTRAINT_EQ || column < 0 || column >= 63 || (size_t)column >= roles.size) continue;
    int role = roles.data[column];
    uint64_t bit = (uint64_t)1 << column;
    if (role == 'a') awaited |= bit;
    if (role == '-' || used & bit || !info->aConstraint[i].usable) continue;
    if (role == 't' && sqlite3_stricmp(sqlite3_vtab_collation(info, i), "BINARY")) continue;
    used |= bit;
    info->aConstraintUsage[i].argvIndex = ++values;
    info->aConstraintUsage[i].omit = role == 'a';
    length += sprintf(plan + length, " %x", column);
  }
  if (awaited & ~used) return SQLITE_CONSTRAINT;
  info->estimatedRows = 1 + 100 / (1 + 9 * values);
  info->estimatedCost = (double)info->estimatedRows;
  info->idxStr = sqlite3_mprintf("%s", plan);
  info->needToFreeIdxStr = 1;
  return info->idxStr ? SQLITE_OK : SQLITE_NOMEM;
}

static int open_cursor(sqlite3_vtab *base, sqlite3_vtab_cursor **out) {
  connection *owner = ((vtab *)base)->entry->connection;
  int sure;
  cursor *c = calloc(1, sizeof *c);
  if (!c || !(c->reading = gpusql_join_reading(owner, &sure))) {
    free(c);
    return SQLITE_NOMEM;
  }
  c->base.pVtab = base;
  owner->unplaced = sure ? NULL : c;
  *out = &c->base;
  return SQLITE_OK;
}

static int close_cursor(sqlite3_vtab_cursor *base) {
  cursor *c = (cursor *)base, *heir = c->reading->connection->unplaced;
  c->reading->connection->unplaced = NULL;
  // A correlated subquery opens its new cursor and at once closes the old one,
  // which tells whose the new one is.
  if (heir && heir->base.pVtab == base->pVtab) {
    reading *guess = heir->reading;
    heir->reading = c->reading;
    c->reading = guess;
  }
  gpusql_release_answer(c->answer);
  gpusql_leave_reading(c->reading);
  free(c->keys.data);
  free(c);
  return SQLITE_OK;
}

static span *cells(const cursor *c) { return c->answer->cells + c->row * (entry_of(c)->roles.size + 1); }

static int at_end(sqlite3_vtab_cursor *base) {
  const cursor *c = (cursor *)base;
  return !c->answer || c->row >= c->answer->rows;
}

static int row_matches(const cursor *c) {
  for (reader keys = {contents(&c->keys), 0}; keys.rest.size;) {
    uint32_t column = take_int(&keys);
    if (!same(take_value(&keys), cells(c)[1 + column])) return 0;
  }
  return 1;
}

static int seek(cursor *c, size_t row) {
  for (c->row = row; !at_end(&c->base) && !row_matches(c);) c->row++;
  return SQLITE_OK;
}

static int next(sqlite3_vtab_cursor *base) { return seek((cursor *)base, ((cursor *)base)->row + 1); }

static int keyed_scans(const cursor *c) {
  int count = 0;
  for (const answer *a = c->reading->answers; a; a = a->next) count += a->keyed && a->entry == entry_of(c);
  return count;
}

static void put_scan(buffer *question, const cursor *c, uint32_t count, span constraints) {
  question->size = 0;
  put_text(question, entry_of(c)->name.data, entry_of(c)->name.size);
  put_uint64(question, c->wanted);
  put_int(question, count);
  put(question, constraints.data, constraints.size);
}

static int filter(sqlite3_vtab_cursor *base, int number, const char *plan, int argc, sqlite3_value **argv) {
  (void)number;
  cursor *c = (cursor *)base;
  const entry *e = entry_of(c);
  e->connection->unplaced = NULL;
  gpusql_release_answer(c->answer);
  c->answer = NULL;

  char *rest;
  uint32_t count = 0;
  int keyed = 1;
  c->wanted = strtoull(plan, &rest, 16);
  c->keys.size = 0;
  for (int i = 0; i < argc; i++) {
    uint32_t column = (uint32_t)strtoul(rest, &rest, 16);
    int role = e->roles.data[column];
    // For a value of another type, such as '0' or 0.5, SQLite alone decides.
    if (role != 'a' && sqlite3_value_type(argv[i]) != (role == 'i' ? SQLITE_INTEGER : SQLITE_TEXT)) continue;
    keyed &= role != 'a';
    count++;
    c->wanted |= (uint64_t)1 << column;
    put_int(&c->keys, column);
    put_value(&c->keys, argv[i]);
  }
  if (c->keys.failed) return SQLITE_NOMEM;
  keyed &= count > 0;

  buffer question = {0};
  put_scan(&question, c, count, contents(&c->keys));
  if (keyed && !gpusql_recall(c->reading, contents(&question)) && keyed_scans(c) >= MOST_KEYED_SCANS) {
    put_scan(&question, c, 0, (span){0});
    keyed = 0;
  }
  char *error = NULL;
  int code = gpusql_guard(e, &error);
  if (code == SQLITE_OK) code = gpusql_ask(c->reading, e, 'S', &question, &c->answer, &error);
  free(question.data);
  if (code != SQLITE_OK) {
    sqlite3_free(base->pVtab->zErrMsg);
    base->pVtab->zErrMsg = error;
    return code;
  }
  c->answer->keyed = keyed;
  return seek(c, 0);
}

static int column(sqlite3_vtab_cursor *base, sqlite3_context *context, int i) {
  const cursor *c = (cursor *)base;
  if ((size_t)i >= entry_of(c)->roles.size || !(c->wanted >> (i < 63 ? i : 63) & 1)) {
    sqlite3_result_error(context, "gpusql: SQLite read a column that its plan did not ask for", -1);
    return SQLITE_ERROR;
  }
  give(context, cells(c)[1 + i]);
  return SQLITE_OK;
}

static int rowid(sqlite3_vtab_cursor *base, sqlite3_int64 *out) {
  memcpy(out, cells((cursor *)base)->data, sizeof *out);
  return SQLITE_OK;
}

const sqlite3_module gpusql_module = {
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
