package report

import (
	"testing"

	"github.com/gpusql/gpusql/schema/table"
)

func TestAComparisonRoundsAsTheTablesDo(t *testing.T) {
	gpus := []table.Record{{"busy_pct": table.RealValue(70.5)}}
	r := Report{{Name: "a", GPUs: gpus}, {Name: "b", GPUs: gpus}}
	if own, compared := r[0].Sheet().Rows[0][3].String(), r.Comparison().Rows[1][1].String(); own != "71" || compared != own {
		t.Errorf("the table has %s, and the comparison %s", own, compared)
	}
}
