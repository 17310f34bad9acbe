package main

import (
	"strings"

	"github.com/gpusql/gpusql/cmd/internal/exit"
	"github.com/gpusql/gpusql/internal/smi"
)

// answerSMI tells the equal of an nvidia-smi query, and returns nil for any other command line. It
// runs nothing, since a script would take our spelling of the values for nvidia-smi's.
func answerSMI(args []string) error {
	var fields, format, ids string
	var asked, processes bool
	for i, arg := range ownArguments(args) {
		name, value, joined := strings.Cut(arg, "=")
		if !joined && i+1 < len(args) {
			value = args[i+1]
		}
		switch name {
		case "--query-gpu", "--query-compute-apps":
			fields, asked, processes = value, true, name != "--query-gpu"
		case "--format":
			format = value
		case "-i", "--id":
			ids = value
		}
	}
	if !asked {
		return nil
	}
	sql, err := smi.SQL(fields, ids, processes)
	if err != nil {
		return exit.Usage.Errorf("that is a flag of nvidia-smi; %w", err)
	}
	flags := "--csv"
	if strings.Contains(format, "noheader") {
		flags += " --no-header"
	}
	return exit.Usage.Errorf("that is a flag of nvidia-smi. The same question in SQL is:\n  gpusql %s \"%s\"", flags, sql)
}
