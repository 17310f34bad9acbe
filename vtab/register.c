// Reads a hello, and registers its tables and functions on a connection.
#include "module.h"

// Under a negative index SQLite keeps a function's data until the statement
// ends. Should it ever let go sooner, each call merely gets a reading of its own.
enum { STATEMENT_SLOT = -0x677075 };

hello gpusql_read_hello(span message) {
  reader r = {message, 0};
  hello h = {0};
  if (take_byte(&r) != KIND_HELLO || !same(take_text(&r), (span){(const unsigned char *)"gpusql", 6})) return h;
  h.version = take_int(&r);
  if (h.version != WIRE_VERSION) return h;
  take_text(&r); // the build
  h.timeout_ns = take_number(&r, 8);
  h.problem = take_text(&r);
  h.schema = r.rest;
  return r.bad ? (hello){0} : h;
}

// gpusql_guard keeps this machine's rows from mixing unnoticed with a snapshot file's.
int gpusql_guard(const entry *e, char **error) {
  connection *c = e->connection;
  if (e->guarded && c->file == FILE_UNKNOWN) {
    sqlite3_stmt *pragma = NULL;
    if (sqlite3_prepare_v2(c->db, "PRAGMA main.application_id", -1, &pragma, NULL) == SQLITE_OK &&
        sqlite3_step(pragma) == SQLITE_ROW)
      c->file = (uint32_t)sqlite3_column_int(pragma, 0) == c->snapshot_application_id ? FILE_SNAPSHOT : FILE_ORDINARY;
    sqlite3_finalize(pragma);
  }
  if (!e->guarded || c->file != FILE_SNAPSHOT) return SQLITE_OK;
  *error = sqlite3_mprintf("%.*s%.*s%.*s", (int)e->name.size, e->name.data, (int)c->refusal.size, c->refusal.data,
                           (int)e->name.size, e->name.data);
  return SQLITE_ERROR;
}

static void call(sqlite3_context *context, int argc, sqlite3_value **argv) {
  const entry *e = sqlite3_user_data(context);
  reading *r = e->constant ? NULL : sqlite3_get_auxdata(context, STATEMENT_SLOT), *joined = NULL;
  buffer question = {0};
  put_text(&question, e->name.data, e->name.size);
  put_int(&question, (uint32_t)argc);
  for (int i = 0; i < argc; i++) put_value(&question, argv[i]);

  answer *a = NULL;
  char *error = NULL;
  int code = gpusql_guard(e, &error);
  if (code == SQLITE_OK && !e->constant && !r) {
    code = gpusql_join_reading(e, 0, &joined, &error);
    r = joined;
  }
  if (code == SQLITE_OK) code = gpusql_ask(r, e, KIND_CALL, &question, 0, &a, &error);
  if (code == SQLITE_OK) {
    give(context, a->cells[0]);
  } else if (error) {
    sqlite3_result_error(context, error, -1);
  } else {
    sqlite3_result_error_code(context, code);
  }
  sqlite3_free(error);
  gpusql_release_answer(a);
  free(question.data);
  if (joined) sqlite3_set_auxdata(context, STATEMENT_SLOT, joined, gpusql_leave_reading);
}

static void release_connection(connection *c) {
  if (--c->references) return;
  c->backend->close(c->backend);
  free(c->schema.data);
  free(c);
}

static void release_entry(void *e) {
  release_connection(((entry *)e)->connection);
  free(e);
}

// add registers a table, or with arguments from 0 up a function, under a prefix.
static int add(entry model, const char *prefix, int arguments) {
  char *name = sqlite3_mprintf("%s%.*s", prefix, (int)model.name.size, model.name.data);
  entry *e = name ? malloc(sizeof *e) : NULL;
  int code = SQLITE_NOMEM;
  if (e) {
    *e = model;
    e->guarded = !*prefix && !e->constant;
    e->connection->references++; // SQLite calls release_entry even if it fails here
    sqlite3 *db = e->connection->db;
    int flags = SQLITE_UTF8 | SQLITE_INNOCUOUS | (e->constant && arguments > 0 ? SQLITE_DETERMINISTIC : 0);
    code = arguments < 0 ? sqlite3_create_module_v2(db, name, &gpusql_module, e, release_entry)
                         : sqlite3_create_function_v2(db, name, arguments, flags, e, call, NULL, NULL, release_entry);
  }
  sqlite3_free(name);
  return code;
}

