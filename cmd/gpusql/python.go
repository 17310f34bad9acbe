package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/gpusql/gpusql/cmd/internal/cli"
	"github.com/gpusql/gpusql/cmd/internal/exit"
	"github.com/gpusql/gpusql/cmd/internal/machine"
	"github.com/gpusql/gpusql/cmd/internal/usage"
	"github.com/gpusql/gpusql/internal/lazy"
	"github.com/gpusql/gpusql/internal/render"
	"github.com/gpusql/gpusql/internal/snapshot"
	"github.com/gpusql/gpusql/internal/sqlite"
	"github.com/gpusql/gpusql/schema/table"
	"github.com/gpusql/gpusql/shell"
)

// helperIdle is how long the helper waits for another query. It is that of its worker, which holds the GPU open.
const helperIdle = 10 * time.Second

// newPython is the other end of the Python package, which is released with it.
// Each request and each reply is a line of JSON.
func newPython() *cobra.Command {
	c := &cobra.Command{Use: "python", Hidden: true}
	c.AddCommand(
		&cobra.Command{Use: "queries", Args: cli.Arguments(0, 0), RunE: func(c *cobra.Command, _ []string) error {
			return answerQueries(c.Context())
		}},
		&cobra.Command{Use: "measure PID", Args: cli.Arguments(1, 1), RunE: func(c *cobra.Command, args []string) error {
			pid, err := strconv.Atoi(args[0])
			if err != nil {
				return err
			}
			return measureProcess(c.Context(), pid)
		}},
	)
	return c
}

type pythonRequest struct {
	SQL  *string
	Name string
	// Flags are those of the command that choose the machine and the database.
	Flags []string
	// Params has a type and a text for each name. TEXT and BLOB are in hex.
	Params map[string][2]string
}

type pythonReply struct {
	Code     exit.Code `json:"code"`
	Error    string    `json:"error"`
	Warnings []string  `json:"warnings"`
	// Incomplete is set with an error that comes with the rows that there are.
	Incomplete bool            `json:"incomplete"`
	Rows       json.RawMessage `json:"rows,omitempty"`
	GPUs       []usage.GPU     `json:"gpus"`
	Lines      []string        `json:"lines,omitempty"`
}

func (r pythonReply) send(err error) error {
	if err != nil {
		r.Code, r.Error = exit.Of(err), err.Error()
	}
	if err != nil && !r.Incomplete {
		r.Rows = nil
	}
	return json.NewEncoder(os.Stdout).Encode(r)
}

func answerQueries(ctx context.Context) error {
	var kept table.Source // this machine, whose worker stays from one query to the next
	for requests := json.NewDecoder(os.Stdin); ; {
		var request pythonRequest
		idle, stop := context.WithTimeout(ctx, helperIdle)
		_, err := lazy.Await(idle, func() (any, error) { return nil, requests.Decode(&request) })
		stop()
		if err != nil { // the package starts another when it needs one
			return nil
		}
		reply := pythonReply{Warnings: []string{}}
		if err := reply.send(request.answer(&kept, &reply)); err != nil {
			return err
		}
	}
}

