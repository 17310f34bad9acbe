package main

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/gpusql/gpusql/cmd/internal/machine"
	"github.com/gpusql/gpusql/schema/table"
)

// gate reads several tables in one reading, so that a hung GPU is waited for once.
type gate struct {
	ctx  context.Context
	look machine.Look
	warn func(format string, args ...any)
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
			g.warn("warning: %s: %s", rule, message)
		default:
			g.warn("warning: GPU %s: %s: %s", index, rule, message)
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
		g.warn("not checked: %s: %s", strings.Join(rules[reason], ", "), reason)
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
