package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/gpusql/gpusql/cmd/internal/cli"
	"github.com/gpusql/gpusql/cmd/internal/exit"
	"github.com/gpusql/gpusql/internal/interval"
	"github.com/gpusql/gpusql/schema/table"
	"github.com/gpusql/gpusql/shell"
)

func newRun() *cobra.Command {
	var o options
	var show bool
	c := &cobra.Command{
		Use:   "run [NAME [KEY=VALUE ...]]",
		Short: "Run a built-in query, or list them",
		Example: `  gpusql run overview
  gpusql run efficiency --watch 1s
  gpusql run compare a=H200 b=B200
  gpusql run free-gpus --help
  gpusql run topo --show`,
		Args: cobra.ArbitraryArgs,
		ValidArgsFunction: func(_ *cobra.Command, args []string, _ string) (names []string, _ cobra.ShellCompDirective) {
			for _, q := range shell.Queries() {
				if len(args) == 0 {
					names = append(names, cobra.CompletionWithDesc(q.Name, q.Summary))
				}
			}
			return names, cobra.ShellCompDirectiveNoFileComp
		},
		RunE: func(c *cobra.Command, args []string) (err error) {
			var q shell.Query
			if len(args) > 0 {
				for _, setting := range args[1:] {
					if err := o.shell.Params.Set(setting); err != nil {
						return exit.Usage.Errorf("%.60s: after the query's name, %w", setting, err)
					}
				}
				if q, err = shell.FindQuery(args[0], o.shell.Params); err != nil {
					return err
				}
			}
			if show && q.Name != "" {
				_, err := fmt.Print(q.Statement(o.shell.Params))
				return err
			}
			return o.withShell(c, q.SQL, func(s *shell.Shell) error {
				return o.repeat(s, func(ctx context.Context) error { return s.RunQuery(ctx, q.Name) })
			})
		},
	}
	o.addQueryFlags(c)
	o.addWatchFlag(c)
	o.hosts.add(c.Flags())
	c.Flags().BoolVar(&show, "show", false, "print the query instead, as one statement that also runs in the extension and in Go")
	usualHelp := c.HelpFunc()
	c.SetHelpFunc(func(c *cobra.Command, args []string) {
		if q, err := shell.FindQuery(c.Flags().Arg(0), nil); err == nil {
			fmt.Fprintf(c.OutOrStdout(), "%s\nSee 'gpusql run --help' for the flags, and add --show for the SQL.\n", q.Help())
		} else {
			usualHelp(c, args)
		}
	})
	return c
}

// warnOfTextNumbers is for the gates, where text, which SQLite ranks above every
// number, would pass or fail a comparison unseen.
func warnOfTextNumbers(params shell.Params) {
	for name, value := range params {
		if _, err := strconv.ParseFloat(value.String(), 64); err == nil && value.Type() == table.Text {
			cli.Warn("gpusql: :%s is the text '%s', as that number would print differently; to compare it with a number, write CAST(:%[1]s AS REAL)", name, value)
		}
	}
}

func plural[N int | int64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

func newWait() *cobra.Command {
	var o options
	timeout, pause := interval.Duration(0), interval.Duration(500*time.Millisecond)
	c := &cobra.Command{
		Use:     "wait SQL",
		Short:   "Poll until a query's first value is true",
		Long:    "wait runs the SQL until its first value is true. It exits with 5 if time runs out.",
		Example: `  gpusql wait "SELECT max(used_memory_bytes) < 1e9 FROM gpu_metrics" --timeout 2m`,
		Args:    cli.Arguments(1, 1),
		RunE: func(c *cobra.Command, args []string) error {
			if pause == 0 {
				return exit.Usage.Errorf("--interval must be more than 0")
			}
			warnOfTextNumbers(o.shell.Params)
			return o.withShell(c, args[0], func(s *shell.Shell) error {
				ctx, stop := cli.Interruptible(false)
				defer stop()
				if timeout > 0 {
					ctx, stop = context.WithTimeout(ctx, time.Duration(timeout))
					defer stop()
				}
				err := s.Wait(ctx, time.Duration(pause), shell.Script{Text: args[0]})
				if errors.Is(err, context.DeadlineExceeded) {
					return exit.TimedOut.Errorf("still not true after %v", &timeout)
				}
				return err
			})
		},
	}
	o.addQueryFlags(c)
	c.Flags().Var(&timeout, "timeout", "give up after this long (default, or 0: never)")
	c.Flags().Var(&pause, "interval", "time between polls")
	return c
}
