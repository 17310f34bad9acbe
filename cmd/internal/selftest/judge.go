package selftest

import (
	"fmt"
	"slices"
	"strings"
)

// standard is what a rate is held against.
type standard struct {
	// The floor is a share of the peak. Either is 0 if it is not known.
	peak, share float64
	cautious    bool
	// Rates with the same like are compared, and each must reach likeShare of their median.
	like      string
	likeShare float64
	// cause, if it is not nil, returns what may explain a low rate.
	cause func() string
}

// shares are floors, as shares of a GPU's peaks.
type shares struct{ memory, host, tensor float64 }

// measured has the models on which the kernels have been measured. docs/test.md has the figures.
// The host's memory has a part in the copies, so their floor is only what rules out a link at half its width.
var measured = map[string]shares{
	"NVIDIA H100 80GB HBM3": {memory: 0.85, host: 0.5, tensor: 0.73},
	"NVIDIA H200":           {memory: 0.84, host: 0.5, tensor: 0.73},
}

// cautious is for all others. Memory with ECC in band reaches some 75% of its peak. A link at half its width cannot
// reach half of the peak. What tensor cores reach depends on the card's cooling and power too much for any floor.
var cautious = shares{memory: 0.6, host: 0.5}

func (g *gpu) model() string { return g.record["name"].String() }

func (g *gpu) floors() (s shares, isCautious bool) {
	if s, known := measured[g.model()]; known {
		return s, false
	}
	return cautious, true
}

func (g *gpu) memoryRate() *standard {
	floors, cautious := g.floors()
	return &standard{g.facts.PeakGBs, floors.memory, cautious, g.model(), 0.92, g.loweredPower}
}

func (g *gpu) tensorRate() *standard {
	floors, cautious := g.floors()
	s := &standard{0, floors.tensor, cautious, g.model(), 0.85, g.loweredPower}
	for _, spec := range g.specs {
		s.peak = spec["bf16_tflops"].Real()
	}
	return s
}

// overheats needs no floor for the rate. Sound cards may slow down a little when they are hot, but none so much.
func (g *gpu) overheats(c conditions) bool {
	return slices.ContainsFunc(c.throttling, func(reason string) bool { return strings.Contains(reason, "thermal") }) &&
		2*c.clockSum < c.clocks*g.record["max_sm_clock_mhz"].Int()
}

func (g *gpu) loweredPower() string {
	limit, usual := g.record["power_limit_watts"].Real(), g.record["default_power_limit_watts"].Real()
	if limit == 0 || limit >= usual {
		return ""
	}
	return fmt.Sprintf("the power limit has been lowered to %.0f W from %.0f", limit, usual)
}

// pcieGBs returns what a link carries one way, before the packets' headers, or 0 if that is not known.
func pcieGBs(generation, width int64) float64 {
	lane := []float64{0, 0.25, 0.5, 0.985, 1.969, 3.938, 7.563}
	return lane[min(int(generation), len(lane)-1)] * float64(width)
}

// hostRate goes by the slowest link on the way, for a card may sit in a slot that is narrow by design.
// The measured models are modules that have no slot.
func (g *gpu) hostRate() *standard {
	floors, cautious := g.floors()
	generation, width := g.record["max_pcie_generation"].Int(), g.record["max_pcie_width"].Int()
	peak := pcieGBs(generation, width)
	for _, hop := range g.hops {
		if most := pcieGBs(hop["max_generation"].Int(), hop["max_width"].Int()); cautious && most > 0 {
			peak = min(peak, most)
		}
	}
	like := fmt.Sprint(g.model(), peak, g.facts.FarMemory)
	if !cautious { // so no module of a machine is on a slower link by design, and none on less than this
		peak, like = max(peak, pcieGBs(4, 16)), fmt.Sprint(g.model(), g.facts.FarMemory)
	}
	return &standard{peak, floors.host, cautious, like, 0.7, func() string {
		switch {
		case !cautious && width > 0 && pcieGBs(generation, width) < pcieGBs(5, 16):
			return fmt.Sprintf("the PCIe link can do only x%d at generation %d", width, generation)
		case g.width > 0 && g.width < width:
			return fmt.Sprintf("the PCIe link ran at x%d of x%d: reseat the card or its riser", g.width, width)
		case g.generation > 0 && g.generation < generation:
			return fmt.Sprintf("the PCIe link ran at generation %d of %d", g.generation, generation)
		case g.facts.FarMemory:
			return "this process may not use the CPUs near the GPU, so the copies crossed to another NUMA node"
		default:
			return ""
		}
	}}
}

// peerRate has a floor only over NVLink, each link of which carries at least 25 GB/s since Volta, and 20 before.
// Over PCIe, sound machines differ tenfold.
func (g *gpu) peerRate(peer *gpu) *standard {
	s := &standard{cautious: true, like: g.model() + peer.model(), likeShare: 0.5}
	for _, way := range where(g.ways, "peer_gpu_index", peer.record["gpu_index"]) {
		s.like += way["link"].String()
		if links := way["nvlink_count"].Real(); links > 0 {
			s.peak, s.share, s.likeShare = 25*links, 0.45, 0.8
		}
	}
	return s
}

// judge decides on the rates whose results were right.
func judge(gpus []*gpu) {
	type group struct{ test, like string }
	groups := map[group][]*result{}
	for _, g := range gpus {
		for _, r := range g.results {
			if r.standard != nil && r.verdict == Passed {
				key := group{r.test, r.standard.like}
				if r.peer != nil {
					key.test = ""
				}
				groups[key] = append(groups[key], r)
			}
		}
	}
	for _, alike := range groups {
		var rates []float64
		for _, r := range alike {
			rates = append(rates, r.value)
		}
		slices.Sort(rates)
		median := rates[len(rates)/2] // of two, the faster
		if len(rates) == 1 {
			median = 0
		}
		for _, r := range alike {
			r.judge(median)
		}
	}
}

func (r *result) judge(median float64) {
	s := r.standard
	floor, likeFloor := s.peak*s.share, median*s.likeShare
	r.expected = max(floor, likeFloor)
	kind := "the floor"
	if s.cautious {
		kind = "the cautious floor"
	}
	var basis, cause string
	switch {
	case r.expected == 0:
		basis = "the results were right, but the rate has no floor and no like GPU to be judged by"
	case likeFloor > floor && r.value >= floor:
		basis = fmt.Sprintf("%.0f%% of the %.0f of like GPUs, and %.0f%% is needed", 100*r.value/median, median,
			100*s.likeShare)
	default:
		basis = fmt.Sprintf("%.0f%% of the peak of %.0f, and %s is %.0f%%", 100*r.value/s.peak, s.peak, kind, 100*s.share)
	}
	if s.cause != nil && (r.value < r.expected || r.expected == 0) {
		cause = s.cause()
	}
	const impossible = 3 // times the peak, which a raised clock or a faster kind of link may exceed
	if r.value < r.expected {
		r.verdict, basis = Failed, "only "+basis
	} else if s.peak > 0 && r.value > impossible*s.peak {
		r.verdict, basis = Skipped, fmt.Sprintf("the GPU's timer must be wrong, since its peak is %.0f", s.peak)
	}
	r.reason = strings.Join(slices.DeleteFunc([]string{cause, basis, r.reason}, func(s string) bool { return s == "" }),
		"; ")
}