static int add_names(entry e, int arguments, void *unused) {
  (void)unused;
  size_t prefix = strlen(GPUSQL_PREFIX);
  if (e.name.size > prefix && !memcmp(e.name.data, GPUSQL_PREFIX, prefix)) return add(e, "", arguments);
  int code = add(e, GPUSQL_PREFIX, arguments);
  return code == SQLITE_OK && !e.connection->prefixed_only ? add(e, "", arguments) : code;
}

// walk goes through the schema, and calls visit, if there is one, until that gives an error. A table has -1 arguments.
static int walk(connection *c, int (*visit)(entry, int arguments, void *), void *data) {
  reader r = {contents(&c->schema), 0};
  int code = SQLITE_OK;
  c->snapshot_application_id = take_int(&r);
  c->refusal = take_text(&r);
  for (int functions = 0; functions < 2 && code == SQLITE_OK; functions++) {
    for (uint32_t left = take_int(&r); left && !r.bad && code == SQLITE_OK; left--) {
      entry e = {.connection = c, .name = take_text(&r)};
      int arguments = -1;
      e.constant = (int)take_byte(&r);
      if (functions) {
        arguments = (int)take_byte(&r);
      } else {
        e.secret = (int)take_byte(&r);
        e.declaration = take_text(&r);
        e.roles = take_text(&r);
      }
      if (visit) code = visit(e, arguments, data);
    }
  }
  return code == SQLITE_OK && !finished(&r) ? SQLITE_ERROR : code;
}

// match replaces an entry that has only a name by the table of that name.
static int match(entry e, int arguments, void *pointer) {
  entry *wanted = pointer;
  if (arguments >= 0 || e.name.size != wanted->name.size ||
      sqlite3_strnicmp((const char *)e.name.data, (const char *)wanted->name.data, (int)e.name.size))
    return SQLITE_OK;
  *wanted = e;
  return SQLITE_DONE;
}

int gpusql_find_table(connection *c, const char *name, entry *found) {
  size_t length = strlen(name), prefix = strlen(GPUSQL_PREFIX);
  if (length > 2 && strchr("'\"`", *name) && name[length - 1] == *name) name++, length -= 2;
  int prefixed = length > prefix && !sqlite3_strnicmp(name, GPUSQL_PREFIX, (int)prefix);
  if (prefixed) name += prefix, length -= prefix;
  *found = (entry){.name = {(const unsigned char *)name, length}};
  if (walk(c, match, found) != SQLITE_DONE) return 0;
  found->guarded = !prefixed && !found->constant;
  return 1;
}

static void release_module(void *c) { release_connection(c); }

static int add_all(connection *c) {
  int code = walk(c, add_names, NULL);
  if (code == SQLITE_OK) code = gpusql_add_functions(c->db, c->prefixed_only);
  if (code != SQLITE_OK) return code;
  c->references++;
  return sqlite3_create_module_v2(c->db, "gpusql", &gpusql_naming_module, c, release_module);
}

int gpusql_register(sqlite3 *db, backend *b, span schema, int prefixed_only, char **error) {
  connection *c = malloc(sizeof *c);
  if (!c) {
    b->close(b);
    return SQLITE_NOMEM;
  }
  *c = (connection){.db = db, .backend = b, .references = 1, .prefixed_only = prefixed_only};
  put(&c->schema, schema.data, schema.size);
  int code = c->schema.failed ? SQLITE_NOMEM : walk(c, NULL, NULL);
  if (code == SQLITE_ERROR) {
    *error = sqlite3_mprintf(GPUSQL_GARBLED);
  } else if (code == SQLITE_OK && (code = add_all(c)) != SQLITE_OK) {
    *error = sqlite3_mprintf("gpusql could not add its tables and functions: %s", sqlite3_errmsg(db));
  }
  release_connection(c);
  return code;
}
