// gpu_null_reasons says why each NULL in gpus and gpu_metrics is one. In one
// statement it explains the very reading that those tables show.
//
//	SELECT reason FROM gpu_null_reasons WHERE column_name = 'fan_percent';

package schema

import (
	"context"

	"github.com/gpusql/gpusql/schema/internal/column"
	"github.com/gpusql/gpusql/schema/internal/nvml"
	"github.com/gpusql/gpusql/schema/table"
)

type nullCell struct {
	gpu                   *nvml.GPU
	table, column, reason string
}

func nullReasonsTable() definition {
	cs := column.List[nullCell]{
		column.Text("table_name", "gpus or gpu_metrics.", func(n nullCell) (string, error) { return n.table, nil }),
		column.Text("column_name", "The column that is NULL.",
			func(n nullCell) (string, error) { return n.column, nil }),
	}
	cs = append(cs, gpuKeys(0, func(n nullCell) *nvml.GPU { return n.gpu })...)
	cs = append(cs, column.Text("reason", "The driver's call and its answer, or another cause.", func(n nullCell) (string, error) { return n.reason, nil }))
	scan := func(ctx context.Context, r *liveReading, request table.Request) ([]table.Row, error) {
		gpus, metrics := gpusColumns(), metricsColumns()
		return eachGPU(ctx, r, table.Request{}, func(g *nvml.GPU) ([]table.Row, error) {
			explain := func() []nullCell {
				return append(nullCells(gpuRow{g, r}, "gpus", gpus), nullCells(gpuRow{g, r}, "gpu_metrics", metrics)...)
			}
			cells := explain()
			if g.Failure() != nil { // its error column may have been read before this showed
				cells = explain()
			}
			return cs.Rows(cells, g.Index, request, always)
		})
	}
	return definition{Table: cs.Table("gpu_null_reasons", "A row per NULL in gpus and gpu_metrics, with its cause."), live: scan}
}

func nullCells(g gpuRow, name string, cs column.List[gpuRow]) []nullCell {
	var cells []nullCell
	for _, c := range cs {
		if c.Is(table.Hidden) {
			continue
		}
		if _, err := c.Read(g); err != nil {
			cells = append(cells, nullCell{g.GPU, name, c.Name, nvml.Reason(err)})
		}
	}
	return cells
}
