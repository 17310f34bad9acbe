// Package usage measures what a job does on the GPUs, from outside the job.
package usage

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gpusql/gpusql/cmd/internal/machine"
	"github.com/gpusql/gpusql/internal/snapshot"
	"github.com/gpusql/gpusql/schema/table"
)

const (
	// The pause between samples grows with the run, so that a short job is seen and a long one costs little.
	shortestPause = 200 * time.Millisecond
	longestPause  = time.Second
	// After a failure the next sample comes as usual. Only a driver that keeps failing is left alone for longer.
	failedPause = 10 * time.Second
	// lastPatience is how long the end of the job waits for a driver that hangs.
	lastPatience = 3 * time.Second
)

// Monitor follows the processes that descend from Root.
type Monitor struct {
	Source table.Source
	Root   int
	Began  time.Time
	// Running is set if Root was there before, and may already hold a GPU.
	Running bool
	// Visible is the job's CUDA_VISIBLE_DEVICES, if it has one.
	Visible *string
	// Label names the run in a recording.
	Label string
	// Record, if set, is given each sample.
	Record func(*snapshot.Snapshot)
	// Traced, if set, is called once the job has ended. It returns the UUIDs of the GPUs that a trace saw it on.
	Traced func() []string

	readings  table.Series
	samples   int
	demo      bool
	events    map[event]int // before the job
	described time.Time     // when what rarely changes was last recorded
	gaps      int           // gaps in the last sample's gpu_metrics
	logged    []table.Row   // as last recorded
	report    Report
	lapping   chan struct{} // closed by the first lap

	mu      sync.Mutex        // for Lap, and never held over a question to the driver
	gpus    map[string]*tally // by UUID, since the GPUs are numbered anew when one leaves
	traced  []string          // the UUIDs of those on which a trace has seen the job
	sampled time.Time
	lapped  time.Time
}

// Prepare starts the driver and takes a first sample, so that Follow measures from its very first moment.
func (m *Monitor) Prepare() error {
	reading := machine.NewReading(m.readings.Of(m.Source))
	defer reading.End()
	_, err := m.rows(context.Background(), reading, "gpu_processes")
	if err == nil {
		_, err = m.rows(context.Background(), reading, "gpu_activity")
	}
	if err != nil {
		return err
	}
	m.Began = time.Now()
	m.begin()
	return m.sample(context.Background(), false)
}

func (m *Monitor) begin() {
	if m.gpus == nil {
		m.gpus, m.sampled, m.lapping = map[string]*tally{}, m.Began, make(chan struct{})
	}
}

// rows reads a table, and leaves its gaps to the report.
func (m *Monitor) rows(ctx context.Context, reading machine.Reading, name string, columns ...string) ([]table.Record,
	error) {
	rows, err := reading.Rows(ctx, name, columns...)
	gaps, err := table.SplitGaps(err)
	m.report.noteGaps(gaps)
	return rows, err
}

// Follow samples until it is told when the job has ended, and once more.
func (m *Monitor) Follow(ended <-chan time.Time) Report {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	defer m.readings.End()
	var length time.Duration
	done := make(chan struct{})
	go func() {
		length = (<-ended).Sub(m.Began)
		close(done)
		time.AfterFunc(lastPatience, cancel)
	}()
	m.begin()
	lapping, failures := m.lapping, 0
	for last := false; !last; {
		pause := min(max(time.Since(m.Began)/4, shortestPause), longestPause)
		switch {
		case failures > 3:
			pause = min(pause<<min(failures-3, 6), failedPause)
		case m.samples == 0 && failures == 0:
			pause = 0
		case lapping == nil:
			pause = shortestPause
		}
		select {
		case <-done:
			last = true
		case <-lapping:
			lapping = nil
		case <-time.After(pause):
		}
		if err := m.sample(ctx, last); err != nil {
			m.report.fail(err)
			failures++
		} else {
			failures = 0
		}
	}
	m.heedTrace()
	return m.summarize(length.Seconds())
}

// heedTrace adds the GPUs on which the job was too briefly for a sample to see it.
func (m *Monitor) heedTrace() {
	if m.Traced == nil {
		return
	}
	uuids := m.Traced()
	m.mu.Lock()
	defer m.mu.Unlock()
	m.traced = uuids
}

