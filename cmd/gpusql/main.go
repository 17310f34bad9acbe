// Command gpusql queries NVIDIA GPUs with SQL.
package main

import (
	"os"
	"strings"

	"github.com/gpusql/gpusql/internal/cli"
	"github.com/gpusql/gpusql/internal/machine"
)

func main() {
	machine.ServeIfWorker("gpusql")
	args := os.Args[1:]
	for i, arg := range args {
		// SQL that opens with a comment is no flag.
		if name, _, _ := strings.Cut(arg, "="); strings.HasPrefix(arg, "--") && strings.ContainsAny(name, " \n") {
			args[i] = " " + arg
		}
	}
	cli.Run(newRoot(), args)
}
