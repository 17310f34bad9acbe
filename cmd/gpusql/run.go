package main

import (
	"context"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/gpusql/gpusql/cmd/internal/exit"
	"github.com/gpusql/gpusql/shell"
)

func newRun() *cobra.Command {
	var o options
	var show bool
	c := &cobra.Command{
		Use:   "run [NAME [KEY=VALUE ...]]",
		Short: "Run a built-in query, or list them",
		Long:  `run alone lists the built-in queries. Before a query's name, the word may be left out.`,
		Example: `  gpusql overview
  gpusql efficiency --watch 1s
  gpusql compare a=H200 b=B200
  gpusql free-gpus --help
  gpusql topo --show`,
		Args: cobra.ArbitraryArgs,
		ValidArgsFunction: func(_ *cobra.Command, args []string, _ string) (names []string, _ cobra.ShellCompDirective) {
			for _, q := range shell.Queries() {
				if len(args) == 0 && q.Topic() != "" {
					names = append(names, cobra.CompletionWithDesc(q.Name, q.Summary))
				}
			}
			return names, cobra.ShellCompDirectiveNoFileComp
		},
		RunE: func(c *cobra.Command, args []string) (err error) {
			var q shell.Query
			if len(args) > 0 {
				for _, setting := range args[1:] {
					if err := c.Flags().Lookup("param").Value.Set(setting); err != nil {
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
			if _, err := os.Stat(o.shell.Database); err != nil && o.shell.Database != "" && q.OfHistory() {
				return err // opening it would create it
			}
			return o.withShell(c, func(s *shell.Shell) error {
				return o.repeat(s, func(ctx context.Context) error { return s.RunQuery(ctx, q.Name) })
			})
		},
	}
	o.addQueryFlags(c)
	o.addWatchFlag(c)
	o.hosts.add(c.Flags())
	c.Flags().BoolVar(&show, "show", false,
		"print the query instead, as one statement that also runs in the extension and in Go")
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
