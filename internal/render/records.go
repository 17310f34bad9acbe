package render

import (
	"bufio"
	"math"
	"strings"

	"github.com/gpusql/gpusql/schema/table"
)

// records writes "name = value" lines, with a blank line between rows.
type records struct {
	out     *bufio.Writer
	options *Options
	labels  []string
	indent  int
	started bool
}

func newRecords(out *bufio.Writer, columns []string, o *Options) *records {
	r := &records{out: out, options: o}
	for _, name := range columns {
		r.indent = max(r.indent, Width(Printable(name))+len(" = "))
	}
	for _, name := range columns {
		name = Printable(name)
		r.labels = append(r.labels, spaces(r.indent-Width(name)-len(" = "))+o.paint(bold, name)+" = ")
	}
	return r
}

func (r *records) row(row []table.Value) {
	if r.started {
		r.out.WriteByte('\n')
	}
	r.started = true
	room := r.options.Width - r.indent
	if room < narrowest {
		room = math.MaxInt
	}
	for i, v := range row {
		text := strings.Join(wrap(r.options.text(v), room), "\n"+spaces(r.indent))
		if v.Type() == table.Null {
			text = r.options.paint(dim, text)
		}
		r.out.WriteString(r.labels[i] + text + "\n")
	}
}

func (*records) end() {}
