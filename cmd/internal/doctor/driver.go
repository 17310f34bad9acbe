package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/gpusql/gpusql/internal/cure"
	"github.com/gpusql/gpusql/schema/table"
)

// examineMachine reports whether CUDA has a device for a program.
func (v *Visit) examineMachine(ctx context.Context) (usable bool, err error) {
	about, err := v.reading.Rows(ctx, "gpu_driver",
		strings.Fields("host cuda_status cuda_error cuda_version device_count "+
			"nvml_status nvml_error driver_version gpu_count cuda_restriction")...)
	if _, crashed := errors.AsType[*table.DriverError](err); crashed && v.HostRoot != "" {
		v.note("driver", Error, cure.ReadLog, "%v", err)
		return false, nil
	} else if err != nil {
		return false, err
	}
	d := about[0]
	v.cuda = parseVersion(d["cuda_version"].String())
	works := func(library string) bool { return d[library+"_status"].String() == "ok" }
	if d["cuda_status"].Type() == table.Null {
		return false, errors.New("the snapshot does not tell of the driver: record one without --tables")
	}
	// What works vouches for the links below it, even where a sandbox hides them.
	if d["device_count"].Int() == 0 && v.HostRoot != "" && v.examineHost(ctx, d) {
		return false, nil
	}
	if !works("cuda") {
		v.noteError("driver", Error, d["cuda_error"])
		return false, nil
	}
	gpus, _ := v.reading.Rows(ctx, "gpus", "gpu_index", "name", "status", "error", "compute_capability", "compute_mode",
		"mig_mode")
	devices, _ := v.reading.Rows(ctx, "devices", "name", "compute_capability")
	gpus = slices.DeleteFunc(gpus, func(g table.Record) bool { return g["status"].String() == "forbidden" })
	seen := devices
	if len(gpus) > 0 && (len(devices) == 0 || v.HostRoot == "") { // a snapshot's CUDA_VISIBLE_DEVICES is not the job's
		seen = gpus
	}
	switch {
	case len(seen) == 0 && !works("nvml"):
		v.noteError("driver", Error, d["nvml_error"])
		return false, nil
	case len(seen) == 0 && d["gpu_count"].Int() > 0 && v.HostRoot == "":
		return false, errors.New("the snapshot does not tell of the GPUs: record one without --tables")
	case len(seen) == 0 && d["gpu_count"].Int() > 0:
		v.note("GPU", Error, cure.AskForGPUs, "A cgroup forbids every GPU to this process")
		return false, nil
	case len(seen) == 0:
		v.note("GPU", Error, cure.FindCard, "The driver works, but has no GPU")
		return false, nil
	}
	v.describe(d, seen, len(gpus))
	if !works("nvml") {
		v.noteError("NVML", Warning, d["nvml_error"])
	}
	v.examineGPUs(gpus, d["device_count"].Int())
	return (v.HostRoot == "" || v.examineVisible(d, gpus)) && v.archs != nil, nil
}

// noteError makes a finding of a library's error.
func (v *Visit) noteError(subject string, result Result, message table.Value) {
	fault, advice := cure.Split(message.String())
	fault, _, missing := strings.Cut(fault, ". Run gpusql doctor")
	switch {
	case missing && v.HostRoot != "" && v.inContainer():
		advice = cure.PassGPUsIn
	case missing:
		advice = cure.InstallDriver
	}
	v.note(subject, result, cmp.Or(advice, cure.ReadLog), "%s", fault)
}

func (v *Visit) describe(driver table.Record, gpus []table.Record, present int) {
	var models []string
	counts := map[string]int{}
	for _, g := range gpus {
		if arch := archOf(g["compute_capability"]); arch > 0 {
			model := fmt.Sprintf("%s (%s)", g["name"], smName(arch))
			if counts[model]++; counts[model] == 1 {
				models, v.archs = append(models, model), append(v.archs, arch)
			}
		}
	}
	slices.Sort(v.archs)
	v.archs = slices.Compact(v.archs)
	for i, model := range models {
		models[i] = fmt.Sprint(counts[model], " × ", model)
	}
	where := "This machine"
	if v.HostRoot == "" {
		where = driver["host"].String()
	}
	switch {
	case models == nil:
		v.note("GPU", Error, cure.ReadLog, "No GPU tells what it is")
	case len(gpus) < present:
		v.note("GPU", OK, "", "Of this machine's %d GPUs, CUDA sees %s", present, strings.Join(models, " and "))
	default:
		v.note("GPU", OK, "", "%s has %s", where, strings.Join(models, " and "))
	}
	v.note("driver", OK, "", "%s supports CUDA up to %v",
		strings.TrimSpace("The driver "+driver["driver_version"].String()), v.cuda)
}

// examineGPUs names those that take no work. That is only a warning while the program has others.
func (v *Visit) examineGPUs(gpus []table.Record, devices int64) {
	prohibited := func(g table.Record) bool { return g["compute_mode"].String() == "prohibited" }
	result := Error
	if devices > 0 && slices.ContainsFunc(gpus, func(g table.Record) bool { return !prohibited(g) }) {
		result = Warning
	}
	for _, g := range gpus {
		subject := "GPU " + g["gpu_index"].String()
		if g["status"].String() != "ok" {
			v.note(subject, Error, "Run gpusql check, which names the fault and its cure", "Its status is %s: %s",
				g["status"], g["error"])
		} else if prohibited(g) {
			v.note(subject, result, cure.AllowCompute, "Its compute mode prohibits all work")
		}
	}
}

// examineVisible reports whether CUDA_VISIBLE_DEVICES, and whatever else hides GPUs, has left any.
func (v *Visit) examineVisible(driver table.Record, gpus []table.Record) bool {
	const variable = "CUDA_VISIBLE_DEVICES"
	devices, restriction := driver["device_count"].Int(), driver["cuda_restriction"].String()
	list, set := strings.CutPrefix(restriction, variable+"=")
	named := int64(len(strings.FieldsFunc(list, func(r rune) bool { return r == ',' })))
	sliced := slices.ContainsFunc(gpus, func(g table.Record) bool { return g["mig_mode"].Int() == 1 })
	switch {
	case devices == 0 && set:
		fault, advice := cure.NoDevice(int64(len(gpus)), restriction)
		v.note(variable, Error, advice, "%s", fault)
	case devices == 0 && sliced:
		v.note("MIG", Error, cure.MakeSlices, "MIG is on, and there is no slice that this process may use")
	case devices == 0 && restriction != "none":
		v.note("MPS", Error, "Unset it, or start the MPS daemon with GPUs", "CUDA sees no device under %s", restriction)
	case devices == 0:
		v.note("CUDA", Error, cure.ReadLog, "CUDA sees no device, though the driver has a GPU and nothing hides it")
	case set && named > devices:
		v.note(variable, Warning, cure.UnsetVisible, "%s is %q, but CUDA shows only %d of those", variable, list, devices)
	case set:
		v.note(variable, OK, "", "It is %q, and CUDA shows those", list)
	}
	return devices > 0
}
