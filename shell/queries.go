package shell

import (
	"context"
	"embed"
	"maps"
	"slices"
	"strings"

	"github.com/gpusql/gpusql/internal/suggest"
	"github.com/gpusql/gpusql/internal/wire"
	"github.com/gpusql/gpusql/schema/table"
)

//go:embed queries/*.sql
var queryFiles embed.FS

// Query is a built-in script. Its first line is a comment that sums it up.
type Query struct{ Name, Summary, SQL string }

// Queries returns the built-in queries, by name.
func Queries() []Query {
	files, _ := queryFiles.ReadDir("queries")
	queries := make([]Query, len(files))
	for i, file := range files {
		sql, _ := queryFiles.ReadFile("queries/" + file.Name())
		summary, _, _ := strings.Cut(strings.TrimPrefix(string(sql), "-- "), "\n")
		queries[i] = Query{strings.TrimSuffix(file.Name(), ".sql"), summary, string(sql)}
	}
	return queries
}

func queryNames() (names []string) {
	for _, q := range Queries() {
		names = append(names, q.Name)
	}
	return names
}

// FindQuery returns a built-in query. A parameter that it does not have is an
// error, since the query would silently run with its default instead.
func FindQuery(name string, params Params) (Query, error) {
	for _, q := range Queries() {
		if !strings.EqualFold(q.Name, strings.ReplaceAll(name, "_", "-")) {
			continue
		}
		var declared []string
		for line := range strings.Lines(q.SQL) {
			if c := parseCall(strings.TrimSpace(line)); c.name == ".param" {
				declared = append(declared, c.args[1])
			}
		}
		for _, given := range slices.Sorted(maps.Keys(params)) {
			if !slices.Contains(declared, given) {
				return q, errorOf(ErrUsage, "%s has no parameter %s%s", q.Name, given, suggest.Hint(given, declared))
			}
		}
		return q, nil
	}
	return Query{}, errorOf(ErrUsage, "no built-in query is named %s%s (run, with no name, lists them)", name, suggest.Hint(name, queryNames()))
}

// RunQuery runs a built-in query, or lists them if name is empty. What the query
// sets with dot commands ends with it.
func (s *Shell) RunQuery(ctx context.Context, name string) error {
	if name == "" {
		var rows [][]table.Value
		for _, q := range Queries() {
			rows = append(rows, texts(q.Name, q.Summary))
		}
		return s.Show([]string{"name", "description"}, rows)
	}
	q, err := FindQuery(name, nil)
	if err != nil {
		return err
	}
	params, settings := maps.Clone(s.params), s.out.settings
	defer func() { s.params, s.out.settings, s.last = params, settings, ".run "+q.Name }()
	// A query over a fleet reads the tables of a snapshot file, not ours.
	ofHistory, inHistory := strings.Contains(q.SQL, "FROM snapshots"), s.snapshotFile(ctx)
	ofMachine := slices.ContainsFunc(s.config.Schema.Tables, func(t table.Table) bool {
		return !t.Constant && strings.Contains(q.SQL, wire.Prefix+t.Name)
	})
	switch {
	case ofHistory && !inHistory:
		return errorOf(ErrUsage, "%s reads a snapshot file: give one with --db FILE", q.Name)
	case ofMachine && inHistory && !s.config.SourceNamed:
		return errorOf(ErrUsage, "%v", wire.WrongMachine(q.Name))
	}
	return s.nested(ctx, Script{Text: q.SQL})
}
