package trace

import (
	"encoding/binary"
	"fmt"
	"strings"

	"github.com/ianlancetaylor/demangle"
)

// packetBytes is the most that one packet holds.
const packetBytes = 64 << 10

// The kinds of entry, as inject/inject.h explains them.
const (
	kernelEntry uint32 = iota
	copyEntry
	memsetEntry
	nameEntry
	troubleEntry
	deviceEntry
	droppedEntry
	busyEntry
	settledEntry
	sliceEntry
	overdueEntry
)

// entry is inject.h's.
type entry struct {
	kind, name, device, stream, registers, blockSize, sharedBytes uint32
	start, duration, amount                                       uint64
	text                                                          string
}

// cutEntry takes the first entry from a packet, and reports whether that was whole.
func cutEntry(packet []byte) (e entry, rest []byte, ok bool) {
	const size = 56
	if len(packet) < size {
		return e, nil, false
	}
	short := func(i int) uint32 { return binary.NativeEndian.Uint32(packet[4*i:]) }
	long := func(i int) uint64 { return binary.NativeEndian.Uint64(packet[32+8*i:]) }
	e = entry{short(0), short(1), short(2), short(3), short(4), short(5), short(6), long(0), long(1), long(2), ""}
	if rest = packet[size:]; e.kind != nameEntry && e.kind != troubleEntry {
		return e, rest, true
	}
	if e.amount > uint64(len(rest)&^7) {
		return e, nil, false
	}
	e.text = strings.ToValidUTF8(string(rest[:e.amount]), "\uFFFD")
	return e, rest[(e.amount+7)&^7:], true
}

// uuid spells that of a deviceEntry or a sliceEntry, without its prefix.
func (e entry) uuid() string {
	id := binary.NativeEndian.AppendUint64(binary.NativeEndian.AppendUint64(nil, e.start), e.duration)
	return fmt.Sprintf("%x-%x-%x-%x-%x", id[:4], id[4:6], id[6:8], id[8:10], id[10:])
}

// copyName names a copy by CUPTI's number for its direction. A CUDA array counts as the device.
func copyName(direction uint32) string {
	switch direction {
	case 1, 3:
		return "copy to the device"
	case 2, 4:
		return "copy to the host"
	case 5, 6, 7, 8:
		return "copy within the device"
	case 10:
		return "copy to a peer"
	default:
		return "copy"
	}
}

// demangled returns a kernel's name as its source has it.
func demangled(name string) string {
	const mostBits = 15 // of its length, since a short name can unfold without end
	return demangle.Filter(name, demangle.MaxLength(mostBits))
}

// Short makes a kernel's name fit a line, by leaving out what most of them share.
func Short(name string, most int) string {
	name = strings.NewReplacer("void ", "", "at::native::", "", "(anonymous namespace)::", "", "at::", "", "c10::", "").
		Replace(name)
	if runes := []rune(name); len(runes) > most {
		return string(runes[:most-1]) + "…"
	}
	return name
}
