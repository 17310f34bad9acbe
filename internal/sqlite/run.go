package sqlite

/*
#include <pthread.h>

#include "wire.h"

// A queue holds rows, in the encoding of package wire, until Go takes them. They
// cross some 64 KiB at a time, since each crossing costs as much as a row.
typedef struct {
  pthread_mutex_t lock;
  buffer rows;
  int columns;
} queue;

static queue *new_queue(void) {
  queue *q = calloc(1, sizeof *q);
  if (q) pthread_mutex_init(&q->lock, NULL);
  return q;
}

static void free_queue(queue *q) {
  pthread_mutex_destroy(&q->lock);
  free(q->rows.data);
  free(q);
}

// fill steps until the queue is full, which it reports as SQLITE_ROW, or the statement ends.
static int fill(sqlite3_stmt *statement, queue *q) {
  int code, full = 0;
  while (!full && (code = sqlite3_step(statement)) == SQLITE_ROW) {
    pthread_mutex_lock(&q->lock);
    q->columns = sqlite3_data_count(statement);
    for (int i = 0; i < q->columns; i++) put_value(&q->rows, sqlite3_column_value(statement, i));
    full = q->rows.size >= 1 << 16 || q->rows.failed;
    pthread_mutex_unlock(&q->lock);
  }
  return code;
}
*/
import "C"

import (
	"cmp"
	"context"
	"errors"
	"time"
	"unsafe"

	"github.com/gpusql/gpusql/internal/wire"
	"github.com/gpusql/gpusql/schema/table"
)

// lookInterval is how often a statement that goes on is looked at for rows. One
// that has waited since the last look is flushed, so none waits for twice as long.
const lookInterval = 25 * time.Millisecond

var errNoMemory = errors.New("out of memory")

// batch is rows taken from a queue.
type batch struct {
	rows    string
	columns int
}

func take(q *C.queue) (batch, error) {
	C.pthread_mutex_lock(&q.lock)
	defer C.pthread_mutex_unlock(&q.lock)
	if q.rows.failed != 0 {
		return batch{}, errNoMemory
	}
	b := batch{string(unsafe.Slice((*byte)(q.rows.data), q.rows.size)), int(q.columns)}
	q.rows.size = 0
	return b, nil
}

func (b batch) deliver(visit func([]table.Value) error) error {
	row := make([]table.Value, b.columns)
	for d := wire.NewDecoder(b.rows); d.More(); {
		for i := range row {
			row[i] = d.Value()
		}
		if err := visit(row); err != nil {
			return err
		}
	}
	return nil
}

// Run executes the statement and calls visit with each row, in a slice that it
// reuses. SQLite works on the next rows meanwhile, so visit must not use the
// connection. If ctx ends, the statement is interrupted and the error is ctx's.
func (s *Stmt) Run(ctx context.Context, visit func([]table.Value) error) error {
	return s.Stream(ctx, visit, func() error { return nil })
}

// Stream is Run for rows that someone is waiting to see. While the statement goes
// on, it calls flush soon after each row has been visited.
func (s *Stmt) Stream(ctx context.Context, visit func([]table.Value) error, flush func() error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	q := C.new_queue()
	if q == nil {
		return errNoMemory
	}
	defer C.free_queue(q)
	ctx, abandon := context.WithCancel(ctx)
	defer abandon()
	defer C.sqlite3_reset(s.stmt)
	defer s.conn.interruptWhenDone(ctx)()

	filled, filling := make(chan C.int), false
	fill := func() {
		filling = true
		go func() { filled <- C.fill(s.stmt, q) }()
	}
	defer func() {
		if filling {
			abandon()
			<-filled
		}
	}()
	looks := time.NewTicker(lookInterval)
	defer looks.Stop()
	fill()
	for unflushed := false; ; {
		var code C.int
		select {
		case code = <-filled:
			filling = false
		case <-looks.C:
		}
		b, err := take(q)
		switch {
		case err != nil:
			return err
		case code == C.SQLITE_DONE:
			return b.deliver(visit)
		case code == C.SQLITE_ROW:
			fill()
		case !filling && ctx.Err() != nil:
			_ = s.conn.check(code)
			return ctx.Err()
		case !filling:
			return cmp.Or(b.deliver(visit), s.conn.check(code))
		}
		if err := b.deliver(visit); err != nil {
			return err
		}
		if code == C.SQLITE_ROW || !unflushed {
			unflushed = unflushed || b.rows != ""
			continue
		}
		if err := flush(); err != nil {
			return err
		}
		unflushed = false
	}
}

// interruptWhenDone keeps interrupting from the end of ctx until stop is called.
// Once would not do: SQLite forgets an interrupt that comes before the first step.
func (c *Conn) interruptWhenDone(ctx context.Context) (stop func()) {
	stopped := make(chan struct{})
	cancel := context.AfterFunc(ctx, func() {
		for {
			C.sqlite3_interrupt(c.db)
			select {
			case stopped <- struct{}{}:
				return
			case <-time.After(10 * time.Millisecond):
			}
		}
	})
	return func() {
		if !cancel() {
			<-stopped
		}
	}
}
