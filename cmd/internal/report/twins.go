package report

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/gpusql/gpusql/schema/table"
)

// distinct has each GPU once, also if several hosts show it, as a machine with two names does.
func (r *Run) distinct() (gpus []table.Record) {
	rows := map[table.Value][]table.Record{}
	for _, g := range r.GPUs {
		rows[g["gpu_uuid"]] = append(rows[g["gpu_uuid"]], g)
	}
	for _, g := range r.GPUs {
		if twins := rows[g["gpu_uuid"]]; twins != nil {
			gpus, rows[g["gpu_uuid"]] = append(gpus, join(twins)), nil
		}
	}
	return gpus
}

// join makes one row of a GPU's rows. Each adds the share of its time that no earlier one spans. If one lies within
// another that has a silence, they may or may not tell of the same time, so the energy is not known.
func join(twins []table.Record) table.Record {
	slices.SortStableFunc(twins, func(a, b table.Record) int {
		beganA, endedA := span(a)
		beganB, endedB := span(b)
		return cmp.Or(beganA.Compare(beganB), endedB.Compare(endedA))
	})
	all := maps.Clone(twins[0])
	for _, g := range twins[1:] {
		began, ended := span(g)
		first, covered := span(all)
		had, length, share := all["seconds"].Real(), covered.Sub(first).Seconds(), 1.0
		if began.Before(covered) {
			share = max(ended.Sub(covered).Seconds(), 0) / max(ended.Sub(began).Seconds(), 0.001)
		}
		added := share * g["seconds"].Real()
		for _, name := range []string{"busy_pct", "tensor_pct", "memory_gb_s", "watts"} {
			if all[name].Type() != table.Null && g[name].Type() != table.Null && added > 0 {
				all[name] = table.RealValue((all[name].Real()*had + g[name].Real()*added) / (had + added))
			}
		}
		switch energy := all["energy_joules"]; {
		case began.Equal(ended):
		case g["energy_joules"].Type() == table.Null, energy.Type() == table.Null && length > 0,
			share < 0.9 && had+1 < 0.9*length:
			all["energy_joules"] = table.Value{}
		default:
			all["energy_joules"] = table.RealValue(energy.Real() + share*g["energy_joules"].Real())
		}
		if g["peak_gib"].Real() > all["peak_gib"].Real() {
			all["peak_gib"] = g["peak_gib"]
		}
		if all["seconds"] = table.RealValue(had + added); ended.After(covered) {
			all["ended"] = g["ended"]
		}
	}
	return all
}

// meanWatts adds up the power of GPUs. One that came or went counts for its share of its host's time.
func (r *Run) meanWatts(gpus []table.Record) (watts float64) {
	first, last := map[table.Value]time.Time{}, map[table.Value]time.Time{}
	for _, g := range r.GPUs {
		began, ended := span(g)
		if earliest, known := first[g["host"]]; !known || began.Before(earliest) {
			first[g["host"]] = began
		}
		if ended.After(last[g["host"]]) {
			last[g["host"]] = ended
		}
	}
	shares := map[table.Value]float64{}
	for _, g := range r.GPUs {
		began, ended := span(g)
		share := 1.0
		if whole := last[g["host"]].Sub(first[g["host"]]); whole > 0 {
			share = float64(ended.Sub(began)) / float64(whole)
		}
		shares[g["gpu_uuid"]] += share
	}
	for _, g := range gpus {
		watts += g["watts"].Real() * min(shares[g["gpu_uuid"]], 1)
	}
	return watts
}
