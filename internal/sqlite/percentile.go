package sqlite

import (
	"errors"
	"math"
	"slices"

	"github.com/gpusql/gpusql/schema/table"
)

// percentile interpolates between the two nearest values.
type percentile struct {
	percent float64
	values  []float64
}

func (p *percentile) add(args []table.Value) error {
	percent := table.IntValue(50)
	if len(args) > 1 {
		percent = numeric(args[1])
	}
	switch y := args[0]; {
	case percent.Type() == table.Null || percent.Real() < 0 || percent.Real() > 100:
		return errors.New("percentile: the second argument must be a number from 0 to 100")
	case p.values != nil && percent.Real() != p.percent:
		return errors.New("percentile: the second argument must be the same in every row")
	case y.Type() == table.Null:
	case y.Type() != table.Integer && y.Type() != table.Real || math.IsInf(y.Real(), 0):
		return errors.New("median and percentile take only finite numbers")
	default:
		p.percent, p.values = percent.Real(), append(p.values, y.Real())
	}
	return nil
}

func (p *percentile) result() table.Value {
	if p.values == nil {
		return table.Value{}
	}
	slices.Sort(p.values)
	whole, fraction := math.Modf(p.percent * float64(len(p.values)-1) / 100)
	low, high := p.values[int(whole)], p.values[min(int(whole)+1, len(p.values)-1)]
	return table.RealValue(low + (high-low)*fraction)
}
