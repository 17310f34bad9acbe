package schema

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gpusql/gpusql/cudasrc"
	"github.com/gpusql/gpusql/internal/lazy"
	"github.com/gpusql/gpusql/schema/internal/nvml"
	"github.com/gpusql/gpusql/schema/internal/proc"
	"github.com/gpusql/gpusql/schema/table"
)

// An Option adjusts [Live].
type Option func(*live)

// DriverTimeout sets how long a scan waits for the driver, unless its context
// has a deadline. The default is 30 seconds.
func DriverTimeout(d time.Duration) Option { return func(l *live) { l.timeout = d } }

// Live returns this machine, read in the calling process. CUDA and NVML are each
// loaded by the first scan that needs them. A call that hangs is left behind
// with its thread, and the scan fails at the deadline.
func Live(options ...Option) table.Source {
	l := &live{timeout: 30 * time.Second, procRoot: "/proc", now: time.Now, hostname: os.Hostname, userName: proc.Process.User}
	for _, option := range options {
		option(l)
	}
	return l
}

type live struct {
	timeout time.Duration

	// The rest of the machine, which the demo generator replaces.
	procRoot string
	now      func() time.Time
	hostname func() (string, error)
	userName func(proc.Process) string

	spent    atomic.Bool // see Spent
	answered atomic.Bool // some GPU has answered NVML
}

func (*live) Schema() table.Schema { return declared().schema }

// Spent tells a worker that a driver has failed or hung in this process, and
// that only a new process can be trusted to try again.
func (l *live) Spent() bool { return l.spent.Load() }

func (l *live) Read() table.Reading {
	r := &liveReading{
		live:    l,
		cuda:    watch{library: "libcuda.so.1"},
		nvml:    watch{library: "libnvidia-ml.so.1"},
		devices: sync.OnceValues(startCUDA),
		gpus:    sync.OnceValues(startNVML),
	}
	return &reading{declarations: declared(), machine: r.scan}
}

// liveReading remembers what the drivers told one statement.
type liveReading struct {
	*live
	cuda, nvml watch
	devices    func() ([]*device, error)
	gpus       func() ([]*nvml.GPU, error)

	identifying sync.Once
	readAt      lazy.Value[time.Time]
	libraries   lazy.Map[string, libraryState]
	vouched     lazy.Map[int, bool] // the GPUs that this reading has called sound
	processes   lazy.Map[int, proc.Process]
}

func (r *liveReading) scan(ctx context.Context, def definition, request table.Request) ([]table.Row, error) {
	if _, ok := ctx.Deadline(); !ok {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, r.timeout)
		defer cancel()
	}
	rows, err := def.live(ctx, r, request)
	switch {
	case err == nil, errors.Is(err, context.Canceled):
		return rows, err
	case notFound(err):
		err = fmt.Errorf("%w. To try gpusql without a GPU, use --demo (GPUSQL_FROM=demo)", err)
	default:
		r.spent.Store(true)
	}
	return nil, &table.DriverError{Err: err}
}

func notFound(err error) bool {
	return errors.Is(err, cudasrc.ErrNotFound) || errors.Is(err, nvml.ErrNotFound)
}

var errHung = errors.New("did not answer")

// watch remembers that a library hung, so that a reading waits for it only once.
type watch struct {
	library string
	hung    atomic.Pointer[error]
}

// within runs work, which calls into w's library, until ctx ends.
func within[T any](ctx context.Context, r *liveReading, w *watch, work func() (T, error)) (value T, err error) {
	if hung := w.hung.Load(); hung != nil {
		return value, *hung
	}
	began := time.Now()
	value, err = lazy.Await(ctx, work)
	if err != nil && !notFound(err) {
		r.spent.Store(true)
	}
	if errors.Is(err, context.DeadlineExceeded) {
		hung := fmt.Errorf("%s %w within %v: the driver is hung (look for Xid in dmesg), or slow to start (raise --driver-timeout, GPUSQL_DRIVER_TIMEOUT)",
			w.library, errHung, time.Since(began).Round(100*time.Millisecond))
		w.hung.Store(&hung)
		return value, hung
	}
	return value, err
}

// half gives a part of a scan half of the time that is left, so that the scan
// can go on without it.
func half(ctx context.Context) (context.Context, context.CancelFunc) {
	deadline, _ := ctx.Deadline()
	return context.WithTimeout(ctx, time.Until(deadline)/2)
}
