// The tables, as eponymous read-only virtual tables.
//
// A plan takes the equalities of a query. Arguments and keys go to the source, so
// that it can skip work. All but the arguments also pick rows from its answer, and
// SQLite then checks them again, so it alone decides on affinity and collation.
#include "module.h"

#include <stdio.h>

// A table's first few keys in a statement are fetched one by one. After that
// it is a join, and one scan of all rows serves the rest.
enum { MOST_KEYED_SCANS = 2 };

typedef struct {
  sqlite3_vtab base;
  entry entry;
} vtab;

struct cursor {
  sqlite3_vtab_cursor base;
  reading *reading; // from its first scan on
  answer *answer;
  const lookup *lookup; // NULL if it goes through all the rows
  size_t row;
  uint64_t wanted;
  buffer equal; // a column and a value for each of the plan's equalities
};

static const entry *entry_of(const cursor *c) { return &((const vtab *)c->base.pVtab)->entry; }

static int declare(sqlite3 *db, const entry *e, sqlite3_vtab **out) {
  char *declaration = sqlite3_mprintf("%.*s", (int)e->declaration.size, e->declaration.data);
  int code = declaration ? sqlite3_declare_vtab(db, declaration) : SQLITE_NOMEM;
  sqlite3_free(declaration);
  if (code != SQLITE_OK) return code;
  sqlite3_vtab_config(db, e->secret ? SQLITE_VTAB_DIRECTONLY : SQLITE_VTAB_INNOCUOUS);
  vtab *t = malloc(sizeof *t);
  if (!t) return SQLITE_NOMEM;
  *t = (vtab){.entry = *e};
  *out = &t->base;
  return SQLITE_OK;
}

static int connect(sqlite3 *db, void *pointer, int argc, const char *const *argv, sqlite3_vtab **out, char **error) {
  if (argc != 3 || sqlite3_stricmp(argv[0], argv[2])) {
    *error = sqlite3_mprintf("%s cannot be given another name in this way: write USING gpusql(%s)", argv[0], argv[0]);
    return SQLITE_ERROR;
  }
  return declare(db, pointer, out);
}

// connect_named gives a table a name of the user's choice, and the same guards as under its own.
static int connect_named(sqlite3 *db, void *owner, int argc, const char *const *argv, sqlite3_vtab **out,
                         char **error) {
  entry e;
  if (argc != 4 || !gpusql_find_table(owner, argv[3], &e)) {
    *error = sqlite3_mprintf("USING gpusql takes the name of one of its tables, as in gpusql(gpus), and not %Q",
                             argc > 3 ? argv[argc - 1] : "");
    return SQLITE_ERROR;
  }
  return declare(db, &e, out);
}

// It differs from connect_named only in its address, which keeps SQLite from making the module a table itself.
static int create_named(sqlite3 *db, void *owner, int argc, const char *const *argv, sqlite3_vtab **out, char **error) {
  return connect_named(db, owner, argc, argv, out, error);
}

static int disconnect(sqlite3_vtab *t) {
  sqlite3_free(t->zErrMsg);
  free(t);
  return SQLITE_OK;
}

static uint64_t only(int column) { return (uint64_t)1 << (column < OWN_BITS ? column : OWN_BITS); }

enum {
  FIRST_WITH_VTAB_IN = 3038000, // of SQLite's versions
  VTAB_IN_CONSTRAINTS = 32,     // as many as sqlite3_vtab_in knows of
  HEX_WORD = 17,                // 64 bits, and a blank
  // The planner's guesses. Each equality leaves a tenth of the rows or so. vtab/modernc has the same.
  SCAN_ROWS = 100,
  NARROWING = 9,
  UNKEYED_COST = 60,
};

// compares_bytes reports whether a constraint holds for text only if the bytes are
// equal. SQLite offers IN as an equality too, but tells only the collation of its
// left side. Before 3.38, and past 32 constraints, IN cannot be told apart.
static int compares_bytes(sqlite3_index_info *info, int i) {
  return sqlite3_libversion_number() >= FIRST_WITH_VTAB_IN && i < VTAB_IN_CONSTRAINTS &&
         !sqlite3_vtab_in(info, i, -1) && !sqlite3_stricmp(sqlite3_vtab_collation(info, i), "BINARY");
}

