package shell

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/gpusql/gpusql/internal/fleet"
	"github.com/gpusql/gpusql/internal/gap"
	"github.com/gpusql/gpusql/internal/render"
	"github.com/gpusql/gpusql/internal/snapshot"
	"github.com/gpusql/gpusql/internal/sqlite"
	"github.com/gpusql/gpusql/internal/wire"
	"github.com/gpusql/gpusql/schema"
	"github.com/gpusql/gpusql/schema/table"
)

// hostInTurn is a source that answers for the host whose turn it is, and between turns for no machine.
type hostInTurn struct{ table.Source }

// need works out which tables each host must send for a statement, from the program that SQLite has
// made of it. There each scan of ours carries its plan, which has the columns second and the table last.
// creates is set if the statement makes a table.
func (s *Shell) need(ctx context.Context, sql string) (need fleet.Need, creates bool) {
	const opcode, operand = 1, 5
	program, _ := s.conn.Query(ctx, "EXPLAIN "+sql) // an EXPLAIN cannot be explained, and reads nothing
	columns := map[string]table.ColumnSet{}
	var functions, texts []string // any of the texts may be a table's name for gpu_unread
	for _, value := range s.params {
		texts = append(texts, value.String())
	}
	for _, step := range program {
		switch words := strings.Fields(step[operand].String()); {
		case step[opcode].String() == "VFilter" && len(words) > 2:
			set, _ := strconv.ParseUint(words[1], 16, 64)
			columns[words[len(words)-1]] |= table.ColumnSet(set)
		case step[opcode].String() == "Function":
			name, _, _ := strings.Cut(strings.TrimPrefix(step[operand].String(), wire.Prefix), "(")
			functions = append(functions, name)
		case step[opcode].String() == "String8":
			texts = append(texts, step[operand].String())
		case step[opcode].String() == "CreateBtree":
			creates = true
		}
	}
	if _, ok := columns["gpu_occupancy"]; ok || slices.Contains(functions, "gpu_attribute") {
		columns["attributes"] = table.AllColumns
	}
	for _, t := range snapshot.Recordable(s.config.Schema) {
		set, scanned := columns[t.Name]
		if scanned || slices.Contains(functions, "gpu_unread") && containsFold(texts, t.Name) {
			need.Tables, need.Secrets = append(need.Tables, t.Name), need.Secrets || set&t.With(table.Secret) != 0
		}
	}
	return need, creates
}

// onEachHost runs a statement once for each host, and gives one result with the host in front.
// A host that fails is named, and the others go on.
func (s *Shell) onEachHost(ctx context.Context, stmt *sqlite.Stmt, sql string) error {
	need, creates := s.need(ctx, sql)
	result := &pendingResult{shell: s, columns: stmt.Columns()}
	switch {
	case creates && need.Tables != nil:
		return errors.New("CREATE TABLE AS would keep only the first host's rows: " +
			"create the table, and then use INSERT with SELECT")
	case need.Tables == nil && (len(result.columns) == 0 || !stmt.ReadOnly()): // it is about the user's own tables
		return result.finish(stmt.Run(ctx, result.row))
	case len(result.columns) > 0:
		result.columns = append([]string{"host"}, result.columns...)
	}
	nobody := s.host.Source
	defer func() { s.host.Source = nobody }()
	var hosts, silent int
	var failed, unwritten error
	err := s.config.Fleet(ctx, need, func(answer fleet.Answer) error {
		hosts++
		err := answer.Err
		if err == nil {
			s.host.Source = schema.Replay(answer.Snapshot)
			err = stmt.Run(ctx, func(row []table.Value) error {
				unwritten = result.row(append([]table.Value{table.TextValue(answer.Host)}, row...))
				return unwritten
			})
			// A box is drawn whole, so that the progress line and the warnings stay out of it.
			if result.sink != nil && s.out.settings.Format != render.Table && unwritten == nil {
				unwritten = result.flush()
				err = cmp.Or(err, unwritten)
			}
		}
		for _, sentence := range gap.Describe(s.gaps.found) {
			s.gaps.seen = true
			s.tell(answer.Host + ": " + sentence)
		}
		s.gaps.found = nil
		e, ofSQLite := errors.AsType[*sqlite.Error](err)
		switch {
		case err == nil:
			return nil
		case unwritten != nil, ctx.Err() != nil, answer.Err == nil && ofSQLite && e.Unwrap() == nil: // no fault of this host
			return err
		case errors.Is(err, ErrFailed):
			failed = errorOf(ErrFailed, "it failed on some hosts")
		default:
			silent++
		}
		s.tell(answer.Host + ": " + err.Error())
		return nil
	})
	s.unanswered = cmp.Or(fleet.Unanswered(silent, hosts), s.unanswered, failed)
	return result.finish(err)
}
