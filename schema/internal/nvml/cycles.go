package nvml

import (
	"math"
	"runtime"
	"time"
)

// cycleCounts is how a sample of driver 580 begins; the whole of one has 32 KiB. The cycles are summed over
// the multiprocessors. NVML documents none of this, and tells only shares of the cycles.
type cycleCounts struct {
	_           uint64
	nanoseconds uint64 // the stamp, by which NVML divides the bytes of the memory and of the links
	_           [20]uint64
	elapsed     uint64
	_           uint64
	active      uint64
	_           [125]uint64
	linkCycles  uint64 // of the PCIe link's clock
}

// cycleCounts returns zeros on any driver but the one whose samples have been measured.
func (s *sample) cycleCounts(g *GPU) cycleCounts {
	if major, _, _ := g.driverRelease(); major != 580 {
		return cycleCounts{}
	}
	defer runtime.KeepAlive(s)
	return *(*cycleCounts)(rawHandle(s.handle))
}

func (c cycleCounts) since(start cycleCounts) cycleCounts {
	return cycleCounts{
		nanoseconds: c.nanoseconds - start.nanoseconds, elapsed: c.elapsed - start.elapsed, active: c.active - start.active,
		linkCycles: c.linkCycles - start.linkCycles,
	}
}

// stampError returns by how much a window's stamps overstate the time that was counted.
//
// The GPU counts in exact steps, but a sample is stamped with the time at which the driver last fetched the counts.
// It does so a little more slowly, and sometimes late, so a window can hold a step more or less than its stamps say.
// The link's clock is counted in the same steps. It is known only on Hopper at generation 5, where it runs at 1 GHz,
// or up to 0.5% less if its spectrum is spread.
func (c cycleCounts) stampError(g *GPU) time.Duration {
	stamped, counted := time.Duration(c.nanoseconds), time.Duration(c.linkCycles)
	steps := counted.Round(step)
	off := stamped - steps
	if off.Abs() <= stamped/100 || off.Abs() > step*3/2 || (counted-steps).Abs() > steps/100 {
		return 0
	}
	major, _, _ := g.ComputeCapability()
	if generation, _ := g.PCIeGeneration(); major != 9 || generation != 5 {
		return 0
	}
	return off
}

// moveStamp changes the time that NVML takes the sample for. To scale its rates afterwards would not do,
// because it cuts the memory's share off at 100%.
func (s *sample) moveStamp(by time.Duration) {
	if by != 0 {
		(*cycleCounts)(rawHandle(s.handle)).nanoseconds += uint64(by)
	}
}

// CyclesPerSecond returns how fast the multiprocessors really ran, summed over them. The counts
// are used only if they give the share that the driver has worked out itself.
func (w Window) CyclesPerSecond() (cycles float64, counted bool) {
	const slack = 0.01 // of a percent
	c := w.cycles
	share, err := w.Counted(SMActive)
	if err != nil || c.nanoseconds == 0 || c.active == 0 ||
		math.Abs(100*float64(c.active)/float64(c.elapsed)-share) > slack {
		return 0, false
	}
	return float64(c.elapsed) / float64(c.nanoseconds) * 1e9, true
}
