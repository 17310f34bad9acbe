package report

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gpusql/gpusql/internal/units"
	"github.com/gpusql/gpusql/schema/table"
)

// Sheet is a table for people.
type Sheet struct {
	Columns []string
	Rows    [][]table.Value
}

// Title says what the run or the period was.
func (r *Run) Title() string {
	if r.Name == "" {
		return "Period"
	}
	return "Run " + r.Name
}

// Scope says where and when it was.
func (r *Run) Scope() string {
	if r.GPUs == nil {
		return "no GPU"
	}
	gpus, hosts := fmt.Sprint(len(r.distinct()), " GPUs"), fmt.Sprint(len(r.Hosts), " hosts")
	if gpus == "1 GPUs" {
		gpus = "1 GPU"
	}
	if len(r.Hosts) == 1 {
		hosts = r.Hosts[0]
	}
	return fmt.Sprintf("%s on %s, for %s from %s UTC", gpus, hosts, units.FormatSeconds(r.Ended.Sub(r.Began).Seconds()),
		r.Began.Format(time.DateTime))
}

// Sheet has a row for each GPU, and then their total.
func (r *Run) Sheet() Sheet {
	s := Sheet{Columns: []string{
		"host", "gpu", "name", "busy %", "tensor %", "memory GB/s", "peak GiB", "watts", "energy", "limit",
	}}
	rows := r.GPUs
	if len(rows) > 1 {
		total := r.total()
		total["name"] = table.TextValue("total")
		rows = append(slices.Clone(rows), total)
	}
	for _, g := range rows {
		s.Rows = append(s.Rows, []table.Value{
			g["host"], g["gpu"], table.TextValue(strings.TrimPrefix(g["name"].String(), "NVIDIA ")), whole(g["busy_pct"]),
			g["tensor_pct"], whole(g["memory_gb_s"]), g["peak_gib"], whole(g["watts"]),
			spell(g["energy_joules"], units.FormatJoules),
			g["limited_by"],
		})
	}
	if len(r.Hosts) == 1 { // Scope names it
		s.Columns = s.Columns[1:]
		for i := range s.Rows {
			s.Rows[i] = s.Rows[i][1:]
		}
	}
	return s
}

func whole(v table.Value) table.Value {
	if v.Type() == table.Null {
		return v
	}
	return table.IntValue(int64(math.Round(v.Real())))
}

func spell(v table.Value, format func(float64) string) table.Value {
	if v.Type() == table.Null {
		return v
	}
	return table.TextValue(format(v.Real()))
}

// total has the sums of power and energy, the highest peak, and the means of the rest, weighted
// by time. What is not known of one GPU is not known of all. The limit is the commonest.
func (r *Run) total() table.Record {
	total, limits := table.Record{"seconds": table.RealValue(r.Ended.Sub(r.Began).Seconds())}, map[table.Value]int{}
	gpus := r.distinct()
	for _, name := range []string{"busy_pct", "tensor_pct", "memory_gb_s", "peak_gib", "watts", "energy_joules"} {
		var sum, weighted, seconds, most float64
		known, some := true, false
		for _, g := range gpus {
			value, weight := g[name].Real(), max(g["seconds"].Real(), 0.001)
			sum, weighted, seconds, most = sum+value, weighted+value*weight, seconds+weight, max(most, value)
			// A single sample covers no time, so it has no energy to add.
			known = known && (g[name].Type() != table.Null || name == "energy_joules" && g["began"] == g["ended"])
			some = some || g[name].Type() != table.Null
		}
		value, special := map[string]float64{"peak_gib": most, "energy_joules": sum}[name]
		if known = known && some; special && known {
			total[name] = table.RealValue(value)
		} else if known {
			total[name] = table.RealValue(math.Round(10*weighted/seconds) / 10)
		}
	}
	if total["watts"].Type() != table.Null {
		total["watts"] = table.RealValue(r.meanWatts(gpus))
	}
	for _, g := range gpus {
		if limits[g["limited_by"]]++; limits[g["limited_by"]] > limits[total["limited_by"]] {
			total["limited_by"] = g["limited_by"]
		}
	}
	return total
}

// Comparison has the totals of two runs side by side. It has no rows for any other number of them.
func (r Report) Comparison() (s Sheet) {
	if len(r) != 2 || r[0].Name == "" || r[1].Name == "" {
		return s
	}
	tenths := func(f float64) string { return strconv.FormatFloat(f, 'f', 1, 64) }
	rounded := func(f float64) string { return whole(table.RealValue(f)).String() }
	a, b := r[0].total(), r[1].total()
	s.Columns = []string{"", r[0].Name, r[1].Name, "ratio"}
	for _, f := range []struct {
		label, column string
		format        func(float64) string
	}{
		{"time", "seconds", units.FormatSeconds}, {"busy %", "busy_pct", rounded}, {"tensor %", "tensor_pct", tenths},
		{"memory GB/s", "memory_gb_s", rounded}, {"peak GiB", "peak_gib", tenths}, {"watts", "watts", rounded},
		{"energy", "energy_joules", units.FormatJoules},
	} {
		first, second, ratio := a[f.column], b[f.column], table.Value{}
		if first.Real() > 0 && second.Type() != table.Null {
			ratio = table.TextValue(fmt.Sprintf("%.2f", second.Real()/first.Real()))
		}
		s.Rows = append(s.Rows, []table.Value{table.TextValue(f.label), spell(first, f.format), spell(second, f.format),
			ratio})
	}
	s.Rows = append(s.Rows, []table.Value{table.TextValue("limit"), a["limited_by"], b["limited_by"], {}})
	return s
}