// The plan, in idxStr, is numbers in hex: the moment, the wanted columns, and the
// column of each value that filter will get. The table's name ends it, for whoever reads an EXPLAIN.
static int best_index(sqlite3_vtab *base, sqlite3_index_info *info) {
  const entry *e = &((vtab *)base)->entry;
  char plan[2 * HEX_WORD + OWN_BITS * 3];
  int length = sprintf(plan, "%llx %llx", (unsigned long long)gpusql_moment(e->connection->db),
                       (unsigned long long)info->colUsed);
  int values = 0, keys = 0;
  uint64_t used = 0, awaited = 0;
  for (int i = 0; i < info->nConstraint; i++) {
    int column = info->aConstraint[i].iColumn;
    if (info->aConstraint[i].op != SQLITE_INDEX_CONSTRAINT_EQ || column < 0 || column >= OWN_BITS ||
        (size_t)column >= e->roles.size)
      continue;
    int role = e->roles.data[column];
    if (role == ROLE_ARGUMENT) awaited |= only(column);
    if (used & only(column) || !info->aConstraint[i].usable) continue;
    if (role != ROLE_ARGUMENT && role != ROLE_INTEGER_KEY && !compares_bytes(info, i)) continue;
    used |= only(column);
    keys += role != ROLE_PLAIN;
    info->aConstraintUsage[i].argvIndex = ++values;
    info->aConstraintUsage[i].omit = role == ROLE_ARGUMENT;
    length += sprintf(plan + length, " %x", column);
  }
  if (awaited & ~used) return SQLITE_CONSTRAINT;
  info->estimatedRows = 1 + SCAN_ROWS / (1 + NARROWING * values);
  // Without a key the source still reads everything. That beats a scan, but two of them for an OR do not.
  info->estimatedCost = (double)info->estimatedRows + (values && !keys ? UNKEYED_COST : 0);
  info->idxStr = sqlite3_mprintf("%s %.*s", plan, (int)e->name.size, e->name.data);
  info->needToFreeIdxStr = 1;
  return info->idxStr ? SQLITE_OK : SQLITE_NOMEM;
}

static int open_cursor(sqlite3_vtab *base, sqlite3_vtab_cursor **out) {
  connection *owner = ((vtab *)base)->entry.connection;
  cursor *c = calloc(1, sizeof *c);
  if (!c) return SQLITE_NOMEM;
  c->base.pVtab = base;
  owner->newest = c;
  owner->newest_at = gpusql_moment(owner->db);
  *out = &c->base;
  return SQLITE_OK;
}

static int close_cursor(sqlite3_vtab_cursor *base) {
  cursor *c = (cursor *)base;
  connection *owner = entry_of(c)->connection;
  cursor *successor = owner->newest;
  owner->newest = NULL;
  // For each outer row, a correlated subquery opens a new cursor and at once closes
  // the old one. The reading passes on, lest it end with its only cursor.
  if (successor && successor != c && !successor->reading && owner->newest_at == gpusql_moment(owner->db))
    successor->reading = c->reading;
  else if (c->reading)
    gpusql_leave_reading(c->reading);
  gpusql_release_answer(c->answer);
  free(c->equal.data);
  free(c);
  return SQLITE_OK;
}

static int at_end(sqlite3_vtab_cursor *base) {
  const cursor *c = (cursor *)base;
  return !c->answer || c->row >= c->answer->rows;
}

static int next(sqlite3_vtab_cursor *base) {
  cursor *c = (cursor *)base;
  c->row = c->lookup ? gpusql_next_row(c->answer, c->lookup, c->row) : c->row + 1;
  return SQLITE_OK;
}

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

// fetch gets the cursor's answer. A key of another type, such as '0' or 0.5, is not sent.
static int fetch(cursor *c, char **error) {
  buffer sent = {0}, question = {0};
  uint32_t count = 0, arguments = 0;
  for (reader equal = {contents(&c->equal), 0}; equal.rest.size;) {
    uint32_t column = take_int(&equal);
    span value = take_value(&equal);
    int role = entry_of(c)->roles.data[column], type = value.data[0];
    int text_key = role == ROLE_TEXT_KEY && type == WIRE_TEXT && !c->reading->hidden_collation;
    if (role == ROLE_ARGUMENT || (role == ROLE_INTEGER_KEY && type == WIRE_INTEGER) || text_key) {
      count++;
      arguments += role == ROLE_ARGUMENT;
      put_int(&sent, column);
      put(&sent, value.data, value.size);
    }
  }
  int keyed = count && !arguments;
  put_scan(&question, c, count, contents(&sent));
  if (keyed && !gpusql_recall(c->reading, contents(&question)) && keyed_scans(c) >= MOST_KEYED_SCANS) {
    put_scan(&question, c, 0, (span){0});
    keyed = 0;
  }
  question.failed |= sent.failed;
  int code = gpusql_ask(c->reading, entry_of(c), KIND_SCAN, &question, !arguments, &c->answer, error);
  if (code == SQLITE_OK) c->answer->keyed = keyed;
  free(sent.data);
  free(question.data);
  return code;
}

static span trimmed_text(span value) {
  reader r = {value, 0};
  span text = take_byte(&r) == WIRE_TEXT ? take_text(&r) : (span){value.data, 0};
  while (text.size && text.data[text.size - 1] == ' ') text.size--;
  return text;
}

