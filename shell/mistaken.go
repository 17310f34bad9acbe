package shell

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/gpusql/gpusql/internal/snapshot"
	"github.com/gpusql/gpusql/internal/sqlite"
	"github.com/gpusql/gpusql/schema/table"
)

// The live tables have the names of the recorded ones, and stand in wherever a database lacks one. This file keeps
// a slip in the name of a snapshot file from giving this machine's rows in the place of the file's.

// databaseFile is the file that the shell works in.
type databaseFile struct {
	path string
	// readMachine is set once a script has read this machine, which the user has not named.
	readMachine bool
}

// check is for after the file is closed. One that is still empty can only have been meant to be read. It is left
// where it is, since another process may have begun to write it.
func (f databaseFile) check() error {
	if !f.readMachine {
		return nil
	}
	return snapshot.RefuseEmpty(f.path)
}

// checkQualifiers refuses a name such as other.gpus, unless that database has such a table. SQLite would take the
// live one, whatever comes before the dot, and does not tell that it has. So each such name is spoiled in a copy of
// the statement, and SQLite then says whether it stood for a table.
func (s *Shell) checkQualifiers(ctx context.Context, sql string) error {
	const spoiler, wrapping = "gpusql_absent_", blanks + "\"'`[]"
	lastWord := func(text string) string {
		text = strings.TrimRight(text, wrapping)
		return strings.ToLower(text[len(strings.TrimRightFunc(text, wordRune)):])
	}
	pieces := strings.Split(sql, ".")
	if len(pieces) == 1 {
		return nil
	}
	live := map[string]bool{}
	for _, t := range s.source.Schema().Tables {
		live[t.Name], live[table.Prefix+t.Name] = true, true
	}
	var stored map[[2]string]bool // by the last word of the database's name, and the table
	spoiled := slices.Clone(pieces)
	for i := 1; i < len(pieces); i++ {
		rest := strings.TrimLeft(pieces[i], wrapping)
		name := strings.ToLower(rest[:len(rest)-len(strings.TrimLeftFunc(rest, wordRune))])
		qualifier := lastWord(pieces[i-1])
		if !live[name] || qualifier == "main" || qualifier == "temp" {
			continue
		}
		if stored == nil {
			rows, err := s.conn.Query(ctx, "PRAGMA table_list")
			if stored = map[[2]string]bool{}; err != nil {
				return err
			}
			for _, row := range rows {
				stored[[2]string{lastWord(row[0].String()), strings.ToLower(row[1].String())}] = true
			}
		}
		if !stored[[2]string{qualifier, name}] {
			spoiled[i] = strings.TrimSuffix(pieces[i], rest) + spoiler + rest
		}
	}
	if slices.Equal(spoiled, pieces) {
		return nil
	}
	_, err := s.conn.Query(ctx, "EXPLAIN "+strings.Join(spoiled, "."))
	if e, ok := errors.AsType[*sqlite.Error](err); ok && strings.HasPrefix(e.Message, "no such table: ") &&
		strings.Contains(e.Message, "."+spoiler) { // or the dot was in a comment
		return fmt.Errorf("%s; no database of that name is attached, or it lacks the table",
			strings.Replace(e.Message, spoiler, "", 1))
	}
	return nil
}
