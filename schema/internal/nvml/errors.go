package nvml

import (
	"errors"
	"fmt"

	gonvml "github.com/NVIDIA/go-nvml/pkg/nvml"
)

// The kinds of failure, for errors.Is. One of no kind is the driver's own fault.
var (
	ErrNotFound     = errors.New("the NVIDIA management library (NVML) was not found")
	ErrNotOffered   = errors.New("not offered by this GPU or driver")
	ErrNoPermission = errors.New("no permission")
	ErrLost         = errors.New("the GPU is lost")
	ErrTimeout      = errors.New("the GPU did not answer in time")
)

// Withheld reports whether err only means that there is no value for us.
func Withheld(err error) bool {
	return errors.Is(err, ErrNotOffered) || errors.Is(err, ErrNoPermission)
}

// Error is an NVML call that failed.
type Error struct {
	library string
	call    string
	code    gonvml.Return
}

// explain returns the code's meaning, its kind and its usual cure.
func (e *Error) explain() (meaning, cure string, kind error) {
	switch e.code {
	case gonvml.ERROR_UNINITIALIZED:
		return "not initialized", "", nil
	case gonvml.ERROR_INVALID_ARGUMENT:
		return "invalid argument", "", ErrNotOffered
	case gonvml.ERROR_NOT_SUPPORTED:
		return "not supported", "", ErrNotOffered
	case gonvml.ERROR_NO_PERMISSION:
		return "no permission", "Check that this process may open /dev/nvidia*", ErrNoPermission
	case gonvml.ERROR_NOT_FOUND:
		return "not found", "", ErrNotOffered
	case gonvml.ERROR_INSUFFICIENT_POWER:
		return "insufficient power", "Check the GPU's power cables", nil
	case gonvml.ERROR_DRIVER_NOT_LOADED:
		return "driver not loaded", "Load the kernel module (modprobe nvidia)", nil
	case gonvml.ERROR_FUNCTION_NOT_FOUND:
		return "this driver lacks the call", "", ErrNotOffered
	case gonvml.ERROR_GPU_IS_LOST:
		return "GPU is lost", "It has fallen off the bus: look for Xid 79 in dmesg, and reboot", ErrLost
	case gonvml.ERROR_RESET_REQUIRED:
		return "reset required", "Reset the GPU (nvidia-smi -r), or reboot", nil
	case gonvml.ERROR_OPERATING_SYSTEM:
		return "blocked by the operating system", "Check the device cgroup of this container or job", ErrNoPermission
	case gonvml.ERROR_LIB_RM_VERSION_MISMATCH:
		return "driver/library version mismatch", "This is usual after a driver upgrade: reboot", nil
	case gonvml.ERROR_NO_DATA:
		return "no data", "", ErrNotOffered
	case gonvml.ERROR_ARGUMENT_VERSION_MISMATCH, gonvml.ERROR_DEPRECATED:
		return "this driver lacks this form of the call", "", ErrNotOffered
	default:
		return "unknown error", "A container that has lost its GPUs needs a restart; otherwise look for Xid in dmesg", nil
	}
}

// Error names the library, the call, the code and the usual cure.
func (e *Error) Error() string {
	message := e.library + ": " + Reason(e)
	if _, cure, _ := e.explain(); cure != "" {
		message += ". " + cure
	}
	return message
}

// Unwrap returns the kind of failure.
func (e *Error) Unwrap() error {
	_, _, kind := e.explain()
	return kind
}

// Reason is the short form of err: the call and what it answered.
func Reason(err error) string {
	e, ok := errors.AsType[*Error](err)
	if !ok {
		return err.Error()
	}
	meaning, _, _ := e.explain()
	return fmt.Sprintf("%s: error %d (%s)", e.call, int(e.code), meaning)
}
