package nvml

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"runtime"
	"time"

	gonvml "github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/gpusql/gpusql/schema/internal/plausible"
)

// Counter is one of the metrics of GPU Performance Monitoring (GPM), by NVML's id.
type Counter uint32

// These are percentages.
const (
	Busy       Counter = 1
	SMActive   Counter = 2
	Occupancy  Counter = 3
	Tensor     Counter = 5
	FP64Tensor Counter = 6 // a part of Tensor
	Memory     Counter = 10
	FP64       Counter = 11
	FP32       Counter = 12
	FP16       Counter = 13
)

// These are MiB a second.
const (
	PCIeSent       Counter = 20
	PCIeReceived   Counter = 21
	NVLinkReceived Counter = 60
	NVLinkSent     Counter = 61
)

var allCounters = []Counter{
	Busy, SMActive, Occupancy, Tensor, FP64Tensor, Memory, FP64, FP32, FP16,
	PCIeSent, PCIeReceived, NVLinkReceived, NVLinkSent,
}

const metricsGet = "nvmlGpmMetricsGet"

// notOffered is ErrNotOffered in better words.
type notOffered string

func (n notOffered) Error() string { return string(n) }
func (notOffered) Unwrap() error   { return ErrNotOffered }

const (
	errNoCounters notOffered = "this GPU has no performance counters that NVML can read; they exist from Hopper on"
	errSliced     notOffered = "MIG is on, and gpusql does not read the counters of slices"
)

var errStale = errors.New("the driver's counters did not move during the window")

// hasCounters returns nil if the counters can be read, and else why not.
func (g *GPU) hasCounters() error {
	support, err := fill(g, "nvmlGpmQueryDeviceSupport", gonvml.GpmSupport{Version: gonvml.GPM_SUPPORT_VERSION})
	if errors.Is(err, ErrNotOffered) || err == nil && support.IsSupportedDevice == 0 {
		return errNoCounters
	}
	if sliced, _ := g.MIGMode(); sliced {
		return errSliced
	}
	return err
}

// sample is the counters at one moment, in the driver's memory.
type sample struct{ handle gonvml.GpmSample }

func (g *GPU) sample() (*sample, error) {
	if err := g.hasCounters(); err != nil {
		return nil, err
	}
	g = g.afresh(g.watch)
	l := g.library
	s, err := ask(g, question{symbol: "nvmlGpmSampleAlloc"}, func(gonvml.Device) (*sample, gonvml.Return) {
		handle, code := l.api.GpmSampleAlloc()
		s := &sample{handle}
		// The collector frees it, since a call that was given up may still be writing there.
		if code == gonvml.SUCCESS && l.object.Symbol("nvmlGpmSampleFree") != nil {
			runtime.AddCleanup(s, func(handle gonvml.GpmSample) { _ = handle.Free() }, handle)
		}
		return s, code
	})
	if err != nil {
		return nil, err
	}
	return ask(g, question{symbol: "nvmlGpmSampleGet"}, func(d gonvml.Device) (*sample, gonvml.Return) {
		return s, s.handle.Get(d)
	})
}

// Window is what a GPU did between two moments.
type Window struct {
	gpu         *GPU
	length      time.Duration
	err         error // why there is no window at all
	levels      [levelCount]integral
	counters    map[Counter]gonvml.GpmMetric
	cycles      cycleCounts
	countersErr error
}

func failedWindow(g *GPU, err error) Window { return Window{gpu: g, err: err} }

// between may write in the last sample, so nothing else may have that yet.
func between(g *GPU, first, last mark) Window {
	w := Window{gpu: g, length: last.at.Sub(first.at), countersErr: cmp.Or(last.countersErr, first.countersErr)}
	for which, end := range last.levels {
		w.levels[which] = integral{end.sum - first.levels[which].sum, end.seconds - first.levels[which].seconds, end.err}
	}
	if w.countersErr != nil {
		return w
	}
	w.cycles = last.counters.cycleCounts(g).since(first.counters.cycleCounts(g))
	shift := w.cycles.stampError(g)
	w.cycles.nanoseconds -= uint64(shift)
	read := func(gonvml.Device) (map[Counter]gonvml.GpmMetric, gonvml.Return) {
		get := &gonvml.GpmMetricsGetType{
			NumMetrics: uint32(len(allCounters)), Sample1: first.counters.handle, Sample2: last.counters.handle,
		}
		for i, id := range allCounters {
			get.Metrics[i].MetricId = uint32(id)
		}
		last.counters.moveStamp(-shift)
		code := g.library.api.GpmMetricsGet(get)
		last.counters.moveStamp(shift)
		runtime.KeepAlive(first.counters)
		runtime.KeepAlive(last.counters)
		counters := map[Counter]gonvml.GpmMetric{}
		for i, id := range allCounters {
			counters[id] = get.Metrics[i]
		}
		return counters, code
	}
	w.counters, w.countersErr = ask(g.afresh(g.watch), question{symbol: metricsGet}, read)
	return w
}

// ErrUnmeasured is for a counter that only a real window could tell.
var ErrUnmeasured = errors.New("it was not measured")

// Unmeasured returns a window without values, for the errors that can be foreseen without waiting for one.
func Unmeasured(g *GPU) Window {
	w := Window{gpu: g, err: g.Reach(), countersErr: cmp.Or(g.hasCounters(), ErrUnmeasured)}
	for which := range levelCount {
		_, err := g.level(which)
		w.levels[which] = integral{seconds: 1, err: err}
	}
	return w
}

// stale reports whether both samples fell within one step of the driver's, which
// then answers with success: NaN for the memory, and 0 for all else.
func (w Window) stale() bool {
	for _, metric := range w.counters {
		if metric.NvmlReturn == 0 && metric.Value > 0 {
			return false
		}
	}
	return math.IsNaN(w.counters[Memory].Value)
}

// Length returns how long the window was.
func (w Window) Length() (time.Duration, error) { return w.length, w.err }

// Mean returns a level's mean over the window.
func (w Window) Mean(which Level) (float64, error) {
	level := w.levels[which]
	if err := cmp.Or(w.err, level.err); err != nil {
		return 0, err
	}
	return level.sum / level.seconds, nil
}

// Counted returns a counter's value over the window.
func (w Window) Counted(id Counter) (float64, error) {
	metric, most := w.counters[id], 100.0
	if id >= PCIeSent {
		most = math.MaxInt32
	}
	call := fmt.Sprint(metricsGet, " of metric ", id)
	switch {
	case w.err != nil || w.countersErr != nil:
		return 0, cmp.Or(w.err, w.countersErr)
	case w.stale():
		return 0, errStale
	case metric.NvmlReturn != 0:
		return 0, w.gpu.library.result(call, gonvml.Return(metric.NvmlReturn))
	case math.IsNaN(metric.Value) || metric.Value < 0 || metric.Value > most*1.02:
		// rounding takes a share a little past 100
		return 0, plausible.Impossible(call, metric.Value)
	}
	return min(metric.Value, most), nil
}
