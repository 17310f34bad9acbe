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
		r.labels = append(r.labels, spaces(r.indent-Width(name)-len(" = "))+o.Paint(Bold, name)+" = ")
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
		text := r.options.text(v)
		if whole := uuidWidth(text); whole > room { // it goes on a line of its own, as far to the right as it fits
			margin := "\n" + spaces(r.options.Width-whole)
			text = margin + strings.Join(Wrap(text, whole), margin)
		} else {
			text = strings.Join(Wrap(text, room), "\n"+spaces(r.indent))
		}
		if v.Type() == table.Null {
			text = r.options.Paint(Dim, text)
		}
		r.out.WriteString(r.labels[i] + text + "\n")
	}
}

func (*records) end() {}