func (r pythonRequest) answer(kept *table.Source, reply *pythonReply) (err error) {
	o, c := options{kept: kept}, new(cobra.Command)
	o.addQueryFlags(c)
	o.hosts.add(c.Flags())
	if err := c.ParseFlags(append(r.Flags, "--format", string(render.Typed))); err != nil {
		return err
	}
	for name, typed := range r.Params {
		if o.shell.Params[name], err = pythonValue(typed[0], typed[1]); err != nil {
			return fmt.Errorf("the parameter %s: %w", name, err)
		}
	}
	var results, warnings bytes.Buffer
	o.shell.Output, o.shell.Messages = &results, &warnings
	var incompleteErr error
	err = o.withShell(c, func(s *shell.Shell) (err error) {
		if r.SQL != nil {
			err = s.Run(context.Background(), shell.Script{Text: *r.SQL})
		} else if _, err = shell.FindQuery(r.Name, o.shell.Params); err == nil {
			err = s.RunQuery(context.Background(), r.Name)
		}
		_, aborted := errors.AsType[*sqlite.Error](err)
		if incomplete, ok := errors.AsType[*table.IncompleteError](err); ok && !aborted { // a NULL only warns
			incompleteErr = table.Incomplete(slices.DeleteFunc(incomplete.Gaps, func(g table.Gap) bool {
				return !g.LacksRows()
			})...)
			err = nil
		}
		if unused := s.UnusedParams(); err == nil && r.SQL != nil && unused != nil {
			return exit.Usage.Errorf("the SQL does not use the parameter %s: write :%[1]s in it. "+
				"To choose a database, a snapshot or hosts, use gpusql.connect", unused[0])
		}
		return err
	})
	if errors.Is(err, snapshot.ErrSilentHosts) && exit.Of(err) == exit.Driver && !strings.Contains(err.Error(), "\n") {
		incompleteErr, err = fmt.Errorf("%w\n%s", err, strings.TrimSpace(warnings.String())), nil
	}
	for line := range strings.Lines(warnings.String()) {
		reply.Warnings = append(reply.Warnings, strings.TrimSpace(strings.TrimPrefix(line, "gpusql: ")))
	}
	reply.Rows = json.RawMessage("[]")
	for arrays := json.NewDecoder(&results); err == nil && arrays.More(); {
		if arrays.Decode(&reply.Rows) != nil || reply.Rows[0] != '[' {
			err = exit.Usage.Errorf("a dot command has printed something other than rows")
		}
	}
	reply.Incomplete = err == nil && incompleteErr != nil
	return cmp.Or(err, incompleteErr)
}

func pythonValue(kind, text string) (table.Value, error) {
	switch kind {
	case "INTEGER":
		n, err := strconv.ParseInt(text, 10, 64)
		return table.IntValue(n), errors.Unwrap(err)
	case "REAL":
		f, err := strconv.ParseFloat(text, 64)
		return table.RealValue(f), err
	case "TEXT", "BLOB":
		content, err := hex.DecodeString(text)
		if kind == "BLOB" {
			return table.BlobValue(string(content)), err
		}
		return table.TextValue(string(content)), err
	default:
		return table.Value{}, nil
	}
}

// measureRequest is the first request to a helper that measures. Each later one is a lap, or else the end.
type measureRequest struct {
	Record, Label string
	Lap           bool
}

// measureProcess answers a first request once it is measuring, and the last with the report.
func measureProcess(ctx context.Context, pid int) error {
	requests := json.NewDecoder(os.Stdin)
	var request measureRequest
	if err := requests.Decode(&request); err != nil {
		return err
	}
	if err := checkLabel(request.Label); err != nil {
		return pythonReply{}.send(err)
	}
	monitor := usage.Monitor{Root: pid, Running: true, Label: request.Label}
	var mu sync.Mutex
	var warnings []string
	finish, err := prepareMonitor(ctx, &monitor, machine.FromVariables(), request.Record,
		func(format string, args ...any) {
			mu.Lock()
			defer mu.Unlock()
			warnings = append(warnings, strings.TrimPrefix(fmt.Sprintf(format, args...), "gpusql: "))
		})
	if err != nil {
		return pythonReply{}.send(err)
	}
	if request.Record != "" && monitor.Record == nil {
		return pythonReply{Code: exit.Usage, Error: warnings[0]}.send(nil)
	}
	if err := monitor.Prepare(); err != nil {
		finish()
		return pythonReply{}.send(err)
	}
	done := make(chan time.Time, 1)
	go func() {
		defer func() { done <- time.Now() }()
		for reply := (pythonReply{}); reply.send(nil) == nil; reply.GPUs = monitor.Lap() {
			if request.Lap = false; requests.Decode(&request) != nil || !request.Lap { // or the process has died
				return
			}
		}
	}()
	report := monitor.Follow(done)
	finish()
	if report.GPUs == nil {
		err = report.Failure
	}
	warnings = append(report.Doubts(), warnings...)
	return pythonReply{GPUs: report.GPUs, Lines: report.Lines(false), Warnings: warnings}.send(err)
}
