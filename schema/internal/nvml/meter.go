package nvml

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/gpusql/gpusql/schema/internal/watchdog"
)

const (
	// step is how often the driver moves its counters, its clocks and its power.
	step = 100 * time.Millisecond
	// followPause is the time between samples of a GPU that is followed for long.
	followPause = 250 * time.Millisecond
)

// Level is a value that the driver gives only as it is now. Its mean over a window comes from many samples.
type Level int

// The levels.
const (
	SMClockMHz Level = iota
	MemoryClockMHz
	PowerWatts
	ThrottledPercent
	UtilizationPercent
	MemoryBusyPercent
	levelCount
)

func (g *GPU) level(which Level) (float64, error) {
	whole := func(n int64, err error) (float64, error) { return float64(n), err }
	switch which {
	case SMClockMHz:
		return whole(g.Clock(SMClock))
	case MemoryClockMHz:
		return whole(g.Clock(MemoryClock))
	case PowerWatts:
		return g.Power()
	case UtilizationPercent:
		return whole(g.Utilization())
	case MemoryBusyPercent:
		return whole(g.MemoryUtilization())
	}
	reasons, err := g.ThrottleReasons()
	if slices.ContainsFunc(reasons, func(reason string) bool { return slices.Contains(forcedThrottles, reason) }) {
		return 100, err
	}
	return 0, err
}

// integral sums a level over the seconds for which it could be read. err is that of the last sample.
type integral struct {
	sum, seconds float64
	err          error
}

// mark is a moment at which a window can begin or end.
type mark struct {
	at          time.Time
	levels      [levelCount]integral
	counters    *sample
	countersErr error
}

// Meter measures one GPU over time. Unlike a GPU, it may outlive a reading.
type Meter struct {
	mu     sync.Mutex
	looked time.Time
	levels [levelCount]integral
	marks  []mark // oldest first
}

// sample adds the levels as they are now. Each describes the step that has just ended, so it
// counts for the time before.
func (m *Meter) sample(g *GPU) {
	g = g.afresh(g.watch)
	var values [levelCount]float64
	var errs [levelCount]error
	for which := range levelCount {
		values[which], errs[which] = g.level(which)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	now := time.Now()
	for which := range m.levels {
		level := &m.levels[which]
		if level.err = errs[which]; level.err == nil && !m.looked.IsZero() {
			level.sum += values[which] * now.Sub(m.looked).Seconds()
			level.seconds += now.Sub(m.looked).Seconds()
		}
	}
	m.looked = now
}

func (m *Meter) mark(g *GPU) (point mark) {
	m.sample(g)
	point.counters, point.countersErr = g.sample()
	m.mu.Lock()
	defer m.mu.Unlock()
	point.at, point.levels = time.Now(), m.levels
	return point
}

// start returns the newest mark that is at least length old, or else the oldest, and forgets those before it.
func (m *Meter) start(length time.Duration) (mark, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for len(m.marks) > 1 && time.Since(m.marks[1].at) >= length {
		m.marks = slices.Delete(m.marks, 0, 1)
	}
	if len(m.marks) == 0 {
		return mark{}, false
	}
	return m.marks[0], true
}

func (m *Meter) keep(point mark) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(m.marks) == 0 || point.at.Sub(m.marks[len(m.marks)-1].at) >= step/2 {
		m.marks = append(m.marks, point)
	}
}

// Measure returns a window that ends now, or as soon as it has the given length. It
// begins where the last one ended. If that would be too short, it reaches further
// back, so only a meter's first window has to be waited for.
func (m *Meter) Measure(g *GPU, length time.Duration) Window {
	if err := g.Reach(); err != nil {
		return failedWindow(g, err)
	}
	first, ok := m.start(length)
	if !ok {
		first = m.mark(g)
		m.keep(first)
	}
	end := first.at.Add(length)
	for time.Until(end) > step*3/2 {
		time.Sleep(step)
		m.sample(g)
	}
	time.Sleep(time.Until(end))
	for giveUp := time.Now().Add(2 * step); ; time.Sleep(step / 10) {
		last := m.mark(g)
		w := between(g, first, last)
		if !w.stale() || time.Now().After(giveUp) {
			m.keep(last)
			return w
		}
	}
}

// Follow keeps sampling the GPU between readings, until ctx ends. Each sample has the given time.
func (m *Meter) Follow(ctx context.Context, g *GPU, timeout time.Duration) {
	var clock watchdog.Clock
	g = g.afresh(clock.Part(ownLine(g.Index)))
	g.observe = func(error) {} // the reading that it came from is over
	ticker := time.NewTicker(followPause)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			clock.Start(time.Now().Add(timeout))
			m.sample(g)
		}
	}
}
