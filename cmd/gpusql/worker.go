package main

import (
	"github.com/spf13/cobra"

	"github.com/gpusql/gpusql/cmd/internal/cli"
	"github.com/gpusql/gpusql/cmd/internal/exit"
	"github.com/gpusql/gpusql/cmd/internal/worker"
)

// newWorker has only --stop to handle: a bare `gpusql worker` never gets past main's first line.
func newWorker() *cobra.Command {
	var stop bool
	c := &cobra.Command{
		Use:   "worker --stop",
		Short: "End the workers that --keep-alive has left",
		Long: `The worker is the process that talks to the driver; gpusql and its extension
start it themselves. One left by --keep-alive holds the GPU open, which blocks a
GPU reset or a driver reload, until it times out or is stopped.`,
		Args: cli.Arguments(0, 0),
		RunE: func(c *cobra.Command, _ []string) error {
			if !stop {
				return exit.Usage.Errorf("%w", worker.ErrNoHost)
			}
			stopped, err := worker.StopShared(c.Context())
			if err == nil {
				cli.Warn("stopped %s", plural(stopped, "worker"))
			}
			return err
		},
	}
	c.Flags().BoolVar(&stop, "stop", false, "end all of your kept workers")
	return c
}
