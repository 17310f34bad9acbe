// Package smi translates the field names of nvidia-smi's queries, for people who know those.
package smi

import (
	_ "embed"
	"fmt"
	"slices"
	"strings"

	"github.com/gpusql/gpusql/internal/suggest"
)

// Each line has a field's names, its table and column, and SQL that gives it in nvidia-smi's unit, with % for the column.
//
//go:embed fields.tsv
var fieldFile string

// Field is one of nvidia-smi's.
type Field struct {
	Names         []string
	Table, Column string
	sql           string
}

// Fields returns those that gpusql has a column for.
func Fields() (fields []Field) {
	for line := range strings.Lines(fieldFile) {
		cells := strings.Split(strings.TrimSpace(line), "\t")
		fields = append(fields, Field{strings.Fields(cells[0]), cells[1], cells[2], cells[3]})
	}
	return fields
}

// Find looks a field up by any of its names.
func Find(name string) (Field, bool) {
	fields := Fields()
	at := slices.IndexFunc(fields, func(f Field) bool {
		return slices.ContainsFunc(f.Names, func(own string) bool { return strings.EqualFold(own, name) })
	})
	if at < 0 {
		return Field{}, false
	}
	return fields[at], true
}

// SQL returns the statement that is equal to --query-gpu, or to --query-compute-apps, with these fields.
func SQL(list string, processes bool) (string, error) {
	var columns []string
	tables := map[string]bool{"gpu_processes": processes}
	for name := range strings.SplitSeq(list, ",") {
		name = strings.TrimSpace(name)
		if processes && name == "name" {
			name = "process_name"
		}
		f, ok := Find(name)
		if !ok || f.Table == "gpu_processes" && !processes {
			return "", unknown(name)
		}
		column := f.Column
		if f.Table == "gpus" || processes || f.Column == "total_memory_bytes" { // other tables have such a column too
			column = alias(f.Table) + "." + column
		}
		if f.sql != "%" {
			column = strings.ReplaceAll(f.sql, "%", column) + " AS " + strings.ReplaceAll(f.Names[0], ".", "_")
		}
		columns, tables[f.Table] = append(columns, column), true
	}
	sql := "SELECT " + strings.Join(columns, ", ") + " FROM gpus AS g"
	for _, name := range []string{"gpu_metrics", "gpu_processes"} {
		if tables[name] {
			sql += fmt.Sprintf(" JOIN %s AS %s USING (gpu_index)", name, alias(name))
		}
	}
	if tables["gpu_driver"] {
		sql += ", gpu_driver AS d"
	}
	if processes {
		sql += " WHERE p.type <> 'graphics'"
	}
	return sql, nil
}

func alias(table string) string { return strings.TrimPrefix(table, "gpu_")[:1] }

func unknown(name string) error {
	var names []string
	for _, f := range Fields() {
		names = append(names, f.Names...)
	}
	return fmt.Errorf("there is no column for the field %.60q%s", name, suggest.Hint(name, names))
}
