package kernellog

import "strings"

// setOff matches the end of a text after which a quotation can begin.
var setOff = pattern("(^|[ \"'`=:,|<({[]|\\\\n|#012)$")

// runsIntoFault reports whether a program's line ends with a fault of the kernel's, as when a crash has cut it short
// or two files were joined. A quotation is set off from the words before it, and is no newer than the line it is in.
func (l line) runsIntoFault() bool {
	const longestHead = 160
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
			return told && seconds > 0 || !setOff().MatchString(l.message[:start])
		}
	}
	return false
}
