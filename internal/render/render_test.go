package render

import (
	"encoding/json"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/gpusql/gpusql/schema/table"
)

func write(t *testing.T, o Options, columns []string, rows ...[]table.Value) string {
	var out strings.Builder
	r := New(&out, columns, o)
	for _, row := range rows {
		if err := r.Row(row); err != nil {
			t.Fatal(err)
		}
	}
	if err := r.End(); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestAnyRowIsSafeAndWhole(t *testing.T) {
	value := rapid.OneOf(
		rapid.Map(rapid.String(), table.TextValue), rapid.Map(rapid.StringMatching(`[a-c ,漢]{0,200}`), table.TextValue),
		rapid.Map(rapid.String(), table.BlobValue),
		rapid.Map(rapid.Int64(), table.IntValue), rapid.Map(rapid.Float64(), table.RealValue), rapid.Just(table.Value{}),
	)
	for seed := range 500 {
		row, columns := rapid.SliceOfN(value, 4, 4).Example(seed), []string{"a", "a", "a_2", "\x1b"}
		var parsed []map[string]json.RawMessage
		if out := write(t, Options{Format: JSON}, columns, row); json.Unmarshal([]byte(out), &parsed) != nil ||
			len(parsed[0]) != 4 {
			t.Fatalf("seed %d: %s", seed, out)
		}
		for _, format := range Formats() {
			out := write(t, Options{Format: Format(format), Terminal: true, Width: 60}, columns, row)
			for line := range strings.SplitSeq(out, "\n") {
				if strings.ContainsFunc(strings.ReplaceAll(line, "\t", ""), unsafeRune) || format == "table" && Width(line) > 60 {
					t.Fatalf("seed %d, %s: %q", seed, format, line)
				}
			}
		}
		text := Printable(row[0].String())
		if wrapped := strings.Join(Wrap(text, 7), ""); strings.ReplaceAll(wrapped, " ",
			"") != strings.ReplaceAll(text, " ", "") {
			t.Fatalf("seed %d: %q wraps to %q", seed, text, wrapped)
		}
	}
}

func TestALaterPageMayWiden(t *testing.T) {
	rows := make([][]table.Value, pageRows+1)
	for i := range rows {
		rows[i] = []table.Value{table.IntValue(int64(i))}
	}
	if out := write(t, Options{Format: Table}, []string{"n"}, rows...); !strings.Contains(out,
		"│ 999 │\n└─────┘\n┌──────┐\n│    n │\n├──────┤\n│ 1000 │") {
		t.Error(out[len(out)-300:])
	}
}
