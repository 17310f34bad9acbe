package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/gpusql/gpusql/cmd/internal/cli"
	"github.com/gpusql/gpusql/cmd/internal/machine"
	"github.com/gpusql/gpusql/internal/snapshot"
)

func newMerge() *cobra.Command {
	return &cobra.Command{
		Use:   "merge OUT FILE ...",
		Short: "Join snapshot files into one",
		Long: `merge adds to OUT the snapshots that it lacks, a file at a time. A file that
cannot be read is named and passed over, and the exit code is then 1.`,
		Example: `  gpusql merge fleet.db hosts/*.db
  gpusql run drift --db fleet.db`,
		Args: cli.Arguments(2, -1),
		RunE: func(_ *cobra.Command, args []string) error {
			ctx, stop := cli.Interruptible(true)
			defer stop()
			return machine.WriteSnapshots(ctx, args[0], func(w *snapshot.Writer) error { return merge(ctx, w, args[0], args[1:]) })
		},
	}
}

func merge(ctx context.Context, w *snapshot.Writer, out string, inputs []string) error {
	var progress cli.Progress
	var total int64
	defer func() { progress.Done("%s: %s added", out, plural(total, "snapshot")) }()
	refused := 0
	for i, input := range inputs {
		progress.Show("merging file %d of %d", i+1, len(inputs))
		if sameFile(input, out) { // as after `merge all.db *.db`
			continue
		}
		var added int64
		uri, err := machine.URI(input, false)
		if err != nil {
			err = &snapshot.InputError{Err: err}
		} else {
			added, err = w.Merge(ctx, uri)
		}
		switch _, bad := errors.AsType[*snapshot.InputError](err); {
		case ctx.Err() != nil:
			return ctx.Err()
		case bad:
			refused++
			progress.Clear()
			cli.Warn("gpusql: %s: %v", input, err)
		case err != nil:
			return fmt.Errorf("%s: while adding %s: %w", out, input, err)
		default:
			total += added
		}
	}
	if refused > 0 {
		return fmt.Errorf("%d of %s could not be merged, and %s added to %s", refused, plural(len(inputs), "file"), plural(total, "snapshot"), out)
	}
	return nil
}

func sameFile(a, b string) bool {
	first, err := os.Stat(a)
	second, otherErr := os.Stat(b)
	return err == nil && otherErr == nil && os.SameFile(first, second)
}
