package cudasrc

// #include "calls.h"
import "C"

import (
	"errors"
	"runtime"
	"sync"
	"sync/atomic"
	"unsafe"
)

// contexts tracks the primary contexts that this package has retained.
//
// CUDA binds a context to an OS thread, and goroutines move between threads.
// So no context stays bound: each call pushes its own on a locked thread and
// pops it again, which also leaves other CUDA code in the process undisturbed.
type contexts struct {
	current atomic.Int64 // an ordinal
	inUse   sync.RWMutex // shared by calls in a context, exclusive for a reset

	mu       sync.Mutex
	retained map[int]C.uintptr_t
}

// ContextFlags are the CU_CTX_* flags of a primary context.
type ContextFlags uint32

// How a thread waits for the GPU. Any other flag of cuda.h may be added by its number.
const (
	ScheduleAuto         ContextFlags = 0
	ScheduleSpin         ContextFlags = 1
	ScheduleYield        ContextFlags = 2
	ScheduleBlockingSync ContextFlags = 4
)

// Current returns the current device: device 0 until [Driver.SetCurrent].
func (d *Driver) Current() (Device, error) { return d.Device(int(d.contexts.current.Load())) }

// SetCurrent creates the device's primary context and makes it the current
// device, for all goroutines. Goroutines that work on different devices should
// each keep their own [Device] instead.
func (d *Driver) SetCurrent(device Device) error {
	return device.inContext(func() error {
		d.contexts.current.Store(int64(device.ordinal))
		return nil
	})
}

// primaryContext retains the context once. The caller holds contexts.inUse.
func (d Device) primaryContext() (C.uintptr_t, error) {
	c := &d.driver.contexts
	c.mu.Lock()
	defer c.mu.Unlock()
	context, ok := c.retained[d.ordinal]
	if ok {
		return context, nil
	}
	err := d.driver.call("cuDevicePrimaryCtxRetain", func(f unsafe.Pointer) C.int {
		return C.retain(f, &context, d.handle)
	})
	if err != nil {
		return 0, err
	}
	if c.retained == nil {
		c.retained = map[int]C.uintptr_t{}
	}
	c.retained[d.ordinal] = context
	return context, nil
}

func (d Device) inContext(work func() error) error {
	d.driver.contexts.inUse.RLock()
	defer d.driver.contexts.inUse.RUnlock()
	context, err := d.primaryContext()
	if err != nil {
		return err
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := d.driver.call("cuCtxPushCurrent_v2",
		func(f unsafe.Pointer) C.int { return C.on_context(f, context) }); err != nil {
		return err
	}
	err = work()
	return errors.Join(err, d.driver.call("cuCtxPopCurrent_v2", func(f unsafe.Pointer) C.int {
		return C.pop_context(f, &context)
	}))
}

// SetPrimaryContextFlags changes the flags of the device's primary context.
func (d Device) SetPrimaryContextFlags(flags ContextFlags) error {
	return d.driver.call("cuDevicePrimaryCtxSetFlags_v2", func(f unsafe.Pointer) C.int {
		return C.set_flags(f, d.handle, C.uint(flags))
	})
}

// Synchronize waits for all work in the primary context, which it creates if need be.
func (d Device) Synchronize() error {
	return d.inContext(func() error {
		return d.driver.call("cuCtxSynchronize", func(f unsafe.Pointer) C.int { return C.no_arguments(f) })
	})
}

// MemoryInfo returns the free and total bytes as the primary context sees them.
// It creates that context if need be, which itself takes some 500 MB.
func (d Device) MemoryInfo() (free, total int64, err error) {
	var available, size C.size_t
	err = d.inContext(func() error {
		return d.driver.call("cuMemGetInfo_v2", func(f unsafe.Pointer) C.int { return C.get_memory(f, &available, &size) })
	})
	return int64(available), int64(size), err
}

// Reset destroys the primary context and all that this process holds in it,
// once the calls of this package that are under way have returned.
func (d Device) Reset() error {
	c := &d.driver.contexts
	c.inUse.Lock()
	defer c.inUse.Unlock()
	invoke := func(f unsafe.Pointer) C.int { return C.on_device(f, d.handle) }
	if _, ok := c.retained[d.ordinal]; ok {
		if err := d.driver.call("cuDevicePrimaryCtxRelease_v2", invoke); err != nil {
			return err
		}
		delete(c.retained, d.ordinal)
	}
	return d.driver.call("cuDevicePrimaryCtxReset_v2", invoke)
}

// EnablePeerAccess lets d use peer's memory, and reports whether it already
// could. It creates both primary contexts.
func (d Device) EnablePeerAccess(peer Device) (already bool, err error) {
	return d.changePeerAccess(peer, "cuCtxEnablePeerAccess", errPeerAlreadyEnabled,
		func(f unsafe.Pointer, context C.uintptr_t) C.int { return C.enable_peer(f, context, 0) })
}

// DisablePeerAccess undoes [Device.EnablePeerAccess], and reports whether
// access was already off. It creates both primary contexts.
func (d Device) DisablePeerAccess(peer Device) (already bool, err error) {
	return d.changePeerAccess(peer, "cuCtxDisablePeerAccess", errPeerNotEnabled,
		func(f unsafe.Pointer, context C.uintptr_t) C.int { return C.on_context(f, context) })
}

func (d Device) changePeerAccess(
	peer Device, call string, unchanged Code, invoke func(unsafe.Pointer, C.uintptr_t) C.int,
) (already bool, err error) {
	err = d.inContext(func() error {
		context, err := peer.primaryContext()
		if err != nil {
			return err
		}
		err = d.driver.call(call, func(f unsafe.Pointer) C.int { return invoke(f, context) })
		already = errors.Is(err, unchanged)
		if already {
			return nil
		}
		return err
	})
	return already, err
}
