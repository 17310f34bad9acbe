package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/gpusql/gpusql/cmd/internal/cli"
	"github.com/gpusql/gpusql/cmd/internal/exit"
	"github.com/gpusql/gpusql/cmd/internal/machine"
	"github.com/gpusql/gpusql/internal/render"
	"github.com/gpusql/gpusql/schema/table"
	"github.com/gpusql/gpusql/shell"
)

func newCheck() *cobra.Command {
	var o options
	var wanted int
	c := &cobra.Command{
		Use:   "check [SQL]",
		Short: "Fail if a query returns rows; by default, if the GPUs are unwell",
		Long: `check prints the rows that the SQL returns, and exits with 4 if there are any.
Without SQL it prints the errors in gpu_health, and then makes sure that CUDA
starts and sees every GPU; a driver that is missing or broken gives 3. Warnings,
and what could not be checked, go to standard error.`,
		Example: `  gpusql check --gpus 8
  gpusql check "SELECT gpu_index FROM gpu_metrics WHERE temperature_celsius > 85"`,
		Args: cli.Arguments(0, 1),
		RunE: func(c *cobra.Command, args []string) error {
			switch {
			case c.Flags().Changed("gpus") && (len(args) > 0 || wanted < 0):
				return exit.Usage.Errorf("--gpus takes the number of GPUs that the machine should have, and no SQL")
			case !c.Flags().Changed("gpus"):
				wanted = -1
			}
			ctx, stop := cli.Interruptible(false)
			defer stop()
			warnOfTextNumbers(o.shell.Params)
			if len(args) == 0 {
				return o.withShell(c, "gpu_health", func(s *shell.Shell) error { return o.checkMachine(ctx, s, wanted) })
			}
			return o.withShell(c, args[0], func(s *shell.Shell) error {
				rows, err := s.Count(ctx, shell.Script{Text: args[0]})
				return checkResult(rows, err)
			})
		},
	}
	o.addQueryFlags(c)
	c.Flags().IntVar(&wanted, "gpus", 0, "also fail unless the driver lets this process open exactly `N` GPUs")
	return c
}

func checkResult(rows int, err error) error {
	if err == nil && rows > 0 {
		return exit.Found.Errorf("check failed: %s", plural(rows, "row"))
	}
	return err
}

// checkMachine is the bare check. wanted is the number of GPUs, or -1 for any.
func (o *options) checkMachine(ctx context.Context, s *shell.Shell, wanted int) error {
	g := gate{ctx, machine.NewLook(o.shell.Source)}
	defer g.look.End()
	failures, err := g.run(wanted)
	if err != nil {
		return err
	}
	boxed := o.shell.Render.Format == render.Table || o.shell.Render.Format == "" && term.IsTerminal(int(os.Stdout.Fd()))
	if failures != nil || !boxed { // an empty box would only be noise
		err = s.Show([]string{"gpu_index", "gpu_uuid", "rule", "message"}, failures)
	}
	return checkResult(len(failures), err)
}

// gate reads several tables in one reading, so that a hung GPU is waited for once.
type gate struct {
	ctx  context.Context
	look machine.Look
}

func (g gate) scan(name string, columns ...string) ([][]table.Value, error) {
	return g.look.Rows(g.ctx, name, columns...)
}

func machineFailure(rule, format string, args ...any) []table.Value {
	return []table.Value{{}, {}, table.TextValue(rule), table.TextValue(fmt.Sprintf(format, args...))}
}

// run returns the errors, and prints the warnings. CUDA is not waited for if there is an error already.
func (g gate) run(wanted int) (failures [][]table.Value, err error) {
	problems, err := g.scan("gpu_health", "gpu_index", "gpu_uuid", "rule", "message", "severity")
	if err != nil {
		return nil, err
	}
	for _, p := range problems {
		switch index, rule, message := p[0], p[2], p[3]; {
		case p[4].String() == "error":
			failures = append(failures, p[:4])
		case index.Type() == table.Null:
			cli.Warn("gpusql: warning: %s: %s", rule, message)
		default:
			cli.Warn("gpusql: warning: GPU %s: %s: %s", index, rule, message)
		}
	}
	g.tellUnread(problems)

	gpus, err := g.scan("gpus", "status", "mig_mode")
	if err != nil && wanted >= 0 { // otherwise it can only be a snapshot that lacks the table
		return nil, err
	}
	usable := slices.DeleteFunc(gpus, func(gpu []table.Value) bool { return gpu[0].String() == "forbidden" })
	if wanted >= 0 && len(usable) != wanted {
		failures = append(failures, machineFailure("gpu_count", "the driver shows %s, and not %d", plural(len(usable), "GPU"), wanted))
	}
	if failures != nil {
		return failures, nil
	}
	return g.checkCUDA(usable)
}

// tellUnread names the rules that could not be tried, unless a problem has told of the same cause.
func (g gate) tellUnread(problems [][]table.Value) {
	checks, _ := g.scan("gpu_checks", "rule", "reason", "unread") // an older snapshot has none
	var reasons []string
	rules := map[string][]string{}
	for _, check := range checks {
		rule, reason := check[0].String(), check[1].String()
		told := func(p []table.Value) bool { return strings.Contains(p[3].String(), reason) }
		if check[2].Int() == 0 || slices.Contains(rules[reason], rule) || slices.ContainsFunc(problems, told) {
			continue
		}
		if rules[reason] == nil {
			reasons = append(reasons, reason)
		}
		rules[reason] = append(rules[reason], rule)
	}
	for _, reason := range reasons {
		cli.Warn("gpusql: not checked: %s: %s", strings.Join(rules[reason], ", "), reason)
	}
}

// checkCUDA starts CUDA, and holds its devices against the GPUs' status and mig_mode.
func (g gate) checkCUDA(gpus [][]table.Value) ([][]table.Value, error) {
	devices, err := g.scan("devices")
	if err != nil || len(devices) >= len(gpus) {
		return nil, err
	}
	driver, err := g.scan("gpu_driver", "cuda_restriction")
	sliced := slices.ContainsFunc(gpus, func(gpu []table.Value) bool { return gpu[1].Int() == 1 })
	if err != nil || sliced { // under MIG, CUDA hides the other GPUs
		return nil, err
	}
	switch restriction := driver[0][0].String(); {
	case restriction == "none":
	case len(devices) < named(restriction, len(gpus)):
		return [][]table.Value{machineFailure("cuda_count",
			"CUDA sees %d of the GPUs in %s: see gpusql run index-map", len(devices), restriction)}, nil
	default:
		return nil, nil
	}
	return [][]table.Value{machineFailure("cuda_count",
		"CUDA sees %d of NVML's %d GPUs, and nothing hides any: see gpusql run index-map", len(devices), len(gpus))}, nil
}

// named returns how many of a machine's GPUs a cuda_restriction leaves, or 0 unless it is a plain list of their numbers.
func named(restriction string, gpus int) int {
	list, _ := strings.CutPrefix(restriction, "CUDA_VISIBLE_DEVICES=")
	seen := map[int]bool{}
	for entry := range strings.SplitSeq(list, ",") {
		n, err := strconv.Atoi(entry)
		if err != nil || n < 0 || n >= gpus || seen[n] {
			return 0
		}
		seen[n] = true
	}
	return len(seen)
}
