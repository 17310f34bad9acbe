package cudasrc

// #include "calls.h"
import "C"

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"unsafe"
)

// Device is one CUDA device: a GPU, or a MIG slice of one. Get it from a [Driver].
type Device struct {
	driver  *Driver
	ordinal int
	handle  C.int
}

// Ordinal returns CUDA's number for the device, which follows CUDA_VISIBLE_DEVICES.
func (d Device) Ordinal() int { return d.ordinal }

func (d Device) text(call string) (string, error) {
	var buffer [256]byte
	err := d.driver.call(call, func(f unsafe.Pointer) C.int {
		return C.get_text(f, (*C.char)(unsafe.Pointer(&buffer)), C.int(len(buffer)), d.handle)
	})
	text, _, _ := bytes.Cut(buffer[:], []byte{0})
	return strings.ToValidUTF8(string(text), "\uFFFD"), err
}

// Name returns the product name.
func (d Device) Name() (string, error) { return d.text("cuDeviceGetName") }

// PCIAddress returns the address as sysfs spells it, such as 0000:3b:00.0.
func (d Device) PCIAddress() (string, error) {
	address, err := d.text("cuDeviceGetPCIBusId")
	return strings.ToLower(address), err
}

// UUID is a device's 16-byte identifier.
type UUID [16]byte

// String returns the usual five groups of hex digits, without the GPU- or MIG-
// that nvidia-smi puts before them.
func (u UUID) String() string {
	return fmt.Sprintf("%x-%x-%x-%x-%x", u[:4], u[4:6], u[6:8], u[8:10], u[10:])
}

// MarshalText returns what String does.
func (u UUID) MarshalText() ([]byte, error) { return []byte(u.String()), nil }

func (d Device) uuid(call string) (UUID, error) {
	var u UUID
	err := d.driver.call(call, func(f unsafe.Pointer) C.int { return C.get_uuid(f, (*C.uchar)(&u[0]), d.handle) })
	return u, err
}

// UUID returns the device's own identifier; for a MIG slice, the slice's.
// Drivers before 470 know only [Device.PhysicalUUID], and give that.
func (d Device) UUID() (UUID, error) {
	u, err := d.uuid("cuDeviceGetUuid_v2")
	if errors.Is(err, ErrMissingSymbol) {
		return d.PhysicalUUID()
	}
	return u, err
}

// PhysicalUUID returns the answer of the call that predates MIG. For a slice
// that is probably the parent GPU's identifier; NVIDIA does not promise it.
func (d Device) PhysicalUUID() (UUID, error) { return d.uuid("cuDeviceGetUuid") }

// LUID returns the Windows adapter identifier and its node mask. On Linux the
// error is [ErrNotSupported].
func (d Device) LUID() (luid [8]byte, nodeMask uint32, err error) {
	err = d.driver.call("cuDeviceGetLuid", func(f unsafe.Pointer) C.int {
		return C.get_luid(f, (*C.uchar)(&luid[0]), (*C.uint)(&nodeMask), d.handle)
	})
	return luid, nodeMask, err
}

// TotalMemory returns the bytes of memory that CUDA can use.
func (d Device) TotalMemory() (int64, error) {
	var size C.size_t
	err := d.driver.call("cuDeviceTotalMem_v2", func(f unsafe.Pointer) C.int { return C.get_size(f, &size, d.handle) })
	return int64(size), err
}

func (d Device) about(call string, a, b C.int) (int, error) {
	var value C.int
	err := d.driver.call(call, func(f unsafe.Pointer) C.int { return C.get_about(f, &value, a, b) })
	return int(value), err
}

// Attribute returns the driver's raw value. For an attribute newer than the
// driver, the error is [ErrInvalidValue].
func (d Device) Attribute(a Attribute) (int, error) {
	return d.about("cuDeviceGetAttribute", C.int(a), d.handle)
}

// ComputeCapability returns the two parts of a capability such as 9.0.
func (d Device) ComputeCapability() (major, minor int, err error) {
	if major, err = d.Attribute(computeMajor); err != nil {
		return 0, 0, err
	}
	minor, err = d.Attribute(computeMinor)
	return major, minor, err
}

// Multiprocessors returns the number of streaming multiprocessors.
func (d Device) Multiprocessors() (int, error) { return d.Attribute(multiprocessorCount) }

// WarpSize returns the number of threads in a warp.
func (d Device) WarpSize() (int, error) { return d.Attribute(warpSize) }

// ExecAffinitySupported reports whether a context can be limited to a number of multiprocessors.
func (d Device) ExecAffinitySupported() (bool, error) {
	const byMultiprocessorCount = 0
	supported, err := d.about("cuDeviceGetExecAffinitySupport", byMultiprocessorCount, d.handle)
	return supported != 0, err
}

// CanAccessPeer reports whether d can map peer's memory. The reverse may differ.
func (d Device) CanAccessPeer(peer Device) (bool, error) {
	can, err := d.about("cuDeviceCanAccessPeer", d.handle, peer.handle)
	return can != 0, err
}

// P2PAttribute is a fact about the link from one device to another.
type P2PAttribute int32

// The values of CUdevice_P2PAttribute.
const (
	P2PPerformanceRank P2PAttribute = iota + 1
	P2PAccess
	P2PNativeAtomics
	P2PArrayAccess
	P2PPartialNativeAtomics
)

// P2PAttribute returns a fact about the link from d to another device.
func (d Device) P2PAttribute(a P2PAttribute, peer Device) (int, error) {
	var value C.int
	err := d.driver.call("cuDeviceGetP2PAttribute", func(f unsafe.Pointer) C.int {
		return C.get_p2p(f, &value, C.int(a), d.handle, peer.handle)
	})
	return int(value), err
}

// PrimaryContextState returns the flags of this process's primary context on
// the device, and whether that context exists.
func (d Device) PrimaryContextState() (flags ContextFlags, active bool, err error) {
	var on C.int
	err = d.driver.call("cuDevicePrimaryCtxGetState", func(f unsafe.Pointer) C.int {
		return C.get_state(f, d.handle, (*C.uint)(&flags), &on)
	})
	return flags, on != 0, err
}
