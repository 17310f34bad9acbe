package schema

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/gpusql/gpusql/schema/internal/column"
	"github.com/gpusql/gpusql/schema/internal/nvml"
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
		return !column.Admits(request, 0, table.IntValue(int64(g.Index)))
	})
	results, err := visit(ctx, r, chosen, work)
	if gone := driverGone(all); gone != nil && answeredBefore {
		return nil, gone
	}
	return slices.Concat(results...), err
}

// driverGone returns an error if every GPU fails for no known reason. Then it is
// the driver that has gone from under us, as when a container loses its devices.
func driverGone(gpus []*nvml.GPU) (err error) {
	for _, g := range gpus {
		if err = g.Failure(); statusOf(err) != "error" || nvml.Withheld(err) {
			return nil
		}
	}
	return err
}

// vouch notes that the reading has told its statement that a GPU is sound.
func (r *liveReading) vouch(g *nvml.GPU) {
	if g.Failure() == nil {
		_, _ = r.vouched.At(g.Index).Get(func() (bool, error) { return true, nil })
	}
}

// gpuKeys returns the two columns that NVML's tables start with. traits is
// table.Identity, unless the rows come and go and are not worth comparing.
func gpuKeys[R any](traits table.Trait, gpu func(R) *nvml.GPU) column.List[R] {
	return column.List[R]{
		column.Integer("gpu_index", "", "nvidia-smi's number for the GPU; it often differs from CUDA's ordinal.",
			func(r R) (int, error) { return gpu(r).Index, nil }).With(table.Key),
		column.Text("gpu_uuid", "The physical GPU's UUID.",
			func(r R) (string, error) { return gpu(r).UUID() }).With(table.Key | traits),
	}
}

// onePerGPU makes the scan of a table in which every GPU keeps its row, with
// NULL for whatever cannot be read. verdict holds the columns that say whether it is sound.
func onePerGPU(cs column.List[gpuRow], verdict table.ColumnSet) liveScan {
	return func(ctx context.Context, r *liveReading, request table.Request) ([]table.Row, error) {
		return eachGPU(ctx, r, request, func(g *nvml.GPU) ([]table.Row, error) {
			if request.Columns&verdict != 0 {
				defer r.vouch(g)
			}
			items := []gpuRow{{g, r}}
			suspect := false
			rows, err := cs.Rows(items, g.Index, request, func(err error) bool {
				suspect = suspect || !nvml.Withheld(err)
				return true
			})
			if suspect && g.Probe() != nil { // its status may have been read before this showed
				return cs.Rows(items, g.Index, request, always)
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

// eachSoundGPU is eachGPU for a table in which a lost or hung GPU has no rows.
// Those must not pass for "none", so it is an error if the GPU has just been
// called sound, or if the fault is the whole driver's.
func eachSoundGPU[T any](ctx context.Context, r *liveReading, request table.Request, list func(*nvml.GPU) ([]T, error)) ([]T, error) {
	items, err := eachGPU(ctx, r, request, func(g *nvml.GPU) (items []T, err error) {
		if g.Probe() == nil {
			items, err = list(g)
		}
		if g.Failure() == nil {
			return items, err
		}
		if vouched, _ := r.vouched.At(g.Index).Get(func() (bool, error) { return false, nil }); vouched {
			return nil, fmt.Errorf("it failed in the middle of this statement: %w", g.Failure())
		}
		return nil, nil
	})
	if err != nil {
		return nil, err
	}
	all, _ := r.gpus()
	return items, driverGone(all)
}

// manyPerGPU makes the scan of a table that lists things a sound GPU has. A call
// that fails for no known reason is an error, lest it pass for "none".
func manyPerGPU[R any](cs column.List[R], list func(*nvml.GPU) ([]R, error)) liveScan {
	return func(ctx context.Context, r *liveReading, request table.Request) ([]table.Row, error) {
		return eachSoundGPU(ctx, r, request, func(g *nvml.GPU) ([]table.Row, error) {
			items, err := list(g)
			if err != nil {
				return nil, err
			}
			return cs.Rows(items, g.Index, request, nvml.Withheld)
		})
	}
}
