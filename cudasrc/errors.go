package cudasrc

import (
	"errors"
	"fmt"
)

// ErrNotFound matches the error of a driver library that cannot be loaded.
var ErrNotFound = errors.New("the NVIDIA driver was not found")

// Code is a CUresult. Test for one with errors.Is.
type Code int

// The codes that callers commonly tell apart.
const (
	ErrMissingSymbol   Code = -1  // the driver is too old to have the call
	ErrInvalidValue    Code = 1   // also: an attribute newer than the driver
	ErrNotInitialized  Code = 3   // also: any call in a child forked after CUDA started
	ErrStubLibrary     Code = 34  // the toolkit's link-time stub was loaded
	ErrNoDevice        Code = 100 // no device is visible
	ErrInvalidDevice   Code = 101 // no such ordinal
	ErrPeerUnsupported Code = 217 // the two devices cannot reach each other
	ErrNotSupported    Code = 801 // the device or platform lacks the feature
	ErrSystemNotReady  Code = 802 // the fabric manager is not running
	ErrDriverMismatch  Code = 803 // the library and the kernel module differ
	ErrUnknown         Code = 999 // the driver gives no reason
)

const (
	errPeerAlreadyEnabled Code = 704
	errPeerNotEnabled     Code = 705
)

// explain returns the code's name in cuda.h and its usual cure.
func (c Code) explain() (name, cure string) {
	const mismatch = "Driver version mismatch between the library and the kernel module, usual after an upgrade: reboot"
	switch c {
	case ErrInvalidValue:
		return "INVALID_VALUE", ""
	case 2:
		return "OUT_OF_MEMORY", "Free some memory, or raise the address-space limit (ulimit -v)"
	case ErrNotInitialized:
		return "NOT_INITIALIZED", "CUDA cannot be used in a process forked after it started; otherwise check nvidia-smi"
	case ErrStubLibrary:
		return "STUB_LIBRARY", "This is the CUDA toolkit's stub library, not a driver: take its folder off LD_LIBRARY_PATH"
	case 46:
		return "DEVICE_UNAVAILABLE", "Another process holds the GPU exclusively, or its compute mode prohibits use"
	case ErrNoDevice:
		return "NO_DEVICE", "Check CUDA_VISIBLE_DEVICES"
	case ErrInvalidDevice:
		return "INVALID_DEVICE", "Check the ordinal, and that CUDA_VISIBLE_DEVICES names no device twice"
	case 201:
		return "INVALID_CONTEXT", ""
	case ErrPeerUnsupported:
		return "PEER_ACCESS_UNSUPPORTED", ""
	case 304:
		return "OPERATING_SYSTEM", "Check that this process may open /dev/nvidia*"
	case 708:
		return "PRIMARY_CONTEXT_ACTIVE", "Set the flags before the context is created"
	case 800:
		return "NOT_PERMITTED", "Check that this process may open /dev/nvidia*"
	case ErrNotSupported:
		return "NOT_SUPPORTED", ""
	case ErrSystemNotReady:
		return "SYSTEM_NOT_READY", "Start the fabric manager (systemctl start nvidia-fabricmanager)"
	case ErrDriverMismatch:
		return "SYSTEM_DRIVER_MISMATCH", mismatch
	case 804:
		return "COMPAT_NOT_SUPPORTED_ON_DEVICE", mismatch + ", or take the cuda-compat folder off the library path"
	case ErrUnknown:
		return "UNKNOWN", "After a suspend, reload nvidia_uvm (rmmod nvidia_uvm; modprobe nvidia_uvm); otherwise look for Xid in dmesg"
	default:
		return "", "Look for Xid in dmesg"
	}
}

// Error returns the code's number and name.
func (c Code) Error() string {
	if c == ErrMissingSymbol {
		return "this driver lacks the call"
	}
	if name, _ := c.explain(); name != "" {
		return fmt.Sprintf("error %d (CUDA_ERROR_%s)", int(c), name)
	}
	return fmt.Sprintf("error %d", int(c))
}

// Error is a driver call that failed.
type Error struct {
	Library string
	Call    string
	Code    Code
}

// Error names the library, the call, the code and the usual cure.
func (e *Error) Error() string {
	message := fmt.Sprintf("%s: %s: %v", e.Library, e.Call, e.Code)
	if _, cure := e.Code.explain(); cure != "" && e.Code != ErrMissingSymbol {
		message += ". " + cure
	}
	return message
}

// Unwrap returns the code.
func (e *Error) Unwrap() error { return e.Code }
