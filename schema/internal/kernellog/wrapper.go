package kernellog

import (
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"
)

// What the messages of the GPU's driver and of the NVSwitch's start with.
const (
	driverMark = "NVRM: "
	switchMark = "nvidia-nvswitch"
)

// firstUserPriority is the least that a program's record in /dev/kmsg can have.
const firstUserPriority = 8

// colour matches what dmesg and journalctl colour their lines with. It is compiled on first use.
var colour = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile("\x1b\\[[0-9;:]*m") })

// unwrap parts a line into its stamp and its message. It is not ok if another
// program wrote the line, or if NVIDIA's mark only stands inside other text.
//
//	4,2210,812345678,-;MESSAGE                           /dev/kmsg
//	[  812.345678] MESSAGE                               dmesg; -r and -x put the priority first
//	[Mon Aug  3 04:05:06 2026] MESSAGE                   dmesg -T
//	2026-08-03T04:05:06,345678+00:00 MESSAGE             dmesg --time-format iso
//	Aug  3 04:05:06 node7 kernel: [  812.345678] MESSAGE syslog and journalctl, also with an ISO time or no host
func unwrap(line string) (stamp, message string, ok bool) {
	if strings.Contains(line, "\x1b") {
		line = colour().ReplaceAllString(line, "")
	}
	at := markAt(line)
	head, message := strings.Trim(line[:at], "\uFEFF \t\x00"), strings.TrimRight(line[at:], " \t")
	if fields, raw := strings.CutSuffix(head, ";"); raw {
		return unwrapRecord(fields, message)
	}
	if priority, rest, found := strings.Cut(head, ">"); found && head[0] == '<' {
		if !kernelPriority(priority[1:]) {
			return "", "", false
		}
		head = rest
	} else if parts := strings.SplitN(head, ":", 3); len(parts) == 3 && strings.TrimSpace(parts[0]) == "kern" {
		head = strings.TrimSpace(parts[2])
	}
	if before, after, found := strings.Cut(" "+head, " kernel:"); found {
		stamp, after = withoutHost(strings.TrimSpace(before)), strings.TrimSpace(after)
		if count, repeated := strings.CutPrefix(after, "message repeated "); repeated { // rsyslog's "N times: [ MESSAGE]"
			_, after, _ = strings.Cut(count, " times: [")
			message = strings.TrimSuffix(message, "]")
		}
		_, ok = bracketed(strings.TrimSpace(after))
		return strings.Trim(stamp, "[ ]"), message, ok && (stamp == "" || onlyTime(stamp))
	}
	if stamp, ok = bracketed(head); ok {
		return stamp, message, true
	}
	return head, message, !strings.Contains(head, " ") && onlyTime(head)
}

// markAt returns where the first of NVIDIA's marks begins in a line that has one.
func markAt(line string) int {
	at := strings.Index(line, driverMark)
	if other := strings.Index(line, switchMark); at < 0 || other >= 0 && other < at {
		return other
	}
	return at
}

// withoutHost drops the host's name from after a stamp, if it is there.
func withoutHost(text string) string {
	last := strings.LastIndexByte(text, ' ')
	if last < 0 || strings.ContainsAny(text[last:], ":]") {
		return text
	}
	return text[:last]
}

func kernelPriority(text string) bool {
	priority, err := strconv.Atoi(text)
	return err == nil && priority < firstUserPriority
}

func unwrapRecord(fields, message string) (stamp, unescaped string, ok bool) {
	parts := strings.SplitN(fields, ",", 4)
	if len(parts) < 4 || !kernelPriority(parts[0]) || strings.Contains(parts[3], ";") {
		return "", "", false
	}
	micros, err := strconv.ParseUint(parts[2], 10, 63)
	// The kernel writes a backslash and all that is not printable ASCII as \xNN, and escapes nothing else.
	if plain, err := strconv.Unquote(`"` + strings.ReplaceAll(message, `"`, `\"`) + `"`); err == nil {
		message = plain
	}
	return strconv.FormatFloat(float64(micros)/1e6, 'f', 6, 64), message, err == nil
}

// bracketed returns the first of some parts in brackets, if the text holds nothing else.
func bracketed(text string) (first string, ok bool) {
	for text != "" {
		inside, rest, closed := strings.Cut(text[1:], "]")
		if text[0] != '[' || !closed {
			return "", false
		}
		if first == "" {
			first = strings.TrimSpace(inside)
		}
		text = strings.TrimSpace(rest)
	}
	return first, true
}

// onlyTime reports whether text could be a time and no more. Another program's tag would end in a colon.
func onlyTime(text string) bool {
	return strings.ContainsAny(text, "0123456789") && !strings.HasSuffix(text, ":") && !strings.Contains(text, ": ")
}

// layouts have a year, and all but dmesg -T's a zone. Go takes a fraction after the seconds in any of them.
var layouts = []string{time.RFC3339, "2006-01-02T15:04:05-0700", time.ANSIC}

// date returns the time of a stamp, or zero where it would be a guess: if the
// stamp has no year, or counts from a boot that is not known.
func date(stamp string, boot time.Time) time.Time {
	if seconds, err := strconv.ParseFloat(stamp, 64); err == nil && !boot.IsZero() {
		return boot.Add(time.Duration(seconds * float64(time.Second)))
	}
	for _, layout := range layouts {
		if t, err := time.ParseInLocation(layout, stamp, time.Local); err == nil {
			return t
		}
	}
	return time.Time{}
}

// apart reports whether two stamps are known to be more than some time apart.
func apart(earlier, later string, limit time.Duration) bool {
	some := func(stamp string) time.Time {
		if t, err := time.Parse(time.Stamp, stamp); err == nil {
			return t
		}
		return date(stamp, time.Unix(0, 0))
	}
	a, b := some(earlier), some(later)
	return !a.IsZero() && !b.IsZero() && b.Sub(a).Abs() > limit
}
