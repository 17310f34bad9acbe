package main

import (
	"cmp"
	"context"
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/gpusql/gpusql/cmd/internal/cli"
	"github.com/gpusql/gpusql/cmd/internal/exit"
	"github.com/gpusql/gpusql/cmd/internal/machine"
	"github.com/gpusql/gpusql/internal/render"
	"github.com/gpusql/gpusql/internal/snapshot"
	"github.com/gpusql/gpusql/schema/table"
	"github.com/gpusql/gpusql/shell"
)

func newCheck() *cobra.Command {
	var o options
	var wanted counts
	c := &cobra.Command{
		Use:   "check [SQL]",
		Short: "Fail if a query returns rows; by default, if the GPUs are unwell",
		Long: `check prints the rows that the SQL returns, and exits with 4 if there are any.
Without SQL it prints the errors in gpu_health, and then makes sure that CUDA
starts and sees every GPU; a driver that is missing or broken gives 3. Warnings,
and what could not be checked, go to standard error.`,
		Example: `  gpusql check --gpus 8 --nics 8
  gpusql check --gpus 8 --hosts 'node[01-64]'
  gpusql check "SELECT gpu_index FROM gpu_metrics WHERE temperature_celsius > 85"`,
		Args: cli.Arguments(0, 1),
		RunE: func(c *cobra.Command, args []string) error {
			for name, count := range map[string]*int{"gpus": &wanted.gpus, "nics": &wanted.nics} {
				if !c.Flags().Changed(name) {
					*count = unstated
				} else if len(args) > 0 || *count < 0 {
					return exit.Usage.Errorf("--%s takes the number that the machine should have, and no SQL", name)
				}
			}
			ctx, stop := cli.Interruptible()
			defer stop()
			if len(args) == 0 {
				return o.withShell(c, func(s *shell.Shell) error { return o.checkMachine(ctx, s, wanted) })
			}
			return o.withShell(c, func(s *shell.Shell) error {
				rows, err := s.Count(ctx, shell.Script{Text: args[0]})
				if err == nil && rows == 0 {
					o.sayPassed("the SQL returned no row")
				}
				return checkResult(rows, err)
			})
		},
	}
	o.addQueryFlags(c)
	o.hosts.add(c.Flags())
	c.Flags().IntVar(&wanted.gpus, "gpus", 0, "also fail unless the driver lets this process open exactly `N` GPUs")
	c.Flags().IntVar(&wanted.nics, "nics", 0,
		"also fail unless NCCL would pick exactly `N` active RDMA devices for the GPUs")
	return c
}

func checkResult(rows int, err error) error {
	if err == nil && rows > 0 {
		return exit.Found.Errorf("check failed: %s", plural(rows, "row"))
	}
	return err
}

// sayPassed is for people, since a script goes by the exit code.
func (o *options) sayPassed(what string) {
	if term.IsTerminal(int(os.Stdout.Fd())) && (o.shell.Format == "" || o.shell.Format == string(render.Table)) {
		fmt.Println("passed:", what)
	}
}

// checkMachine is the bare check.
func (o *options) checkMachine(ctx context.Context, s *shell.Shell, wanted counts) error {
	checked := &coverage{rules: map[string]bool{}}
	inHistory := shell.Script{Text: fmt.Sprint("SELECT application_id = ", snapshot.ApplicationID,
		" FROM pragma_application_id")}
	if _, unnamed := o.shell.Source.(snapshot.Unnamed); unnamed && o.shell.Database != "" {
		if mistaken, _ := s.Holds(ctx, inHistory); mistaken {
			return exit.Usage.Errorf("%w", snapshot.WrongMachine("check"))
		}
		if err := snapshot.RefuseEmpty(o.shell.Database); err != nil {
			return err
		}
	}
	columns := []string{"gpu_index", "gpu_uuid", "rule", "message"}
	var failures [][]table.Value
	var err, unanswered error
	if o.fleet == nil {
		failures, err = checkOne(ctx, o.shell.Source, "", wanted, checked)
	} else {
		columns = append([]string{"host"}, columns...)
		need := snapshot.Need{Tables: []string{"gpu_health", "gpu_checks", "gpus", "devices", "gpu_driver"}}
		if wanted.nics != unstated {
			need.Tables = append(need.Tables, "gpu_nic_paths", "rdma_ports")
		}
		tell := func(problem string) { cli.Warn("gpusql: %s", problem) }
		unanswered, err = o.fleet.Survey(ctx, need, tell, func(a snapshot.Answer) (problem, _ error) {
			own, problem := checkOne(ctx, machine.Play(a.Snapshot), a.Host+": ", wanted, checked)
			for _, row := range own {
				failures = append(failures, append([]table.Value{table.TextValue(a.Host)}, row...))
			}
			return problem, nil
		})
	}
	if err != nil {
		return err
	}
	boxed := o.shell.Format == string(render.Table) || o.shell.Format == "" && term.IsTerminal(int(os.Stdout.Fd()))
	if failures != nil || !boxed { // an empty box would only be noise
		err = s.Show(columns, failures)
	}
	if err = cmp.Or(err, unanswered, checkResult(len(failures), nil)); err == nil {
		o.sayPassed(checked.String())
	}
	return err
}

func checkOne(ctx context.Context, source table.Source, prefix string, wanted counts,
	checked *coverage) ([][]table.Value, error) {
	warn := func(format string, args ...any) { cli.Warn("gpusql: %s%s", prefix, fmt.Sprintf(format, args...)) }
	g := machineCheck{ctx, machine.NewReading(source), warn, checked}
	defer g.reading.End()
	return g.run(wanted)
}
