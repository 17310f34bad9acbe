package top

import (
	"slices"
	"time"

	"github.com/gpusql/gpusql/schema/table"
)

const remembered = time.Minute

// history is the last minute of each GPU's busy share, oldest first.
type history []point

type point struct {
	at   time.Time
	busy map[int64]float64
}

func (h *history) add(at time.Time, gpus result) {
	p := point{at, map[int64]float64{}}
	for row := range gpus.rows {
		if busy := gpus.value(row, "busy_pct"); busy.Type() != table.Null {
			p.busy[gpus.value(row, "gpu").Int()] = busy.Real()
		}
	}
	*h = append(slices.DeleteFunc(*h, func(p point) bool { return at.Sub(p.at) > remembered }), p)
}

// buckets returns for each GPU at most count means, which span the minute once there has been one.
// nil is a time when it could not be read.
func (h history) buckets(now time.Time, count int) map[int64][]*float64 {
	h = slices.DeleteFunc(slices.Clone(h), func(p point) bool { return now.Sub(p.at) > remembered })
	count = min(count, len(h))
	means := map[int64][]*float64{}
	for bucket := range count {
		sums, counts := map[int64]float64{}, map[int64]float64{}
		for _, p := range h[bucket*len(h)/count : (bucket+1)*len(h)/count] {
			for gpu, busy := range p.busy {
				sums[gpu], counts[gpu] = sums[gpu]+busy, counts[gpu]+1
			}
		}
		for gpu, sum := range sums {
			if means[gpu] == nil {
				means[gpu] = make([]*float64, count)
			}
			means[gpu][bucket] = new(sum / counts[gpu])
		}
	}
	return means
}
