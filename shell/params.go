package shell

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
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
	name = paramName(name)
	if !ok || name == "" {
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

// param is the dot command.
func (s *Shell) param(_ context.Context, c call) error {
	verb, name, value := "list", "", table.Value{}
	if len(c.args) > 0 {
		verb = strings.ToLower(c.args[0])
	}
	if len(c.args) > 1 {
		name = paramName(c.args[1])
	}
	if len(c.args) > 2 {
		value = paramValue(c.args[2])
		if c.quoted[2] {
			value = table.TextValue(c.args[2])
		}
	}
	_, known := s.params[name]
	switch {
	case verb == "list" && name == "":
		var rows [][]table.Value
		for _, name := range slices.Sorted(maps.Keys(s.params)) {
			rows = append(rows, []table.Value{table.TextValue(name), s.params[name]})
		}
		return s.Show([]string{"name", "value"}, rows)
	case verb == "clear" && name == "":
		clear(s.params)
	case len(c.args) == 1 && strings.Contains(verb, "="):
		return s.params.Set(c.args[0])
	case name == "":
		return errArguments
	case verb == "set" && len(c.args) == 3, verb == "default" && !known:
		s.params[name] = value
	case verb == "unset":
		delete(s.params, name)
	case verb != "default":
		return errArguments
	}
	return nil
}
