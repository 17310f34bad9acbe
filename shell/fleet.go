package shell

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/gpusql/gpusql/internal/render"
	"github.com/gpusql/gpusql/internal/snapshot"
	"github.com/gpusql/gpusql/internal/sqlite"
	"github.com/gpusql/gpusql/schema"
	"github.com/gpusql/gpusql/schema/table"
)

// need works out which tables each host must send for a statement, from the program that SQLite has
// made of it. There each scan of ours carries its plan, which has the columns second and the table last.
// refusal is why it cannot be run on each host, if it reads any of them.
func (s *Shell) need(program []sqlite.Step) (need snapshot.Need, refusal error) {
	ours, columns := s.source.Schema(), map[string]table.ColumnSet{}
	var read, texts []string // any of the texts may be a table's name for gpu_unread
	for _, value := range s.params {
		texts = append(texts, value.String())
	}
	asksUnread := false
	for _, step := range program {
		switch words := strings.Fields(step.Operand); {
		case step.Opcode == "VFilter" && len(words) > 2:
			t, _ := ours.Table(words[len(words)-1])
			set, _ := strconv.ParseUint(words[1], 16, 64)
			columns[t.Name] |= table.ColumnSet(set)
			read = append(append(read, t.Name), t.Reads...)
			if unsent := unsentColumn(t, table.ColumnSet(set)); unsent != "" {
				refusal = errorOf(ErrUsage, "other hosts do not send or take %s.%s: run gpusql on the host itself", t.Name, unsent)
			}
		case step.Opcode == "Function":
			name, _, _ := strings.Cut(strings.TrimPrefix(step.Operand, table.Prefix), "(")
			if at := slices.IndexFunc(ours.Functions, func(f table.Function) bool { return f.Name == name }); at >= 0 {
				read, asksUnread = append(read, ours.Functions[at].Reads...), asksUnread || name == "gpu_unread"
			}
		case step.Opcode == "String8":
			texts = append(texts, step.Operand)
		case step.Opcode == "CreateBtree":
			refusal = errors.New("CREATE TABLE AS would keep only the first host's rows: " +
				"create the table, and then use INSERT with SELECT")
		}
	}
	for _, t := range snapshot.Recordable(ours) {
		if slices.Contains(read, t.Name) || asksUnread && containsFold(texts, t.Name) {
			need.Tables, need.Secrets = append(need.Tables, t.Name), need.Secrets || columns[t.Name]&t.With(table.Secret) != 0
		}
	}
	return need, refusal
}

// unsentColumn names a wanted column that no snapshot holds, or an argument that none heeds.
func unsentColumn(t table.Table, wanted table.ColumnSet) string {
	for i, c := range t.Columns {
		if t.Is(table.Recorded) && c.Is(table.Hidden) && wanted.Has(i) {
			return c.Name
		}
	}
	return ""
}

// onEachHost runs a statement once for each host, and gives one result with the host in front.
// A host that fails is named, and the others go on.
func (s *Shell) onEachHost(ctx context.Context, stmt *sqlite.Stmt, sql string) error {
	program := s.conn.Program(ctx, sql)
	need, refusal := s.need(program)
	result := &pendingResult{shell: s, columns: stmt.Columns()}
	if need.Tables == nil && len(result.columns) > 0 && stmt.ReadOnly() {
		if name := s.recordedRead(ctx, program); name != "" {
			return errorOf(ErrUsage, "%s is the snapshot file's table here, so every host would give the same rows: "+
				"write %s%[1]s for the hosts' own, or ask the file without them", name, table.Prefix)
		}
	}
	switch {
	case refusal != nil && need.Tables != nil:
		return refusal
	case stmt.Alters && need.Tables != nil:
		return errorOf(ErrUsage, "an UPDATE or a DELETE would run once for each host, and see only that host's rows: "+
			"collect them with INSERT and SELECT first, and change your table from those")
	case need.Tables == nil && (len(result.columns) == 0 || !stmt.ReadOnly()): // it is about the user's own tables
		return result.finish(stmt.Run(ctx, result.row))
	case len(result.columns) > 0:
		result.columns = append([]string{"host"}, result.columns...)
	}
	nobody := s.source.Source
	defer func() { s.source.Source = nobody }()
	var failed, unwritten error
	unanswered, err := s.fleet.Survey(ctx, need, s.tell, func(answer snapshot.Answer) (problem, stop error) {
		s.source.Source = schema.Live().(snapshot.Player).Play(answer.Snapshot)
		err := stmt.Run(ctx, func(row []table.Value) error {
			unwritten = result.row(append([]table.Value{table.TextValue(answer.Host)}, row...))
			return unwritten
		})
		// A box is drawn whole, so that the progress line and the warnings stay out of it.
		if result.sink != nil && s.out.settings.Format != render.Table && unwritten == nil {
			unwritten = result.flush()
		}
		s.tellOfGaps(answer.Host + ": ")
		switch e, ofSQLite := errors.AsType[*sqlite.Error](err); {
		case unwritten != nil, ctx.Err() != nil, ofSQLite && e.Unwrap() == nil: // no fault of this host
			return nil, cmp.Or(err, unwritten)
		case errors.Is(err, ErrFailed):
			failed = errorOf(ErrFailed, "it failed on some hosts")
			s.tell(answer.Host + ": " + err.Error())
			return nil, nil
		}
		return err, nil
	})
	s.unanswered = cmp.Or(unanswered, s.unanswered, failed)
	return result.finish(err)
}