func (m *Monitor) sample(ctx context.Context, last bool) error {
	reading := machine.NewReading(m.readings.Of(m.Source))
	defer reading.End()
	first := m.samples == 0
	if first {
		about, err := m.rows(ctx, reading, "gpu_driver", "host", "source")
		if err != nil {
			return err
		}
		m.report.Host, m.demo = about[0]["host"].String(), about[0]["source"].String() != "live"
	}
	if err := m.sampleUse(ctx, reading, first, last); err != nil {
		return err
	}
	if err := m.sampleActivity(ctx, reading); err != nil {
		return err
	}
	m.samples++
	if m.Record != nil {
		m.record(ctx, reading, first || last, last)
	}
	if first || last {
		m.sampleEvents(ctx, reading, first)
	}
	return nil
}

func (m *Monitor) sampleActivity(ctx context.Context, reading machine.Reading) error {
	activity, err := m.rows(ctx, reading, "gpu_activity", activityColumns...)
	if err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	now := time.Now()
	elapsed := now.Sub(m.sampled).Seconds()
	for uuid, t := range m.gpus {
		var row table.Record // which stays empty for a GPU that has left
		if at := slices.IndexFunc(activity, func(r table.Record) bool { return r["gpu_uuid"].String() == uuid }); at >= 0 {
			row = activity[at]
		}
		// Windows overlap when they follow quickly. A new worker's first one is short.
		if window := row["window_seconds"].Real(); elapsed-window > longestPause.Seconds() {
			t.addActivity(nil, elapsed-window)
			t.addActivity(row, window)
		} else {
			t.addActivity(row, elapsed)
		}
	}
	m.sampled = now
	return nil
}

