package vtab

/*
#include "module.h"

int gpusql_attach(sqlite3 *db, uintptr_t host, const unsigned char *message, size_t size,
                  int prefixed_only, char **error);
*/
import "C"

import (
	"context"
	"errors"
	"runtime/cgo"
	"sync"
	"time"
	"unsafe"

	"github.com/gpusql/gpusql/internal/wire"
	"github.com/gpusql/gpusql/schema/table"
)

// interruptPoll is how often a wait on the source looks for sqlite3_interrupt.
const interruptPoll = 20 * time.Millisecond

// host answers the C module of one connection.
type host struct {
	db      *C.sqlite3
	session *wire.Session
	blame   func(error)
}

func attach(db *C.sqlite3, source table.Source, prefixedOnly bool, blame func(error)) error {
	handle := cgo.NewHandle(&host{db, wire.NewSession(source), blame})
	hello := wire.Hello{}.Encode(source.Schema())
	var message *C.char
	var only C.int
	if prefixedOnly {
		only = 1
	}
	if C.gpusql_attach(db, C.uintptr_t(handle), (*C.uchar)(&hello[0]), C.size_t(len(hello)), only,
		&message) == C.SQLITE_OK {
		return nil
	}
	if message == nil {
		return errors.New("out of memory")
	}
	defer C.sqlite3_free(unsafe.Pointer(message))
	return errors.New(C.GoString(message))
}

// interruptible returns a context that sqlite3_interrupt cancels. SQLite has no
// callback for that, so it is polled, which costs a quick answer nothing.
func (h *host) interruptible() (ctx context.Context, stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var mu sync.Mutex // the connection may be closed as soon as stop returns
	mu.Lock()
	defer mu.Unlock()
	var timer *time.Timer
	timer = time.AfterFunc(interruptPoll, func() {
		mu.Lock()
		defer mu.Unlock()
		if ctx.Err() == nil && C.sqlite3_is_interrupted(h.db) == 0 {
			timer.Reset(interruptPoll)
		} else {
			cancel()
		}
	})
	return ctx, func() {
		mu.Lock()
		defer mu.Unlock()
		timer.Stop()
		cancel()
	}
}

//export gpusqlAsk
func gpusqlAsk(handle C.uintptr_t, data unsafe.Pointer, size C.size_t, out *C.buffer) C.int {
	h := cgo.Handle(handle).Value().(*host)
	request, err := wire.DecodeRequest(C.GoStringN((*C.char)(data), C.int(size)))
	if err != nil {
		return C.SQLITE_ERROR
	}
	if request.Kind == wire.KindEnd {
		h.session.End(request.Reading)
		return C.SQLITE_OK
	}
	ctx, stop := h.interruptible()
	defer stop()
	reply := h.session.Answer(ctx, request)
	if ctx.Err() != nil {
		return C.SQLITE_INTERRUPT
	}
	if reply.Err != nil {
		h.blame(reply.Err)
	}
	encoded := reply.Encode()
	*out = C.buffer{data: (*C.uchar)(C.CBytes(encoded)), size: C.size_t(len(encoded)), capacity: C.size_t(len(encoded))}
	return C.SQLITE_OK
}

//export gpusqlClose
func gpusqlClose(handle C.uintptr_t) {
	cgo.Handle(handle).Value().(*host).session.Close()
	cgo.Handle(handle).Delete()
}
