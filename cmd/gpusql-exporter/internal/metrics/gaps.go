package metrics

import (
	"errors"
	"slices"
	"strconv"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/gpusql/gpusql/internal/gap"
)

// withoutGaps drops the samples of each GPU whose rows a list has left out, lest
// a count of them read 0. labelled holds each sample's labels. Where those do not
// tell the GPUs apart, any sample may be wrong, and the query fails.
func (m *metric) withoutGaps(
	samples []prometheus.Metric, labelled [][]string, gaps []gap.Gap,
) ([]prometheus.Metric, error) {
	dropped := map[int]bool{}
	for _, g := range gaps {
		if g.Column != "" { // a NULL gives no sample anyway
			continue
		}
		at, value := slices.Index(m.labels, "gpu_index"), strconv.FormatInt(g.Index, 10)
		if at < 0 {
			at, value = slices.IndexFunc(m.labels, isUUIDLabel), g.UUID
		}
		if at < 0 || g.Device || g.Index == gap.NoGPU {
			return nil, errors.New(gap.Describe([]gap.Gap{g})[0])
		}
		for i, labels := range labelled {
			dropped[i] = dropped[i] || labels[at] == value
		}
	}
	var kept []prometheus.Metric
	for i, sample := range samples {
		if !dropped[i] {
			kept = append(kept, sample)
		}
	}
	return kept, nil
}

// isUUIDLabel knows our name for it, and dcgm-exporter's.
func isUUIDLabel(label string) bool { return label == "gpu_uuid" || label == "UUID" }
