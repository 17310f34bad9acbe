// One reading per statement. The source keeps its answers consistent within a
// reading; this file decides which reading a statement has, and keeps recent
// answers so that a join does not ask again for every outer row.
#include "module.h"

enum { MOST_KEPT = 256 };

// SQLite does not say which statement is calling. Of those under way, it is the
// one with no row in hand. Since 3.41 a statement keeps its last row while it
// works on the next, so if several have rows, only the set of them is known.
reading *gpusql_join_reading(connection *c, int *sure) {
  sqlite3_stmt *any = NULL, *rowless = NULL;
  int busy = 0, without_row = 0;
  uint64_t company = 0;
  for (sqlite3_stmt *s = sqlite3_next_stmt(c->db, NULL); s; s = sqlite3_next_stmt(c->db, s)) {
    if (!sqlite3_stmt_busy(s)) continue;
    busy++;
    any = s;
    if (!sqlite3_data_count(s)) {
      without_row++;
      rowless = s;
    }
    company = (company ^ (uintptr_t)s) * 0x100000001b3u;
    company = (company ^ (unsigned)sqlite3_stmt_status(s, SQLITE_STMTSTATUS_RUN, 0)) * 0x100000001b3u;
  }
  sqlite3_stmt *owner = busy == 1 ? any : without_row == 1 ? rowless : NULL;
  *sure = owner != NULL;

  reading *r = c->readings;
  while (r && (owner ? r->owner != owner : r->company != company)) r = r->next;
  if (!r) {
    if (!(r = malloc(sizeof *r))) return NULL;
    *r = (reading){.next = c->readings, .connection = c, .id = ++c->last_reading, .owner = owner, .company = company};
    c->readings = r;
  }
  r->references++;
  return r;
}

static void put_header(buffer *request, int kind, const reading *r) {
  put_byte(request, (unsigned char)kind);
  put_uint64(request, r ? r->id : 0);
  put_byte(request, r && r->asked);
  put_uint64(request, 0); // the source's own deadline
}

void gpusql_leave_reading(void *pointer) {
  reading *r = pointer;
  if (--r->references) return;
  connection *c = r->connection;
  reading **link = &c->readings;
  while (*link != r) link = &(*link)->next;
  *link = r->next;

  buffer end = {0};
  put_header(&end, 'X', r);
  if (!end.failed) c->backend->tell(c->backend, contents(&end));
  free(end.data);
  for (answer *a = r->answers, *next; a; a = next) {
    next = a->next;
    gpusql_release_answer(a);
  }
  free(r);
}

void gpusql_release_answer(answer *a) {
  if (!a || --a->references) return;
  free(a->question.data);
  free(a->reply.data);
  free(a->cells);
  free(a);
}

answer *gpusql_recall(reading *r, span question) {
  answer *a = r ? r->answers : NULL;
  while (a && !same(contents(&a->question), question)) a = a->next;
  return a;
}

// parse checks a whole reply before any of it is used, and finds its cells.
static int parse(answer *a, int kind, char **error) {
  reader r = {contents(&a->reply), 0};
  unsigned got = take_byte(&r);
  if (got == 'E') {
    take_byte(&r);
    span message = take_text(&r);
    if (finished(&r)) {
      *error = sqlite3_mprintf("%.*s", (int)message.size, message.data);
      return SQLITE_ERROR;
    }
  } else if (got == 'V' && kind == 'C') {
    if (!(a->cells = malloc(sizeof *a->cells))) return SQLITE_NOMEM;
    a->cells[0] = take_value(&r);
    if (finished(&r)) return SQLITE_OK;
  } else if (got == 'R' && kind == 'S') {
    size_t columns = a->entry->roles.size, rows = take_int(&r);
    if (rows > r.rest.size / (12 + columns)) r.bad = 1;
    if (!r.bad && !(a->cells = calloc(rows * (columns + 1) + 1, sizeof *a->cells))) return SQLITE_NOMEM;
    for (span *cell = a->cells; a->rows < rows && !r.bad; a->rows++) {
      *cell++ = take(&r, 8);
      if (take_int(&r) != columns) r.bad = 1;
      for (size_t i = 0; i < columns; i++) *cell++ = take_value(&r);
    }
    if (finished(&r)) return SQLITE_OK;
  }
  *error = sqlite3_mprintf(GPUSQL_GARBLED);
  return SQLITE_ERROR;
}

// gpusql_ask gives the answer to a scan ('S') or a call ('C'), which the caller
// releases. r is NULL for a question that needs no reading.
int gpusql_ask(reading *r, const entry *e, int kind, const buffer *question, answer **out, char **error) {
  if (question->failed) return SQLITE_NOMEM;
  answer *a = gpusql_recall(r, contents(question));
  if (a) {
    a->references++;
    *out = a;
    return SQLITE_OK;
  }
  if (question->size > WIRE_MAX_MESSAGE - 32) {
    *error = sqlite3_mprintf("an argument is over gpusql's limit of %d MiB", WIRE_MAX_MESSAGE >> 20);
    return SQLITE_ERROR;
  }
  if (!(a = malloc(sizeof *a))) return SQLITE_NOMEM;
  *a = (answer){.references = 1, .entry = e};
  put(&a->question, question->data, question->size);

  buffer request = {0};
  put_header(&request, kind, r);
  put(&request, question->data, question->size);
  backend *b = e->connection->backend;
  int code = request.failed || a->question.failed ? SQLITE_NOMEM : b->ask(b, contents(&request), r && r->asked, &a->reply, error);
  free(request.data);
  if (code == SQLITE_OK) code = parse(a, kind, error);
  if (code != SQLITE_OK) {
    gpusql_release_answer(a);
    return code;
  }
  if (r) r->asked = 1;
  if (r && r->kept < MOST_KEPT) {
    r->kept++;
    a->references++;
    a->next = r->answers;
    r->answers = a;
  }
  *out = a;
  return SQLITE_OK;
}
