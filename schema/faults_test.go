package schema

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gpusql/gpusql/internal/snapshot"
	"github.com/gpusql/gpusql/internal/testenv"
	"github.com/gpusql/gpusql/schema/table"
)

// TestEveryCallFails fails the first driver call of a scan, then the second, and
// so on. Whatever comes back must be true: a value as it is without the fault,
// a NULL or a missing row that is accounted for, or a driver error.
func TestEveryCallFails(t *testing.T) {
	// Two GPUs and two links keep it quick.
	small := []string{"cuda_devices = 2", "nvmlDeviceGetCount_v2 = 2", "nvmlDeviceGetNvLinkState * = !3", "nvmlDeviceGetNvLinkState * [01] = 1"}
	codes := map[string][]int{"cu": {801, 800, 46, 999}, "nvml": {3, 4, 15, 999}} // not supported, no permission, lost, unknown
	outcomes := 0
	for machine, rules := range map[string][]string{"node": small, "mig": {"cuda_devices = 1"}} {
		m := testenv.Play(t, machine, rules...)
		fresh := func() table.Source { return pin(Live(func(l *live) { l.now = func() time.Time { return demoTime } })) }
		scan(t, fresh(), "gpus", "gpu_index") // NVML starts only once in a process
		for _, def := range snapshot.Recordable(declared().schema) {
			if machine == "mig" && !slices.Contains([]string{"devices", "mig_devices", "gpu_processes"}, def.Name) {
				continue
			}
			rules := rules
			if def.Name == "attributes" || def.Name == "properties" { // hundreds of calls, the same for each device
				rules = []string{"cuda_devices = 1"}
			}
			m.Become(machine, rules...)
			t.Setenv("FAKE_GPU_LOG", m.Log())
			m.Calls()
			truth := scan(t, fresh(), def.Name, "*")
			t.Setenv("FAKE_GPU_LOG", "")
			for _, call := range slices.Compact(slices.Sorted(slices.Values(m.Calls()))) {
				for _, code := range codes[map[bool]string{true: "cu", false: "nvml"}[strings.HasPrefix(call, "cu")]] {
					m.Become(machine, append(rules, fmt.Sprintf("%s = !%d", call, code))...)
					if complaint := judge(t, fresh(), def, truth, code); complaint != "" {
						t.Errorf("%s with %s = !%d: %s", def.Name, call, code, complaint)
					}
					outcomes++
				}
			}
		}
	}
	if t.Logf("%d outcomes", outcomes); outcomes < 2000 {
		t.Error("too few calls were seen")
	}
}

func judge(t *testing.T, source table.Source, def table.Table, truth []string, code int) (complaint string) {
	rows, err := try(t, source, def.Name, "*")
	if err != nil {
		if _, driver := errors.AsType[*table.DriverError](err); !driver || !strings.Contains(err.Error(), ": error ") || def.Name == "gpu_driver" {
			return "an unclear error: " + err.Error()
		}
		return ""
	}
	notOffered := code == 3 || code == 4 || code == 801
	switch def.Name {
	case "gpu_health", "gpu_null_reasons": // their rows are reports of the fault
		if def.Name == "gpu_health" && !notOffered && len(rows) == 0 {
			return "a failing GPU passed for healthy"
		}
		return ""
	case "gpus", "gpu_metrics":
		nulls := strings.Count(strings.Join(rows, "\n"), "NULL")
		reasons := slices.DeleteFunc(scan(t, source, "gpu_null_reasons", "table_name"), func(name string) bool { return name != def.Name })
		if len(rows) != len(truth) || nulls > len(reasons) {
			return fmt.Sprintf("%d rows with %d NULLs, and %d reasons", len(rows), nulls, len(reasons))
		}
	}
	// "Not supported" is also how a driver says that there is no such link or slice.
	if len(rows) < len(truth) && !notOffered && !slices.ContainsFunc(scan(t, source, "gpus", "status"), func(s string) bool { return s != "ok" }) {
		return "rows are missing, and every GPU is ok"
	}
	for _, row := range rows {
		if !slices.ContainsFunc(truth, func(want string) bool { return trueOrNull(def, row, want, notOffered) }) {
			return "an invented value in " + row
		}
	}
	return ""
}

func trueOrNull(def table.Table, row, want string, notOffered bool) bool {
	wanted := strings.Split(want, "|")
	for i, cell := range strings.Split(row, "|") {
		name := def.Columns[i].Name
		report := strings.HasSuffix(name, "status") || strings.HasSuffix(name, "error")
		oneLinkLess := notOffered && (cell == "NV1" || name == "nvlink_count" && cell == "1")
		if cell != wanted[i] && cell != "NULL" && !report && !oneLinkLess {
			return false
		}
	}
	return true
}
