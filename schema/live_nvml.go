package schema

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/gpusql/gpusql/internal/nvml"
	"github.com/gpusql/gpusql/schema/table"
)

func startNVML() ([]*nvml.GPU, error) {
	library, err := nvml.Load()
	if err != nil {
		return nil, err
	}
	if err := library.Start(); err != nil {
		return nil, err
	}
	return library.GPUs()
}

// visit runs work on all the GPUs at once. A GPU that takes more than half the
// time left is abandoned, and work runs on it again, to use what it did answer.
func visit[T any](ctx context.Context, r *liveReading, gpus []*nvml.GPU, work func(*nvml.GPU) (T, error)) ([]T, error) {
	type outcome struct {
		at    int
		value T
		err   error
	}
	outcomes := make(chan outcome, len(gpus))
	for i, g := range gpus {
		go func() {
			value, err := work(g)
			outcomes <- outcome{i, value, err}
		}()
	}
	patience, cancel := half(ctx)
	defer cancel()
	values, errs, done := make([]T, len(gpus)), make([]error, len(gpus)), make([]bool, len(gpus))
	for waiting := len(gpus); waiting > 0; waiting-- {
		select {
		case o := <-outcomes:
			values[o.at], errs[o.at], done[o.at] = o.value, o.err, true
		case <-patience.Done():
			waiting = 0
		}
	}
	for i, g := range gpus {
		if !done[i] {
			g.Abandon()
		}
	}
	for i, g := range gpus {
		if !done[i] {
			values[i], errs[i] = work(g)
		}
		if g.Failure() != nil {
			r.spent.Store(true)
		} else {
			r.answered.Store(true)
		}
	}
	for i, err := range errs {
		if err != nil {
			return nil, fmt.Errorf("GPU %d: %w", gpus[i].Index, err)
		}
	}
	if errors.Is(ctx.Err(), context.Canceled) {
		return nil, ctx.Err()
	}
	return values, nil
}

// eachGPU visits the GPUs that a request admits, in a table that starts with
// gpu_index and gpu_uuid, and joins what work returns.
func eachGPU[T any](ctx context.Context, r *liveReading, request table.Request, work func(*nvml.GPU) ([]T, error)) ([]T, error) {
	answeredBefore := r.answered.Load()
	all, err := within(ctx, r, &r.nvml, r.gpus)
	if err != nil {
		return nil, err
	}
	chosen := slices.DeleteFunc(slices.Clone(all), func(g *nvml.GPU) bool {
		return !admits(request, 0, table.IntValue(int64(g.Index)))
	})
	results, err := visit(ctx, r, chosen, work)
	// When every GPU turns bad at once, it is the driver that has gone from under
	// us, as when a container loses its devices.
	if answeredBefore && len(all) > 0 && !slices.ContainsFunc(all, func(g *nvml.GPU) bool { return !failedUnexplained(g) }) {
		return nil, all[0].Failure()
	}
	return slices.Concat(results...), err
}

func failedUnexplained(g *nvml.GPU) bool {
	return statusOf(g.Failure()) == "error" && !nvml.Withheld(g.Failure())
}

// gpuKeys returns the two columns that NVML's tables start with. traits is
// table.Identity, unless the rows come and go and are not worth comparing.
func gpuKeys[R any](traits table.Trait, gpu func(R) *nvml.GPU) columns[R] {
	return columns[R]{
		integer("gpu_index", "", "nvidia-smi's number for the GPU; it often differs from CUDA's ordinal.",
			func(r R) (int, error) { return gpu(r).Index, nil }).with(table.Key),
		text("gpu_uuid", "The physical GPU's UUID.",
			func(r R) (string, error) { return gpu(r).UUID() }).with(table.Key | traits),
	}
}

// onePerGPU makes the scan of a table in which every GPU keeps its row, with
// NULL for whatever cannot be read.
func onePerGPU(cs columns[gpuRow]) liveScan {
	return func(ctx context.Context, r *liveReading, request table.Request) ([]table.Row, error) {
		return eachGPU(ctx, r, request, func(g *nvml.GPU) ([]table.Row, error) {
			items := []gpuRow{{g, r}}
			suspect := false
			rows, err := cs.rows(items, g.Index, request, func(err error) bool {
				suspect = suspect || !nvml.Withheld(err)
				return true
			})
			if suspect && g.Probe() != nil { // its status may have been read before this showed
				return cs.rows(items, g.Index, request, always)
			}
			return rows, err
		})
	}
}

// gpuRow is what a row of gpus or gpu_metrics is about.
type gpuRow struct {
	*nvml.GPU
	reading *liveReading
}

func (g gpuRow) gpu() *nvml.GPU { return g.GPU }

// ifSound drops all that list returns for a GPU that is lost or hung.
func ifSound[T any](list func(*nvml.GPU) ([]T, error)) func(*nvml.GPU) ([]T, error) {
	return func(g *nvml.GPU) (items []T, err error) {
		if g.Probe() == nil {
			items, err = list(g)
		}
		if g.Failure() == nil {
			return items, err
		}
		return nil, nil
	}
}

// manyPerGPU makes the scan of a table that lists things a sound GPU has. A call
// that fails for no known reason is an error, lest it pass for "none".
func manyPerGPU[R any](cs columns[R], list func(*nvml.GPU) ([]R, error)) liveScan {
	return func(ctx context.Context, r *liveReading, request table.Request) ([]table.Row, error) {
		return eachGPU(ctx, r, request, ifSound(func(g *nvml.GPU) ([]table.Row, error) {
			items, err := list(g)
			if err != nil {
				return nil, err
			}
			return cs.rows(items, g.Index, request, nvml.Withheld)
		}))
	}
}
