package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/gpusql/gpusql/cmd/internal/cli"
	"github.com/gpusql/gpusql/cmd/internal/exit"
	"github.com/gpusql/gpusql/cmd/internal/machine"
	"github.com/gpusql/gpusql/cmd/internal/worker"
	"github.com/gpusql/gpusql/internal/interval"
	"github.com/gpusql/gpusql/internal/render"
	"github.com/gpusql/gpusql/schema"
	"github.com/gpusql/gpusql/schema/table"
	"github.com/gpusql/gpusql/shell"
)

// options holds the flags that several subcommands share.
type options struct {
	machine machine.Choice
	hosts   hostFlags
	shell   shell.Config
	watch   interval.Duration

	format                      string
	json, csv, header, noHeader bool
}

func (o *options) addMachineFlags(c *cobra.Command) {
	o.machine.AddFlags(c.Flags(), schema.DefaultTimeout)
}

func (o *options) addOutputFlags(c *cobra.Command) {
	f := c.Flags()
	f.StringVar(&o.format, "format", "",
		"`FORMAT` is one of "+strings.Join(render.Formats(), ", ")+" (default: table on a terminal, else list)")
	f.BoolVar(&o.json, "json", false, "write an array of objects (--format json)")
	f.BoolVar(&o.csv, "csv", false, "write CSV (--format csv)")
	f.BoolVar(&o.header, "header", false, "write column names, even in the list format")
	f.BoolVar(&o.noHeader, "no-header", false, "write no column names")
	f.BoolVar(&o.shell.Render.Raw, "raw", false, "in CSV and TSV, do not guard text that a spreadsheet would run")
	_ = c.RegisterFlagCompletionFunc("format",
		cobra.FixedCompletions(render.Formats(), cobra.ShellCompDirectiveNoFileComp))
}

// addQueryFlags adds all that running SQL needs.
func (o *options) addQueryFlags(c *cobra.Command) {
	o.addMachineFlags(c)
	o.addOutputFlags(c)
	o.shell.Params = shell.Params{}
	f := c.Flags()
	f.StringVar(&o.shell.Database, "db", "", "work in the SQLite database `FILE`, with the GPU tables beside its own")
	f.BoolVar(&o.shell.ReadOnly, "readonly", false, "open that database read-only")
	f.Var(o.shell.Params, "param", "bind :NAME; a number only if it prints back the same")
}

func (o *options) addWatchFlag(c *cobra.Command) {
	c.Flags().Var(&o.watch, "watch", "run again at this interval, until Ctrl-C")
}

func (o *options) resolveOutput() (err error) {
	chosen := strings.Fields(o.format)
	if o.json {
		chosen = append(chosen, "json")
	}
	if o.csv {
		chosen = append(chosen, "csv")
	}
	chosen = slices.Compact(chosen)
	switch {
	case len(chosen) > 1:
		return exit.Usage.Errorf("--format, --json and --csv disagree; give one")
	case o.header && o.noHeader:
		return exit.Usage.Errorf("--header and --no-header disagree; give one")
	case len(chosen) == 1:
		if o.shell.Render.Format, err = render.ParseFormat(chosen[0]); err != nil {
			return exit.Usage.Errorf("%w", err)
		}
	}
	if o.header || o.noHeader {
		o.shell.Render.Header = &o.header
	}
	return nil
}

// withShell opens the machine and a shell on it. sql, as far as it is known,
// tells whether to start the worker at once.
func (o *options) withShell(c *cobra.Command, sql string, work func(*shell.Shell) error) error {
	if err := errors.Join(o.resolveOutput(), o.machine.Resolve()); err != nil {
		return err
	}
	if c.Flags().Changed("db") && o.shell.Database == "" {
		return exit.Usage.Errorf("--db is empty; give a file")
	}
	if c.Flags().Changed("watch") && o.watch == 0 {
		return exit.Usage.Errorf("--watch must be more than 0")
	}
	var err error
	if o.shell.Fleet, err = o.hosts.open(&o.machine); err == nil && o.shell.Fleet == nil {
		o.shell.Source, err = o.machine.Open(context.Background())
	}
	if err != nil {
		return err
	}
	if client, ok := o.shell.Source.(*worker.Client); ok && needsMachine(client.Schema(), sql) {
		client.Prestart()
	}
	o.shell.SourceNamed = o.machine.Named() || o.shell.Fleet != nil
	s, err := shell.New(o.shell)
	if err != nil {
		return err
	}
	err = work(s)
	closeErr := s.Close()
	if exit.Of(closeErr) == exit.Driver && exit.Of(err) == exit.Found {
		// hosts that gave no answer outrank what the others told
		return exit.Driver.Errorf("%v, and %w", err.Error(), closeErr)
	}
	return errors.Join(err, closeErr)
}

// needsMachine guesses from the words of our tables' names. A wrong guess costs
// only time: a worker loads no driver until it is asked.
func needsMachine(tables table.Schema, sql string) bool {
	sql = strings.ToLower(sql)
	return slices.ContainsFunc(tables.Tables, func(t table.Table) bool {
		return !t.Constant && strings.Contains(sql, t.Name)
	})
}

// repeat runs work once, or under --watch again and again, until Ctrl-C.
func (o *options) repeat(s *shell.Shell, work func(context.Context) error) error {
	if o.watch == 0 {
		ctx, stop := cli.InterruptibleSoon()
		defer stop()
		return work(ctx)
	}
	ctx, stop := cli.Interruptible()
	defer stop()
	return s.Watch(ctx, time.Duration(o.watch), func() error { return work(ctx) })
}

// show writes rows that did not come from SQL.
func (o *options) show(columns []string, rows [][]table.Value) error {
	if err := o.resolveOutput(); err != nil {
		return err
	}
	s, err := shell.New(o.shell)
	if err != nil {
		return err
	}
	return errors.Join(s.Show(columns, rows), s.Close())
}

// warnOfTextNumbers is for the gates, where text, which SQLite ranks above every
// number, would pass or fail a comparison unseen.
func warnOfTextNumbers(params shell.Params) {
	for name, value := range params {
		if _, err := strconv.ParseFloat(value.String(), 64); err == nil && value.Type() == table.Text {
			cli.Warn("gpusql: :%s is the text '%s', as that number would print differently; "+
				"to compare it with a number, write CAST(:%[1]s AS REAL)", name, value)
		}
	}
}

func plural[N int | int64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}