// SQLite offers each part of (a, b) IN (SELECT x, y COLLATE NOCASE) as a plain
// equality, and then drops a row whose bytes differ, whatever we return. loses_rows
// reports whether the answer has a row that this could befall.
static int loses_rows(const cursor *c, uint32_t column, span wanted) {
  for (size_t row = 0; c->reading->hidden_collation && wanted.data[0] == WIRE_TEXT && row < c->answer->rows; row++) {
    span value = gpusql_values(c->answer, row)[column], a = trimmed_text(value), b = trimmed_text(wanted);
    if (value.data[0] == WIRE_TEXT && !same(value, wanted) && a.size == b.size &&
        !sqlite3_strnicmp((const char *)a.data, (const char *)b.data, (int)a.size))
      return 1;
  }
  return 0;
}

// seek goes to the first row that may meet the equalities. An integer or a text
// picks rows only from a column that holds no other type, which it might equal.
static int seek(cursor *c, char **error) {
  span wanted[OWN_BITS];
  uint64_t columns = 0;
  c->row = 0;
  c->lookup = NULL;
  for (reader equal = {contents(&c->equal), 0}; equal.rest.size;) {
    uint32_t column = take_int(&equal);
    wanted[column] = take_value(&equal);
    int type = wanted[column].data[0], other_types = c->answer->types[column] & ~(1 << type | 1 << WIRE_NULL);
    if (entry_of(c)->roles.data[column] == ROLE_ARGUMENT) continue;
    if (loses_rows(c, column, wanted[column])) {
      *error = sqlite3_mprintf("SQLite cannot apply COLLATE on the right of a row-value IN to %.*s: put it on the left",
                               (int)entry_of(c)->name.size, entry_of(c)->name.data);
      return SQLITE_ERROR;
    }
    if (type == WIRE_NULL) c->row = c->answer->rows; // which nothing equals
    if ((type == WIRE_INTEGER || type == WIRE_TEXT) && !other_types) columns |= only((int)column);
  }
  if (!columns || at_end(&c->base)) return SQLITE_OK;
  if (!(c->lookup = gpusql_lookup_by(c->answer, columns))) return SQLITE_NOMEM;
  c->row = gpusql_first_row(c->answer, c->lookup, wanted);
  return SQLITE_OK;
}

static int filter(sqlite3_vtab_cursor *base, int number, const char *plan, int argc, sqlite3_value **argv) {
  (void)number;
  cursor *c = (cursor *)base;
  gpusql_release_answer(c->answer);
  c->answer = NULL;

  char *rest, *error = NULL;
  uint64_t planned_at = strtoull(plan, &rest, 16);
  c->wanted = strtoull(rest, &rest, 16);
  c->equal.size = 0;
  for (int i = 0; i < argc; i++) {
    uint32_t column = (uint32_t)strtoul(rest, &rest, 16);
    c->wanted |= only((int)column);
    put_int(&c->equal, column);
    put_value(&c->equal, argv[i]);
  }
  int code = c->equal.failed ? SQLITE_NOMEM : gpusql_guard(entry_of(c), &error);
  if (code == SQLITE_OK && !c->reading) code = gpusql_join_reading(entry_of(c), planned_at, &c->reading, &error);
  if (code == SQLITE_OK) code = fetch(c, &error);
  if (code == SQLITE_OK) code = seek(c, &error);
  sqlite3_free(base->pVtab->zErrMsg);
  base->pVtab->zErrMsg = error;
  return code;
}

static int column(sqlite3_vtab_cursor *base, sqlite3_context *context, int i) {
  const cursor *c = (cursor *)base;
  if ((size_t)i >= entry_of(c)->roles.size || !(c->wanted & only(i))) {
    sqlite3_result_error(context, "gpusql: SQLite read a column that its plan did not ask for", -1);
    return SQLITE_ERROR;
  }
  span value = gpusql_values(c->answer, c->row)[i];
  // An argument reads as it was given, whatever the source has put there.
  for (reader equal = {contents(&c->equal), 0}; entry_of(c)->roles.data[i] == ROLE_ARGUMENT && equal.rest.size;) {
    uint32_t given = take_int(&equal);
    span argument = take_value(&equal);
    if (given == (uint32_t)i) value = argument;
  }
  give(context, value);
  return SQLITE_OK;
}

static int rowid(sqlite3_vtab_cursor *base, sqlite3_int64 *out) {
  const cursor *c = (cursor *)base;
  memcpy(out, gpusql_values(c->answer, c->row)[-1].data, sizeof *out);
  return SQLITE_OK;
}

#define READING_METHODS                                                                              \
  .xBestIndex = best_index, .xDisconnect = disconnect, .xOpen = open_cursor, .xClose = close_cursor, \
  .xFilter = filter, .xNext = next, .xEof = at_end, .xColumn = column, .xRowid = rowid

const sqlite3_module gpusql_module = {.xConnect = connect, READING_METHODS};
const sqlite3_module gpusql_naming_module = {
    .xCreate = create_named, .xConnect = connect_named, .xDestroy = disconnect, READING_METHODS};
