package snapshot

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/gpusql/gpusql/internal/version"
	"github.com/gpusql/gpusql/schema/table"
)

// Need is what a statement reads of each host.
type Need struct {
	Tables []string
	// Secrets is set if it reads the processes' command lines.
	Secrets bool
}

// Answer is a host's snapshot, or the reason for having none.
type Answer struct {
	Host     string
	Snapshot *Snapshot
	Err      error
}

// Fleet calls visit for each of its hosts in turn, and stops at visit's first error.
type Fleet func(ctx context.Context, need Need, visit func(Answer) error) error

// Player is a source that can play a snapshot through its tables and functions, as schema.Live can.
type Player interface {
	Play(*Snapshot) table.Source
}

// Many is a source that makes a shell run each statement on every host of a fleet. It gives only the schema itself.
type Many struct {
	table.Source
	Fleet Fleet
}

// Unnamed is this machine where the user has named none. With a snapshot file as the database,
// a built-in query about it is refused, since it would pass for one about the file.
type Unnamed struct{ table.Source }

// RefuseEmpty returns an error if a database beside an [Unnamed] machine is an empty file, as SQLite makes for a
// name that is mistyped.
func RefuseEmpty(path string) error {
	if info, err := os.Stat(path); err == nil && info.Size() == 0 {
		return fmt.Errorf("%s did not exist or is empty, so only this machine could be read; "+
			"name another file, or leave it out", path)
	}
	return nil
}

// ErrSilentHosts ends a command that has passed some hosts over.
var ErrSilentHosts = errors.New("hosts gave no answer")

// Survey visits every host. A host that gave no answer, or for which visit returns a problem, is told
// of and passed over, and unanswered is then the error that ends the command. visit's stop ends the survey.
func (f Fleet) Survey(
	ctx context.Context, need Need, tell func(string), visit func(Answer) (problem, stop error),
) (unanswered, err error) {
	hosts, silent := map[string]bool{}, map[string]bool{}
	err = f(ctx, need, func(a Answer) (stop error) {
		if hosts[a.Host] = true; a.Err == nil {
			a.Err, stop = visit(a)
		}
		if a.Err != nil {
			silent[a.Host] = true
			tell(a.Host + ": " + a.Err.Error())
		}
		return stop
	})
	if len(silent) > 0 {
		unanswered = &table.DriverError{Err: fmt.Errorf("%d of %d %w", len(silent), len(hosts), ErrSilentHosts)}
	}
	return unanswered, err
}

// noAnswer begins each failure in the snapshot of a host that did not answer. The built-in queries know it too.
const noAnswer = "the host gave no answer: "

// NotingSilence gives add a snapshot in which all of the tables have failed, for each answer that is missing.
// A file of the others alone would pass for the whole fleet, and an outage for a slower recording.
func (f Fleet) NotingSilence(tables []table.Table, add func(*Snapshot) error) Fleet {
	return func(ctx context.Context, need Need, visit func(Answer) error) error {
		return f(ctx, need, func(a Answer) error {
			if a.Err == nil {
				return visit(a)
			}
			s := &Snapshot{Source: "live", Version: version.Number, Tables: map[string]Recording{}}
			s.Adopt(a.Host, time.Now())
			for _, t := range tables {
				s.Tables[t.Name] = Recording{Failure: noAnswer + a.Err.Error()}
			}
			return cmp.Or(visit(a), add(s))
		})
	}
}

func (s *Snapshot) isSilence() bool {
	for _, recording := range s.Tables {
		return strings.HasPrefix(recording.Failure, noAnswer)
	}
	return false
}
