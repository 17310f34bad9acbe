package usage

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/gpusql/gpusql/schema/table"
)

// leastContext is less memory than any CUDA program holds.
const leastContext = 128 << 20

// mean weighs each value by its seconds.
type mean struct{ sum, seconds, unread float64 }

// known reports whether the values cover enough of the run to stand for all of it.
func (m mean) known() bool { return m.seconds > 9*m.unread }

func (m *mean) add(v table.Value, seconds float64) {
	if v.Type() != table.Null {
		m.sum, m.seconds = m.sum+v.Real()*seconds, m.seconds+seconds
	} else {
		m.unread += seconds
	}
}

// times returns the mean times a factor, or nil if it is not known.
func (m mean) times(factor float64) *float64 {
	if !m.known() {
		return nil
	}
	return rounded(m.sum / m.seconds * factor)
}

func rounded(f float64) *float64 { return new(math.Round(f*1000) / 1000) }

// process is a row of gpu_processes.
type process struct {
	pid    int64
	memory table.Value
	owner  owner
}

// tally is all that is kept of one GPU, however long the run.
type tally struct {
	index                                  int64
	uuid                                   string
	firstEnergy, lastEnergy                table.Value
	countedAt                              time.Time // of lastEnergy
	uncounted                              float64   // seconds by which the two readings miss the run's ends
	busy, active, tensor, power, throttled mean
	judged                                 mean               // weighs the seconds that have a limit
	limits                                 map[string]float64 // seconds, while the job was there
	idle                                   float64            // seconds, since it last worked

	memory growth
	lap    laps

	used, shared bool
	// listed weighs the seconds for which its processes could be listed.
	listed   mean
	listedAt float64
	peak     *int64
	present  bool            // in the last sample
	before   map[int64]owner // the last sample's processes

	// What the job may have done here unseen, as from inside a container.
	baseline   int64          // memory in use before the job
	older      map[int64]bool // unseen processes from before the job
	hiddenPeak *int64
	occupied   bool // by anything unseen, however old
}

func keepMax(peak **int64, bytes int64) {
	if *peak == nil || **peak < bytes {
		*peak = &bytes
	}
}

// setBaseline notes what was there before the job.
func (t *tally) setBaseline(processes []process, usedMemory int64) {
	t.baseline, t.older = usedMemory, map[int64]bool{}
	for _, p := range processes {
		t.older[p.pid] = true
	}
}

// noteListed takes the second of the run at which the processes were listed. A long wait for that may have
// hidden a peak.
func (t *tally) noteListed(at float64) {
	const usual = 3 * float64(longestPause/time.Second)
	t.listed.seconds += min(max(at-t.listedAt, 0.001), usual)
	t.listed.unread += max(at-t.listedAt-usual, 0)
	t.listedAt = at
}

func (t *tally) addProcesses(processes []process, usedMemory int64) {
	var ownBytes, hiddenBytes int64
	var mine, others, hidden, measured bool
	now := map[int64]owner{}
	for _, p := range processes {
		earlier, again := t.before[p.pid]
		if p.owner == unseen && again { // it has ended since it was listed, or it never could be seen
			p.owner = earlier
		}
		now[p.pid] = p.owner
		switch {
		case p.owner == own:
			mine, ownBytes = true, ownBytes+p.memory.Int()
			measured = measured || p.memory.Type() != table.Null
		case p.owner == stranger:
			others = true
		case again:
			others, t.occupied = true, true
			if !t.older[p.pid] {
				hidden, hiddenBytes = true, hiddenBytes+p.memory.Int()
			}
		}
	}
	if len(processes) == 0 && len(t.before) == 0 && usedMemory-t.baseline >= leastContext {
		hidden, hiddenBytes = true, usedMemory-t.baseline
	}
	if measured {
		keepMax(&t.peak, ownBytes)
		t.lap.hold(ownBytes)
	}
	if hidden {
		keepMax(&t.hiddenPeak, hiddenBytes)
		t.lap.hold(hiddenBytes)
	}
	t.before, t.present = now, mine || hidden
	t.used, t.shared = t.used || mine, t.shared || mine && others
}

// activityColumns are what a sample reads of gpu_activity.
var activityColumns = []string{
	"gpu_uuid", "window_seconds", "limited_by",
	"busy_percent", "sm_active_percent", "tensor_peak_percent", "average_power_watts", "throttled_percent",
}

func (t *tally) addActivity(row table.Record, seconds float64) {
	t.busy.add(row["busy_percent"], seconds)
	t.active.add(row["sm_active_percent"], seconds)
	t.tensor.add(row["tensor_peak_percent"], seconds)
	t.power.add(row["average_power_watts"], seconds)
	t.throttled.add(row["throttled_percent"], seconds)
	t.judged.add(row["limited_by"], seconds)
	t.lap.latest = row
	t.lap.limit(row["limited_by"], seconds)
	if limit := row["limited_by"]; t.present && limit.Type() != table.Null {
		t.addLimit(limit.String(), seconds)
	}
}

// addLimit takes a GPU that is idle between bursts of work to be waiting for its host.
// Idle time before the first and after the last is the job's start and end, and does not count.
func (t *tally) addLimit(limit string, seconds float64) {
	if limit == "idle" {
		t.idle += seconds
		return
	}
	if len(t.limits) > 0 {
		t.limits["host"] += t.idle
	}
	t.limits[limit] += seconds
	t.idle = 0
}

// longest returns the word that has the most seconds, or nil if there is none.
func longest(seconds map[string]float64) *string {
	if len(seconds) == 0 {
		return nil
	}
	return new(slices.MaxFunc(slices.Sorted(maps.Keys(seconds)),
		func(a, b string) int { return cmp.Compare(seconds[a], seconds[b]) }))
}

// limit returns what held the job back for the longest while it was on the GPU.
func (t *tally) limit() *string {
	switch {
	case !t.judged.known():
		return nil
	case len(t.limits) > 0:
		return longest(t.limits)
	case t.idle > 0:
		return new("idle")
	default:
		return nil
	}
}

// energy prefers the GPU's own counter, which serves unless the run was very short or the driver slow to start.
func (t *tally) energy(seconds float64) *float64 {
	joules := t.lastEnergy.Real() - t.firstEnergy.Real()
	counted := mean{seconds: seconds - t.uncounted, unread: t.uncounted}
	if t.firstEnergy.Type() == table.Null || t.lastEnergy.Type() == table.Null || joules <= 0 || !counted.known() {
		return t.power.times(seconds)
	}
	return rounded(joules)
}
