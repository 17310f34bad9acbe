// These read the machine for commands that lack the flags of a Choice, such as exec, diff and the worker.

package machine

import (
	"context"
	"errors"
	"os"
	"strconv"
	"time"

	"github.com/spf13/pflag"

	"github.com/gpusql/gpusql/cmd/internal/cli"
	"github.com/gpusql/gpusql/cmd/internal/exit"
	"github.com/gpusql/gpusql/cmd/internal/worker"
	"github.com/gpusql/gpusql/internal/snapshot"
	"github.com/gpusql/gpusql/schema"
)

// fromVariables returns the choice that the environment and the given flags make.
func fromVariables(flags ...string) (*Choice, error) {
	c := new(Choice)
	c.AddFlags(pflag.NewFlagSet("", pflag.ContinueOnError), schema.DefaultTimeout)
	return c, errors.Join(c.flags.Parse(flags), c.Resolve())
}

// LiveFlags declares only the flags that say how this machine is read. The function returns those that were given.
func LiveFlags(flags *pflag.FlagSet) func() []string {
	all := pflag.NewFlagSet("", pflag.ContinueOnError)
	new(Choice).AddFlags(all, schema.DefaultTimeout)
	names := []string{"driver-timeout", "kernel-log", "host-root"}
	for _, name := range names {
		flags.AddFlag(all.Lookup(name))
	}
	return func() (given []string) {
		for _, name := range names {
			if flag := all.Lookup(name); flag.Changed {
				given = append(given, "--"+name+"="+flag.Value.String())
			}
		}
		return given
	}
}

// OpenLive returns this machine, whatever GPUSQL_FROM says. flags are those of LiveFlags.
func OpenLive(flags []string) (*worker.Client, error) {
	c, err := fromVariables(append([]string{"--from", "live"}, flags...)...)
	if err != nil {
		return nil, err
	}
	return c.client(), nil
}

// LoadOrTake returns a snapshot of whatever --from could name. id and host pick from a file,
// and flags are those of LiveFlags, which only this machine takes.
func LoadOrTake(ctx context.Context, from string, id int64, host string, flags []string) (*snapshot.Snapshot, error) {
	if from != "live" {
		flags = nil
	}
	c, err := fromVariables(append([]string{"--from", from, "--snapshot", strconv.FormatInt(id, 10)}, flags...)...)
	if err != nil {
		return nil, err
	}
	if c.File() {
		c.Host = host
		return c.load(ctx)
	}
	source, err := c.Open(ctx)
	if err != nil {
		return nil, err
	}
	return snapshot.Take(ctx, source, snapshot.Usual(source.Schema()), false)
}

// ServeIfWorker never returns if the program was started as `worker`. It comes
// before any other start-up work, since a host is waiting.
func ServeIfWorker(program string) {
	if len(os.Args) != 2 || os.Args[1] != "worker" {
		return
	}
	c, problem := fromVariables()
	source := c.live()
	if problem == nil && (!c.Live() || c.KeepAlive > 0) { // with GPUSQL_KEEP_ALIVE, it relays to the shared worker
		source, problem = c.Open(context.Background())
	}
	err := worker.Serve(source, time.Duration(c.Timeout), problem)
	if errors.Is(err, worker.ErrNoHost) {
		err = exit.Usage.Errorf("%w", err)
	}
	cli.Exit(program, err)
}
