// Command gpusql queries NVIDIA GPUs with SQL.
package main

import (
	"os"
	"slices"
	"strings"

	"github.com/gpusql/gpusql/cmd/internal/cli"
	"github.com/gpusql/gpusql/cmd/internal/machine"
)

func main() {
	machine.ServeIfWorker("gpusql")
	args := os.Args[1:]
	if err := answerSMI(args); err != nil {
		cli.Exit("gpusql", err)
	}
	for i, arg := range args {
		// SQL that opens with a comment is no flag.
		if name, _, _ := strings.Cut(arg, "="); strings.HasPrefix(arg, "--") && strings.ContainsAny(name, " \n") {
			args[i] = " " + arg
		}
	}
	cli.Run(newRoot(len(args) > 0 && !slices.ContainsFunc(args, mayNeedSubcommands)), args)
}

// mayNeedSubcommands holds for a bare word, and for a request for help.
func mayNeedSubcommands(arg string) bool {
	return strings.HasPrefix(arg, "-h") || strings.HasPrefix(arg, "--help") || !strings.HasPrefix(arg, "-") && !strings.Contains(arg, " ")
}
