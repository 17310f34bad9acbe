package shell

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/gpusql/gpusql/internal/sqlite"
	"github.com/gpusql/gpusql/schema/table"
)

// Params holds the values of :name, @name and $name, by name. It is also the --param flag.
type Params map[string]table.Value

// Set implements pflag.Value, for NAME=VALUE.
func (p Params) Set(setting string) error {
	name, value, ok := strings.Cut(setting, "=")
	if name = paramName(name); !ok || name == "" {
		return errors.New("give NAME=VALUE")
	}
	p[name] = paramValue(value)
	return nil
}

// String implements pflag.Value.
func (Params) String() string { return "" }

// Type implements pflag.Value.
func (Params) Type() string { return "NAME=VALUE" }

func paramName(written string) string { return strings.TrimLeft(written, ":@$?") }

// paramValue makes a number only of text that prints back the same, so 007 and 535.10 stay as they are.
func paramValue(text string) table.Value {
	if n, err := strconv.ParseInt(text, 10, 64); err == nil && table.IntValue(n).String() == text {
		return table.IntValue(n)
	}
	if f, err := strconv.ParseFloat(text, 64); err == nil && !math.IsInf(f, 0) && !math.IsNaN(f) &&
		(table.RealValue(f).String() == text || strings.Contains(text, ".") && strconv.FormatFloat(f, 'f', -1, 64) == text) {
		return table.RealValue(f)
	}
	return table.TextValue(text)
}

// bind refuses a parameter without a value, which SQLite would silently take as NULL.
func (p Params) bind(stmt *sqlite.Stmt) error {
	for i, written := range stmt.Parameters() {
		name := paramName(written)
		if name == "" {
			name, written = strconv.Itoa(i+1), "?"
		}
		value, ok := p[name]
		if !ok {
			return fmt.Errorf("%s has no value: give it one with --param %s=VALUE or .param set %[2]s VALUE", written, name)
		}
		if err := stmt.Bind(i, value); err != nil {
			return err
		}
	}
	return nil
}
