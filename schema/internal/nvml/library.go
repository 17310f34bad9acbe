// Package nvml reads GPUs through NVIDIA's management library. It knows no SQL.
//
// A GPU value remembers each answer, so it is one consistent look at that GPU;
// ask the Library for new ones to read afresh.
package nvml

import (
	"bytes"
	"fmt"
	"os"
	"strings"
	"sync"

	gonvml "github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/gpusql/gpusql/internal/dl"
)

// Library is the loaded NVML. A process has one, and never shuts it down.
type Library struct {
	api    gonvml.Interface
	object *dl.Library
	stub   bool

	starting sync.Mutex
	started  bool
}

var loaded struct {
	sync.Mutex
	library *Library
}

// Load returns the process's library without starting it. If it fails, the
// error matches ErrNotFound, and a later call tries again.
func Load() (*Library, error) {
	loaded.Lock()
	defer loaded.Unlock()
	if loaded.library == nil {
		// go-nvml's Init opens it too, but drops the loader's message.
		object, err := dl.Open("libnvidia-ml.so.1")
		if err != nil {
			return nil, fmt.Errorf("%w: %w", ErrNotFound, err)
		}
		loaded.library = &Library{api: gonvml.New(gonvml.WithLibraryPath(object.Path)), object: object, stub: isStub(object.Path)}
	}
	return loaded.library, nil
}

// isStub recognises the toolkit's stub by its banner, since calling it would
// print that banner on the host program's standard output.
func isStub(path string) bool {
	const largestStub = 512 << 10 // the real library has megabytes
	if info, err := os.Stat(path); err != nil || info.Size() > largestStub {
		return false
	}
	content, err := os.ReadFile(path)
	return err == nil && bytes.Contains(content, []byte("is a stub library"))
}

// Path returns the path of the loaded library.
func (l *Library) Path() string { return l.object.Path }

func (l *Library) has(symbol string) bool { return l.object.Symbol(symbol) != nil }

// call runs invoke, which must use no symbol but the named one: go-nvml binds
// lazily, so calling one that the driver lacks would end the process.
func (l *Library) call(symbol string, invoke func() gonvml.Return) error {
	code := gonvml.ERROR_FUNCTION_NOT_FOUND
	if l.has(symbol) {
		code = invoke()
	}
	return l.result(symbol, code)
}

func (l *Library) result(call string, code gonvml.Return) error {
	if code == gonvml.SUCCESS {
		return nil
	}
	return &Error{library: l.Path(), call: call, code: code}
}

// Start starts NVML, unless it is running.
func (l *Library) Start() error {
	if l.stub {
		return fmt.Errorf("%s is the CUDA toolkit's stub library, not a driver: take its folder off LD_LIBRARY_PATH", l.Path())
	}
	l.starting.Lock()
	defer l.starting.Unlock()
	if l.started {
		return nil
	}
	err := l.call("nvmlInit_v2", l.api.Init)
	l.started = err == nil
	return err
}

// DriverVersion returns the version of the kernel driver, such as 580.178.04.
func (l *Library) DriverVersion() (version string, err error) {
	err = l.call("nvmlSystemGetDriverVersion", func() (code gonvml.Return) {
		version, code = l.api.SystemGetDriverVersion()
		return code
	})
	return valid(version), err
}

// GPUs returns every physical GPU, by index, without touching any of them.
func (l *Library) GPUs() ([]*GPU, error) {
	var count int
	err := l.call("nvmlDeviceGetCount_v2", func() (code gonvml.Return) {
		count, code = l.api.DeviceGetCount()
		return code
	})
	if err != nil {
		return nil, err
	}
	gpus := make([]*GPU, count)
	for i := range gpus {
		gpus[i] = &GPU{Index: i, library: l, machine: gpus}
	}
	return gpus, nil
}

func valid(s string) string { return strings.ToValidUTF8(s, "\uFFFD") }
