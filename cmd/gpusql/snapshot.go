package main

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/gpusql/gpusql/cmd/internal/cli"
	"github.com/gpusql/gpusql/cmd/internal/exit"
	"github.com/gpusql/gpusql/cmd/internal/machine"
	"github.com/gpusql/gpusql/internal/gap"
	"github.com/gpusql/gpusql/internal/interval"
	"github.com/gpusql/gpusql/internal/series"
	"github.com/gpusql/gpusql/internal/snapshot"
	"github.com/gpusql/gpusql/internal/suggest"
	"github.com/gpusql/gpusql/schema/table"
)

// recorder is the snapshot subcommand.
type recorder struct {
	options
	every    interval.Duration
	count    int
	tables   []string
	commands bool
	warned   map[string]bool
}

func newSnapshot() *cobra.Command {
	r := &recorder{warned: map[string]bool{}}
	c := &cobra.Command{
		Use:   "snapshot FILE",
		Short: "Record the machine in a snapshot file",
		Long: `snapshot adds the machine's tables to FILE, an SQLite database that it creates
if need be. --from FILE plays a snapshot back, and --db FILE shows them all.`,
		Example: `  gpusql snapshot machine.db
  gpusql snapshot run.db --every 1s --tables gpu_metrics,gpu_processes`,
		Args: cli.Arguments(1, 1),
		RunE: func(c *cobra.Command, args []string) error {
			switch {
			case c.Flags().Changed("count") && r.count < 1, c.Flags().Changed("every") && r.every == 0:
				return exit.Usage.Errorf("--count and --every must be more than 0")
			case r.every == 0 && r.count > 1:
				return exit.Usage.Errorf("--count needs --every")
			case r.every == 0:
				r.count = 1
			}
			return r.record(args[0])
		},
	}
	r.addMachineFlags(c)
	c.Flags().Var(&r.every, "every", "record a series at this interval, until Ctrl-C or --count")
	c.Flags().IntVar(&r.count, "count", 0, "with --every, stop after `N` snapshots")
	c.Flags().StringSliceVar(&r.tables, "tables", nil, "record only these `TABLES`, with commas between (default: all but gpu_activity)")
	c.Flags().BoolVar(&r.commands, "commands", false, "record processes' command lines too, which may hold secrets")
	return c
}

func (r *recorder) chooseTables(schema table.Schema) ([]table.Table, error) {
	if len(r.tables) == 0 {
		return snapshot.Usual(schema), nil
	}
	all := snapshot.Recordable(schema)
	var names []string
	for _, t := range all {
		names = append(names, t.Name)
	}
	for i, given := range r.tables {
		if r.tables[i] = strings.ToLower(strings.TrimSpace(given)); !slices.Contains(names, r.tables[i]) {
			return nil, exit.Usage.Errorf("--tables: %q is not a table that can be recorded%s", given, suggest.Hint(given, names))
		}
	}
	return slices.DeleteFunc(all, func(t table.Table) bool { return !slices.Contains(r.tables, t.Name) }), nil
}

func (r *recorder) record(path string) error {
	if err := r.machine.Resolve(); err != nil {
		return err
	}
	ctx, stop := cli.Interruptible(true)
	defer stop()
	source, err := r.machine.Open(ctx)
	if err != nil {
		return err
	}
	tables, err := r.chooseTables(source.Schema())
	if err != nil {
		return err
	}
	var readings series.Series
	defer readings.End()
	if r.every > 0 {
		ctx = series.With(ctx, &readings)
	}
	var progress cli.Progress
	file, err := machine.NewRecorder(ctx, path, 0, progress.Warn)
	if err != nil {
		return err
	}
	taken := 0
	err = interval.Every(ctx, time.Duration(r.every), func() (bool, error) {
		s, err := snapshot.Take(ctx, source, tables, r.commands)
		if err != nil {
			return false, err
		}
		r.warnOfFailures(&progress, tables, s)
		taken++
		progress.Show("%s recorded; Ctrl-C ends", plural(taken, "snapshot"))
		return file.Add(s) && taken != r.count, nil
	})
	added, writeErr := file.Close(ctx)
	progress.Done("%s: %s added", path, plural(added, "snapshot"))
	if writeErr != nil || errors.Is(err, context.Canceled) && r.count == 0 { // Ctrl-C is the way to end an open series
		return writeErr
	}
	return err
}

func (r *recorder) warnOfFailures(progress *cli.Progress, tables []table.Table, s *snapshot.Snapshot) {
	for _, t := range tables {
		warnings := gap.Describe(s.Tables[t.Name].Gaps)
		if failure := s.Tables[t.Name].Failure; failure != "" && t.Is(table.NeedsCUDA|table.NeedsNVML) {
			warnings = append(warnings, "recorded as failed: "+failure)
		} else if failure != "" {
			warnings = append(warnings, t.Name+" has no rows in the snapshot: "+failure)
		}
		for _, warning := range warnings {
			if !r.warned[warning] {
				r.warned[warning] = true
				progress.Warn("gpusql: %s", warning)
			}
		}
	}
}
