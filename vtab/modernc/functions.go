package modernc

import (
	"database/sql/driver"
	"errors"
	"math"

	"modernc.org/sqlite"

	"github.com/gpusql/gpusql/internal/sparkline"
	"github.com/gpusql/gpusql/internal/wire"
	"github.com/gpusql/gpusql/schema/table"
)

// addOwnFunctions adds those that no source gives, as vtab/functions.c does.
func (c *connector) addOwnFunctions() {
	fail := func(_ *sqlite.FunctionContext, args []driver.Value) (driver.Value, error) {
		var message table.Value
		err := message.Scan(args[0])
		return nil, errors.Join(err, errors.New(message.String()))
	}
	c.err = errors.Join(c.err, c.driver.RegisterFunction(wire.Prefix+"fail", &sqlite.FunctionImpl{NArgs: 1, Scalar: fail}))
	for _, name := range c.names("sparkline") {
		c.err = errors.Join(c.err, c.driver.RegisterFunction(name, &sqlite.FunctionImpl{
			NArgs:         -1, // a name can be registered only once
			MakeAggregate: func(sqlite.FunctionContext) (sqlite.AggregateFunction, error) { return new(line), nil },
		}))
	}
}

// line is a sparkline's values so far.
type line struct {
	values    []float64
	low, high float64
}

func (l *line) Step(_ *sqlite.FunctionContext, args []driver.Value) error {
	if len(args) != 1 && len(args) != 3 {
		return errors.New("wrong number of arguments to function sparkline()")
	}
	numbers := []float64{math.NaN(), math.NaN(), math.NaN()}
	for i, arg := range args {
		switch arg := arg.(type) {
		case nil:
		case int64:
			numbers[i] = float64(arg)
		case float64:
			numbers[i] = arg
		default:
			return errors.New("sparkline takes only numbers")
		}
	}
	l.values, l.low, l.high = append(l.values, numbers[0]), numbers[1], numbers[2]
	return nil
}

func (*line) WindowInverse(*sqlite.FunctionContext, []driver.Value) error {
	return errors.New("sparkline() may not be used as a window function")
}

func (l *line) WindowValue(*sqlite.FunctionContext) (driver.Value, error) {
	if l.values == nil {
		return nil, nil
	}
	return sparkline.Draw(l.values, l.low, l.high), nil
}

func (*line) Final(*sqlite.FunctionContext) {}
