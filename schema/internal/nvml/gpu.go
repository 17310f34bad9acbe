package nvml

import (
	"cmp"
	"errors"
	"sync/atomic"

	gonvml "github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/gpusql/gpusql/internal/lazy"
)

// GPU is one look at a physical GPU or at a MIG slice. Each question reaches
// the driver at most once, and none does after the GPU is found lost or is
// abandoned. It is safe for concurrent use.
type GPU struct {
	// Index is nvidia-smi's number for a GPU, and the slot of a slice.
	Index int

	library *Library
	machine []*GPU // all the physical GPUs
	parent  *GPU   // of a slice, which shares its fate
	failure atomic.Pointer[error]

	device    lazy.Value[gonvml.Device]
	texts     lazy.Map[question, string]
	numbers   lazy.Map[question, int64]
	pairs     lazy.Map[question, [2]int64]
	masks     lazy.Map[question, []int]
	memory    lazy.Value[Memory]
	remapped  lazy.Value[RemappedRows]
	fabric    lazy.Value[Fabric]
	slices    lazy.Value[[]*GPU]
	processes lazy.Value[[]Process]
}

// question is a call with its arguments.
type question struct {
	symbol string
	a, b   int
}

// Abandon gives up on a GPU that hangs: what is not yet known becomes ErrTimeout.
func (g *GPU) Abandon() { g.fail(ErrTimeout) }

func (g *GPU) fail(err error) { cmp.Or(g.parent, g).failure.CompareAndSwap(nil, &err) }

// Failure returns why the GPU is out of service, as far as is known, or nil.
func (g *GPU) Failure() error {
	if err := cmp.Or(g.parent, g).failure.Load(); err != nil {
		return *err
	}
	return nil
}

// Probe finds out whether the GPU answers at all, and returns Failure. It asks
// for memory, since NVML can give a dead GPU's name and UUID from its cache.
func (g *GPU) Probe() error {
	_, uuidErr := g.UUID()
	_, memoryErr := g.Memory()
	for _, err := range []error{uuidErr, memoryErr} {
		if err != nil && !Withheld(err) {
			g.fail(err)
		}
	}
	return g.Failure()
}

func (g *GPU) handle() (gonvml.Device, error) {
	return g.device.Get(func() (device gonvml.Device, err error) {
		if err := g.Failure(); err != nil {
			return nil, err
		}
		err = g.library.call("nvmlDeviceGetHandleByIndex_v2", func() (code gonvml.Return) {
			device, code = g.library.api.DeviceGetHandleByIndex(g.Index)
			return code
		})
		if err != nil {
			g.fail(err)
		}
		return device, err
	})
}

// invoke makes one driver call, unless the GPU is out of service.
func invoke[T any](g *GPU, symbol string, read func(gonvml.Device) (T, gonvml.Return)) (T, error) {
	var value, zero T
	if err := g.Failure(); err != nil {
		return zero, err
	}
	device, err := g.handle()
	if err != nil {
		return zero, err
	}
	err = g.library.call(symbol, func() (code gonvml.Return) {
		value, code = read(device)
		return code
	})
	if errors.Is(err, ErrLost) {
		g.fail(err)
	}
	if err != nil {
		return zero, err
	}
	return value, nil
}

func (g *GPU) text(q question, read func(gonvml.Device) (string, gonvml.Return)) (string, error) {
	return g.texts.At(q).Get(func() (string, error) {
		s, err := invoke(g, q.symbol, read)
		if err == nil && s == "" {
			err = g.library.result(q.symbol, gonvml.ERROR_NO_DATA)
		}
		return valid(s), err
	})
}

type integer interface {
	~int | ~int32 | ~uint32 | ~uint64
}

func number[N integer](g *GPU, q question, read func(gonvml.Device) (N, gonvml.Return)) (int64, error) {
	return g.numbers.At(q).Get(func() (int64, error) {
		n, err := invoke(g, q.symbol, read)
		return int64(n), err
	})
}

// plain asks a question that has no arguments and one number for an answer.
func plain[N integer](g *GPU, symbol string, read func(gonvml.Device) (N, gonvml.Return)) (int64, error) {
	return number(g, question{symbol: symbol}, read)
}

// with asks a question that has one argument and one number for an answer.
func with[A, N integer](g *GPU, symbol string, read func(gonvml.Device, A) (N, gonvml.Return), arg A) (int64, error) {
	return number(g, question{symbol: symbol, a: int(arg)}, func(d gonvml.Device) (N, gonvml.Return) { return read(d, arg) })
}

// part returns number i of a call that answers with two.
func part[N integer](g *GPU, symbol string, read func(gonvml.Device) (N, N, gonvml.Return), i int) (int64, error) {
	pair, err := g.pairs.At(question{symbol: symbol}).Get(func() ([2]int64, error) {
		return invoke(g, symbol, func(d gonvml.Device) ([2]int64, gonvml.Return) {
			a, b, code := read(d)
			return [2]int64{int64(a), int64(b)}, code
		})
	})
	return pair[i], err
}

func on(n int64, err error) (bool, error) { return n != 0, err }

// named turns an enum into its word. A value newer than we are is not offered.
func named(names map[int64]string, n int64, err error) (string, error) {
	if name, ok := names[n]; ok || err != nil {
		return name, err
	}
	return "", ErrNotOffered
}