// sampleUse reads the processes and the memory. The energy is slow, so only laps have it read between the two ends.
func (m *Monitor) sampleUse(ctx context.Context, reading machine.Reading, first, last bool) error {
	columns := []string{"gpu_index", "gpu_uuid", "used_memory_bytes", "total_memory_bytes"}
	if first || last || m.Running {
		columns = append(columns, "energy_joules")
	}
	metrics, err := m.rows(ctx, reading, "gpu_metrics", columns...)
	if err != nil {
		return err
	}
	read := time.Now()
	rows, err := reading.Rows(ctx, "gpu_processes", "gpu_index", "pid", "used_memory_bytes")
	unlisted, err := table.SplitGaps(err)
	if m.report.noteGaps(unlisted); err != nil {
		return err
	}
	processes := map[int64][]process{}
	for _, row := range rows {
		if index, pid := row["gpu_index"].Int(), row["pid"].Int(); pid != 0 { // the tally works out for itself what is hidden
			processes[index] = append(processes[index], process{pid, row["used_memory_bytes"], m.ownerOf(pid)})
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	at := read.Sub(m.Began).Seconds()
	for _, row := range metrics {
		index, uuid, used := row["gpu_index"].Int(), row["gpu_uuid"].String(), row["used_memory_bytes"].Int()
		t := m.gpus[uuid]
		if uuid == "" {
			continue
		} else if t == nil {
			t = &tally{index: index, uuid: uuid, limits: map[string]float64{}, firstEnergy: row["energy_joules"], uncounted: at}
			m.gpus[uuid] = t
			if !m.Running {
				t.setBaseline(processes[index], used)
			}
		}
		t.memory.add(at, used, row["total_memory_bytes"].Int())
		if energy := row["energy_joules"]; energy.Type() != table.Null || last {
			t.lastEnergy, t.countedAt = energy, read
		}
		if !slices.ContainsFunc(unlisted, func(g table.Gap) bool { return g.Index == index }) {
			t.addProcesses(processes[index], used)
			t.noteListed(at)
			t.present = t.present || m.demo
		}
	}
	return nil
}

// record has what rarely changes every few seconds, and as soon as a GPU fails or recovers.
// It has the kernel's log at either end, and when that has changed.
func (m *Monitor) record(ctx context.Context, reading machine.Reading, atEnd, last bool) {
	const rarely = 10 * time.Second
	take := func(names string) (*snapshot.Snapshot, error) {
		return snapshot.Take(ctx, reading, slices.DeleteFunc(snapshot.Recordable(reading.Schema()), func(t table.Table) bool {
			return !slices.Contains(strings.Fields(names), t.Name)
		}), false)
	}
	s, err := take("gpu_metrics gpu_processes gpu_activity")
	if err != nil {
		m.report.fail(err)
		return
	}
	if gaps := len(s.Tables["gpu_metrics"].Gaps); atEnd || time.Since(m.described) > rarely || gaps != m.gaps {
		more, err := take("gpus gpu_health mig_devices gpu_events")
		if err != nil {
			m.report.fail(err)
			return
		}
		logged := more.Tables["gpu_events"].Rows
		if !atEnd && slices.EqualFunc(logged, m.logged,
			func(a, b table.Row) bool { return slices.Equal(a.Values, b.Values) }) {
			delete(more.Tables, "gpu_events")
		}
		maps.Copy(s.Tables, more.Tables)
		m.described, m.gaps, m.logged = time.Now(), gaps, logged
	}
	if last {
		m.heedTrace()
	}
	var uuids []string
	m.mu.Lock()
	for _, g := range m.figures(0) {
		uuids = append(uuids, g.UUID)
	}
	m.mu.Unlock()
	s.Run = m.run(s.Host)
	s.Run.GPUs = strings.Join(uuids, ",")
	m.Record(s)
}

func (m *Monitor) run(host string) snapshot.Run {
	return snapshot.Run{
		Name:      cmp.Or(m.Label, host+"-"+m.Began.UTC().Format("20060102-150405")),
		StartedAt: m.StartedAt(),
	}
}

// StartedAt is the run's start as it is recorded.
func (m *Monitor) StartedAt() string { return m.Began.UTC().Format(table.TimeFormat) }

// RecordTrace adds a batch of the job's trace to its run. It may be called while Follow runs.
func (m *Monitor) RecordTrace(tables map[string]snapshot.Recording) {
	m.mu.Lock()
	for _, row := range tables[snapshot.KernelLaunches.Name].Rows {
		if uuid := row.Values[snapshot.KernelLaunches.Index("gpu_uuid")].String(); !slices.Contains(m.traced, uuid) {
			m.traced = append(m.traced, uuid)
		}
	}
	m.mu.Unlock()
	s := snapshot.OfTrace(tables)
	s.Host, _ = os.Hostname()
	s.TakenAt, s.Run = time.Now().UTC().Format(table.TimeFormat), m.run(s.Host)
	m.Record(s)
}

// figures returns the GPUs that the job has used, over a run of this length.
func (m *Monitor) figures(seconds float64) []GPU {
	all := slices.SortedFunc(maps.Values(m.gpus), func(a, b *tally) int { return cmp.Compare(a.index, b.index) })
	if m.demo {
		all = slices.DeleteFunc(all, func(t *tally) bool { return !m.visible(t) })
	}
	// Once one of the job's processes has been seen, the driver's numbers are known to be ours.
	seen := slices.ContainsFunc(all, func(t *tally) bool { return t.used })
	gpus := []GPU{}
	for _, t := range all {
		g := GPU{
			Index: t.index, UUID: t.uuid, Seconds: *rounded(seconds), Energy: t.energy(seconds), PeakMemory: t.peak,
			Busy: t.busy.times(1), SMActive: t.active.times(1), TensorPeak: t.tensor.times(1),
			Throttled: t.throttled.times(seconds / 100), LimitedBy: t.limit(), Shared: new(t.shared),
		}
		switch {
		case t.used, !seen && m.demo:
		case !seen && t.hiddenPeak != nil && m.visible(t):
			g.PeakMemory, g.Shared = t.hiddenPeak, nil
		case slices.Contains(m.traced, t.uuid):
			g.Shared = nil
		default:
			continue
		}
		if !t.listed.known() {
			g.PeakMemory = nil
		}
		gpus = append(gpus, g)
	}
	return gpus
}

func (m *Monitor) summarize(seconds float64) Report {
	m.mu.Lock()
	defer m.mu.Unlock()
	r := m.report
	r.Seconds, r.nearlyFull = seconds, map[string]string{}
	for _, t := range m.gpus {
		if missed := time.Since(m.sampled).Seconds(); r.Failure != nil && missed > longestPause.Seconds() {
			t.addActivity(nil, missed)
		}
		t.noteListed(seconds)
		late := t.countedAt.Sub(m.Began).Seconds() - seconds
		t.uncounted += max(-late, late-longestPause.Seconds(), 0)
		r.occupied, r.nearlyFull[t.uuid] = r.occupied || t.occupied && m.visible(t), t.memory.describe()
	}
	if m.samples > 0 {
		r.GPUs = m.figures(seconds)
	}
	if unlisted := r.gaps["gpu_processes"]; len(r.GPUs) == 0 && len(unlisted) > 0 { // so "none" is not known
		r.GPUs = nil
		r.fail(&table.DriverError{Err: errors.New(unlisted[slices.Min(slices.Collect(maps.Keys(unlisted)))])})
	}
	return r
}
