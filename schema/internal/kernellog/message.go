package kernellog

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/gpusql/gpusql/schema/internal/reference"
)

// Kind is the value of gpu_events.kind.
type Kind string

// The kinds.
const (
	Xid             Kind = "xid"
	SXid            Kind = "sxid"
	FallenOffBus    Kind = "fallen_off_bus"
	InitFailed      Kind = "init_failed"
	VersionMismatch Kind = "version_mismatch"
)

// The Xids whose lines need more than their number to be understood.
const (
	xidFallenOffBus = 79
	xidFirstNVLink  = 144
	xidLastNVLink   = 150
	// XidRecovery tells that the recovery which the driver asks for has changed.
	XidRecovery = 154
)

// Event is one fault. What its line does not tell is zero.
type Event struct {
	Kind Kind
	// Code is the number of an Xid or an SXid.
	Code int
	// Address is a GPU's, or for an SXid the switch's, as sysfs spells it.
	Address string
	// UUID is what the log last said of that address.
	UUID        string
	PID         int
	ProcessName string
	// Instance is the MIG GPU instance, if HasInstance.
	Instance    int
	HasInstance bool
	Action      reference.Action
	Message     string

	// Stamp is the time as the log writes it.
	Stamp string
	Time  time.Time
	// Current is set if the driver has not been loaded again since.
	Current bool
	load    int
}

// recognise returns the fault that a message tells of, if any.
func recognise(message string) (Event, bool) {
	text, fromDriver := strings.CutPrefix(message, driverMark)
	if !fromDriver {
		_, text, _ = strings.Cut(message, ": ")
		rest, ok := strings.CutPrefix(text, "SXid (")
		if !ok {
			return Event{}, false
		}
		return switchFault(rest)
	}
	if rest, ok := strings.CutPrefix(text, "Xid ("); ok {
		return xid(rest)
	}
	if strings.HasPrefix(text, "API mismatch") {
		return Event{Kind: VersionMismatch, Action: reference.Reboot}, true
	}
	for _, lead := range []string{"The NVIDIA GPU ", "GPU at ", "GPU "} {
		rest, ok := strings.CutPrefix(text, lead)
		if !ok {
			continue
		}
		word, _, _ := strings.Cut(rest, " ")
		address, ok := pciAddress(word)
		switch {
		case strings.Contains(rest, "fallen off the bus"):
			return Event{Kind: FallenOffBus, Address: address, Action: reference.Reboot}, ok
		case strings.Contains(rest, "RmInitAdapter failed"):
			return Event{Kind: InitFailed, Address: address, Action: reference.Investigate}, ok
		}
	}
	return Event{}, false
}

// pciAddress spells an address as sysfs does. An Xid's lacks its function.
func pciAddress(text string) (string, bool) {
	text, function, hasFunction := strings.Cut(strings.TrimRight(strings.TrimPrefix(text, "PCI:"), ":,"), ".")
	if !hasFunction {
		function = "0"
	}
	parts := append(strings.SplitN(text, ":", 4), function)
	var numbers [4]uint64
	if len(parts) != len(numbers) {
		return "", false
	}
	for i, bits := range []int{32, 8, 5, 3} {
		var err error
		if numbers[i], err = strconv.ParseUint(parts[i], 16, bits); err != nil {
			return "", false
		}
	}
	return fmt.Sprintf("%04x:%02x:%02x.%x", numbers[0], numbers[1], numbers[2], numbers[3]), true
}

// numbered reads "ADDRESS [GPU-I:N ...]): CODE, DETAIL".
func numbered(kind Kind, text string) (e Event, detail string, ok bool) {
	place, rest, _ := strings.Cut(text, "): ")
	address, instances, _ := strings.Cut(place, " ")
	code, detail, _ := strings.Cut(rest, ",")
	n, err := strconv.ParseUint(code, 10, 31)
	e = Event{Kind: kind, Code: int(n)}
	e.Address, ok = pciAddress(address)
	if instance, found := strings.CutPrefix(instances, "GPU-I:"); found {
		instance, _, _ = strings.Cut(instance, " ")
		id, err := strconv.ParseUint(instance, 10, 31)
		e.Instance, e.HasInstance = int(id), err == nil
	}
	return e, strings.TrimSpace(detail), ok && err == nil
}

// switchFault passes over the lines that follow an SXid's first, such as "Severity 1 ...".
func switchFault(text string) (Event, bool) {
	e, detail, ok := numbered(SXid, text)
	switch {
	case strings.HasPrefix(detail, "Fatal"):
		e.Action = reference.ResetGPU
	case strings.HasPrefix(detail, "Non-fatal"):
		e.Action = reference.Ignore
	case strings.HasPrefix(detail, "Severity"), strings.HasPrefix(detail, "Data"):
		return e, false
	default:
		e.Action = reference.Investigate
	}
	return e, ok
}

// xid takes what decides the action from the end of the line, since a process
// picks its own name, and that stands before.
func xid(text string) (Event, bool) {
	e, detail, ok := numbered(Xid, text)
	if rest, found := strings.CutPrefix(detail, "pid="); found {
		pid, rest, _ := strings.Cut(rest, ", ")
		if n, err := strconv.ParseUint(pid, 10, 31); err == nil {
			e.PID = int(n)
		}
		rest, found = strings.CutPrefix(rest, "name=")
		if found && !strings.HasPrefix(rest, "<unknown>,") {
			e.ProcessName, _, _ = strings.Cut(rest, ", ")
		}
	}
	e.Action = reference.LookupXid(e.Code).Action
	switch {
	case e.Code == XidRecovery:
		const mark = " to 0x"
		if at := strings.LastIndex(detail, mark); at >= 0 {
			wanted, _, _ := strings.Cut(detail[at+len(mark):], " ")
			e.Action = recoveryAction(wanted)
		}
	case e.Code >= xidFirstNVLink && e.Code <= xidLastNVLink:
		fatal, harmless := strings.LastIndex(detail, " Fatal "), strings.LastIndex(detail, " Nonfatal ")
		if fatal > harmless {
			e.Action = reference.ResetGPU
		} else if harmless >= 0 {
			e.Action = reference.Ignore
		}
	}
	return e, ok
}

func recoveryAction(hex string) reference.Action {
	number, err := strconv.ParseInt(hex, 16, 64)
	if err != nil {
		return reference.Investigate
	}
	return reference.LookupRecovery(number).Action
}
