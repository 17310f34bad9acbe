package kernellog

import (
	"bytes"
	"strings"
)

// longestHead is the most that stands before a message in its line.
const longestHead = 160

// setOff matches the end of a text after which a quotation can begin.
var setOff = pattern("(^|[ \"'`=:,|<({[]|\\\\n|#012)$")

var afterAWord = pattern(`\w $`)

// runsIntoFault reports whether a program's line ends with a fault of the kernel's, as when a crash has cut it short
// or two files were joined. A quotation is set off from the words before it, and is no newer than the line it is in.
// Within the same second, a mere space does not tell.
func (l line) runsIntoFault() bool {
	mark := max(strings.LastIndex(l.message, driverMark), strings.LastIndex(l.message, switchMark))
	if mark < 0 || !faultLike().MatchString(l.message[mark:]) {
		return false
	}
	var outer, inner position
	outer.clock, outer.seconds = readStamp(l.stamp)
	for start := max(0, mark-longestHead); start < mark; start++ {
		if l.message[start] == ' ' {
			continue
		}
		stamp, _, _ := cutStamp(l.message[start:])
		if inner.clock, inner.seconds = readStamp(stamp); inner.clock < sinceBoot {
			continue
		}
		if hasMark(unwrap(l.message[start:]).message) {
			seconds, told := outer.until(inner)
			before := l.message[:start]
			return !setOff().MatchString(before) || told && (seconds > 0 || seconds == 0 && afterAWord().MatchString(before))
		}
	}
	return false
}

// isIndented holds for the later lines of a message, which journalctl sets under its first.
func isIndented(text []byte) bool { return bytes.HasPrefix(text, []byte("                ")) }

// goesOnFromProgram reports whether an indented line belongs to a program's message that began with head.
func (l line) goesOnFromProgram(head []byte) bool {
	return !continues(strings.TrimPrefix(l.message, driverMark)) && unwrap(string(head)).ofProgram
}
