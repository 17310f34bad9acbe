// Package cudasrc is the device side of the CUDA driver API. It loads
// libcuda.so.1 at run time, so building it needs no CUDA toolkit.
//
// Everything is safe for concurrent use. Nothing creates a context or changes a
// GPU, except the methods that say so. The first call that needs a device
// starts CUDA, after which a forked child of the process cannot use it.
package cudasrc

// #include "calls.h"
import "C"

import (
	"errors"
	"fmt"
	"sync"
	"unsafe"

	"github.com/gpusql/gpusql/internal/dl"
)

// Driver is the loaded CUDA driver. A process has one.
type Driver struct {
	library  *dl.Library
	contexts contexts
}

var loaded struct {
	sync.Mutex
	driver *Driver
}

// Load returns the process's driver, loading the library if need be. It does
// not start CUDA. If it fails, the error matches [ErrNotFound], and a later
// call tries again.
func Load() (*Driver, error) {
	loaded.Lock()
	defer loaded.Unlock()
	if loaded.driver == nil {
		library, err := dl.Open("libcuda.so.1")
		if err != nil {
			return nil, fmt.Errorf("%w: %w", ErrNotFound, err)
		}
		loaded.driver = &Driver{library: library}
	}
	return loaded.driver, nil
}

// Library returns the path of the loaded library.
func (d *Driver) Library() string { return d.library.Path }

// call runs invoke on the named symbol. The name must carry its version
// suffix: the bare names of versioned calls are the 32-bit ones of CUDA 3.
func (d *Driver) call(name string, invoke func(f unsafe.Pointer) C.int) error {
	code := ErrMissingSymbol
	if f := d.library.Symbol(name); f != nil {
		code = Code(invoke(f))
	}
	if code == 0 {
		return nil
	}
	return &Error{Library: d.Library(), Call: name, Code: code}
}

// Version returns the newest CUDA release that the driver supports, such as
// 13 and 0. It does not start CUDA.
func (d *Driver) Version() (major, minor int, err error) {
	var v C.int
	err = d.call("cuDriverGetVersion", func(f unsafe.Pointer) C.int { return C.get_int(f, &v) })
	return int(v) / 1000, int(v) % 1000 / 10, err
}

func (d *Driver) start() error {
	return d.call("cuInit", func(f unsafe.Pointer) C.int { return C.init(f, 0) })
}

// Count returns the number of devices that this process may use. None, as with
// an empty CUDA_VISIBLE_DEVICES, is no error.
func (d *Driver) Count() (int, error) {
	if err := d.start(); errors.Is(err, ErrNoDevice) {
		return 0, nil
	} else if err != nil {
		return 0, err
	}
	var n C.int
	err := d.call("cuDeviceGetCount", func(f unsafe.Pointer) C.int { return C.get_int(f, &n) })
	return int(n), err
}

// Device returns the device with an ordinal from 0 to Count-1.
func (d *Driver) Device(ordinal int) (Device, error) {
	if err := d.start(); err != nil {
		return Device{}, err
	}
	return d.device(ordinal)
}

func (d *Driver) device(ordinal int) (Device, error) {
	device := Device{driver: d, ordinal: ordinal}
	err := d.call("cuDeviceGet", func(f unsafe.Pointer) C.int {
		if ordinal != int(C.int(ordinal)) {
			return C.int(ErrInvalidDevice)
		}
		return C.get_device(f, &device.handle, C.int(ordinal))
	})
	return device, err
}

// Devices returns every device, by ordinal.
func (d *Driver) Devices() ([]Device, error) {
	n, err := d.Count()
	if err != nil {
		return nil, err
	}
	devices := make([]Device, n)
	for i := range devices {
		if devices[i], err = d.device(i); err != nil {
			return nil, err
		}
	}
	return devices, nil
}
