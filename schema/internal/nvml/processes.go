package nvml

/*
// nvmlProcessInfo_v2_t
typedef struct {
  unsigned pid;
  unsigned long long memory;
  unsigned gpu_instance, compute_instance;
} process;

static int list_processes(void *f, void *device, unsigned *count, process *out) {
  return ((int (*)(void *, unsigned *, process *))f)(device, count, out);
}
*/
import "C"

import (
	"cmp"
	"errors"
	"math"
	"reflect"
	"slices"
	"unsafe"

	gonvml "github.com/NVIDIA/go-nvml/pkg/nvml"
)

// Process is a process that holds a context on a GPU.
type Process struct {
	// PID may be a number in the host's namespace, not in ours.
	PID int
	// Types holds compute, graphics and mps, as far as they apply.
	Types []string
	// Slice is the MIG device that it runs on, if any.
	Slice *GPU

	memory uint64
}

// UsedMemory returns the bytes that the process holds.
func (p Process) UsedMemory() (int64, error) {
	if p.memory == math.MaxUint64 { // as under WSL2
		return 0, ErrNotOffered
	}
	return int64(p.memory), nil
}

// The _v2 calls are used, and directly, because go-nvml picks _v3 when it can,
// and some 535 drivers fill that with a longer struct than go-nvml allocates.
var processLists = []struct{ kind, symbol string }{
	{"compute", "nvmlDeviceGetComputeRunningProcesses_v2"},
	{"graphics", "nvmlDeviceGetGraphicsRunningProcesses_v2"},
	{"mps", "nvmlDeviceGetMPSComputeRunningProcesses_v2"},
}

// Processes returns the GPU's processes, by slice and then by PID.
func (g *GPU) Processes() ([]Process, error) {
	return g.processes.Get(func() ([]Process, error) {
		parts, err := g.Slices()
		if err != nil {
			return nil, err
		}
		if sliced, _ := g.MIGMode(); !sliced {
			return g.ownProcesses(nil)
		}
		// Under MIG the parent's list needs privileges; each slice's does not.
		var all []Process
		for _, slice := range parts {
			processes, err := slice.ownProcesses(slice)
			if err != nil {
				return nil, err
			}
			all = append(all, processes...)
		}
		return all, nil
	})
}

func (g *GPU) ownProcesses(slice *GPU) ([]Process, error) {
	var processes []Process
	for _, list := range processLists {
		found, err := invoke(g, list.symbol, func(d gonvml.Device) ([]C.process, gonvml.Return) {
			return listProcesses(g.library.object.Symbol(list.symbol), d)
		})
		if err != nil && !errors.Is(err, ErrNotOffered) {
			return nil, err
		}
		earlier := len(processes)
		for _, p := range found {
			at := slices.IndexFunc(processes[:earlier], func(q Process) bool { return q.PID == int(p.pid) })
			if at < 0 {
				at = len(processes)
				processes = append(processes, Process{PID: int(p.pid), Slice: slice, memory: uint64(p.memory)})
			}
			processes[at].Types = append(processes[at].Types, list.kind)
		}
	}
	slices.SortStableFunc(processes, func(a, b Process) int { return cmp.Compare(a.PID, b.PID) })
	return processes, nil
}

func listProcesses(f unsafe.Pointer, device gonvml.Device) ([]C.process, gonvml.Return) {
	handle := reflect.ValueOf(device).FieldByName("Handle").UnsafePointer()
	// The list may grow between one call and the next.
	for room := C.uint(32); room <= 1<<16; {
		found, count := make([]C.process, room), room
		code := gonvml.Return(C.list_processes(f, handle, &count, &found[0]))
		if code != gonvml.ERROR_INSUFFICIENT_SIZE {
			return found[:min(count, room)], code
		}
		room = 2 * max(room, min(count, 1<<16))
	}
	return nil, gonvml.ERROR_INSUFFICIENT_SIZE
}
