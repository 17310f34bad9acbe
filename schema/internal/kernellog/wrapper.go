package kernellog

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode"
)

// What the messages of the GPU's driver and of the NVSwitch's start with.
const (
	driverMark = "NVRM: "
	switchMark = "nvidia-nvswitch"
)

// firstUserPriority is the least that a program's record in /dev/kmsg can have.
const firstUserPriority = 8

// These are compiled on first use.
var (
	colour      = pattern("\x1b\\[[0-9;:]*m")
	priority    = pattern(`^(?:<(\d+)>|(kern|user|daemon|auth|syslog) *:[a-z]+ *:)`)
	record      = pattern(`^(\d+),\d+,(\d+),[^;]*;`)
	label       = pattern(`^(?:([\w./@-]+):|\[([a-zA-Z][\w.-]*)\] )`)
	interrupted = pattern(`\[ *\d+\.\d{6}\] (NVRM|nvidia-nvswitch)`)
	repeated    = pattern(`^message repeated (\d{1,9}) times: \[(.*?)\]?$`)
)

func pattern(text string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(text) })
}

// line is a line of a log, taken apart.
type line struct {
	host, stamp string
	// message is what is left after all that could be understood.
	message string
	count   int
	// ofProgram is set if it is certain that the kernel did not write it.
	ofProgram bool

	file     string // as grep puts it first
	tagged   bool   // as the kernel's
	uptime   bool   // is among its stamps
	ofSyslog bool   // so its first tag names the writer
}

// unwrap takes from a line what logs and tools put before a message, in any combination:
//
//	4,2210,812345678,-;                 /dev/kmsg
//	[  812.345678]                      dmesg; -r and -x put the priority first
//	[Mon Aug  3 04:05:06 2026]          dmesg -T
//	2026-08-03T04:05:06,345678+00:00    dmesg --time-format iso
//	Aug  3 04:05:06 node7 kernel:       syslog and journalctl, also with other times or no host
//	node7:   kern.log:   12:            pdsh, clush and grep
func unwrap(text string) line {
	if strings.Contains(text, "\x1b") {
		text = colour().ReplaceAllString(text, "")
	}
	if hole := strings.LastIndex(text, "\x00\x00"); hole >= 0 && strings.Trim(text[hole:], "\x00") != "" {
		text = text[hole:] // a crash has cut the line before it short
	}
	l := line{count: 1, message: strings.Trim(strings.Map(plainSpace, text), " \x00")}
	const mostParts = 16
	for range mostParts {
		l.message = strings.TrimLeft(l.message, " ")
		if l.message == "" || l.ofProgram || hasMark(l.message) || !l.takePrefix() {
			break
		}
	}
	if rest, found := strings.CutPrefix(l.message, driverMark+" "); found {
		l.message = driverMark + strings.TrimLeft(rest, " ")
	}
	l.host = strings.ToLower(cmp.Or(l.host, l.file))
	return l
}

func plainSpace(r rune) rune {
	if r == '\uFEFF' || unicode.IsSpace(r) {
		return ' '
	}
	return r
}

func hasMark(message string) bool {
	return strings.HasPrefix(message, driverMark) || strings.HasPrefix(message, switchMark)
}

func (l *line) takePrefix() bool {
	word, rest, _ := strings.Cut(l.message, " ")
	switch {
	case isKernelTag(word):
		l.message, l.tagged = rest, true
	case strings.HasPrefix(word, "kernel:"): // as rsyslog writes to terminals
		l.message, l.tagged = l.message[len("kernel:"):], true
	case strings.HasPrefix(word, "kern."), slices.Contains([]string{">", "err:", "warn:", "warning:", "crit:", "login:"},
		word):
		if strings.HasPrefix(word, "kern.log") {
			return l.takeLabel()
		}
		l.message = rest
	case isProgramTag(word), l.ofSyslog && !l.tagged && isTag(word):
		// On a console the kernel's lines break into those of programs.
		l.ofProgram = !l.uptime || l.tagged || !interrupted().MatchString(rest)
		return false
	case word == "message":
		found := repeated().FindStringSubmatch(l.message) // as rsyslog writes it
		if found == nil {
			return false
		}
		l.count, _ = strconv.Atoi(found[1])
		l.message = found[2]
	case l.stamp == "" && !l.tagged:
		return l.takePriority() || l.takeStamp() || l.takeLabel()
	default:
		return l.takeStamp()
	}
	return true
}

func isKernelTag(word string) bool {
	name, _, _ := strings.Cut(strings.TrimSuffix(strings.ToLower(word), ":"), "[")
	return isTag(word) && word != "dmesg:" && slices.Contains([]string{"kernel", "kern", "vmunix", "klogd", "dmesg",
		"unknown", "kernlog", "kmsg", "netconsole"}, name)
}

func isTag(word string) bool { return strings.IndexByte(word, ':') == len(word)-1 && word != "" }

// isProgramTag holds for the tags after which the text is surely a program's.
func isProgramTag(word string) bool {
	_, pid, _ := strings.Cut(strings.TrimSuffix(word, "]:"), "[")
	return word == "audit:" || word[0] != '[' && strings.HasSuffix(word, "]:") && isNumber(pid)
}

func isNumber(text string) bool { return text != "" && strings.Trim(text, "0123456789") == "" }

func (l *line) takePriority() bool {
	program := func(priority string) bool {
		n, err := strconv.Atoi(priority)
		return err == nil && n >= firstUserPriority
	}
	if found := priority().FindStringSubmatch(l.message); found != nil {
		l.message, l.ofProgram = l.message[len(found[0]):], program(found[1]) || found[2] != "" && found[2] != "kern"
		return true
	}
	found := record().FindStringSubmatch(l.message)
	if found == nil {
		return false
	}
	micros, _ := strconv.ParseFloat(found[2], 64)
	l.message, l.ofProgram, l.tagged = l.message[len(found[0]):], program(found[1]), true
	l.stamp = strconv.FormatFloat(micros/1e6, 'f', 6, 64)
	// The kernel writes a backslash and all that is not printable ASCII as \xNN, and escapes nothing else.
	if plain, err := strconv.Unquote(`"` + strings.ReplaceAll(l.message, `"`, `\"`) + `"`); err == nil {
		l.message = plain
	}
	return true
}

func (l *line) takeLabel() bool {
	found := label().FindStringSubmatch(l.message)
	if found == nil {
		return false
	}
	switch l.message = l.message[len(found[0]):]; {
	case found[2] != "" || strings.HasPrefix(l.message, " "):
		l.host = cmp.Or(l.host, found[1]+found[2])
	case !isNumber(found[1]):
		l.file = found[1]
	}
	return true
}

// takeStamp keeps the first time of a line, and takes the host's name that may follow one.
func (l *line) takeStamp() bool {
	stamp, rest, ofDmesg := cutStamp(l.message)
	if stamp == "" {
		return false
	}
	l.stamp, l.message = cmp.Or(l.stamp, stamp), strings.TrimLeft(rest, " ")
	l.uptime = l.uptime || ofDmesg && !strings.Contains(stamp, ":")
	host, rest, _ := strings.Cut(l.message, " ")
	tag, _, _ := strings.Cut(strings.TrimLeft(rest, " "), " ")
	if l.tagged || host == "" || tag == "" || strings.HasSuffix(host, ":") || host[0] == '[' {
		return true
	}
	if isKernelTag(tag) || isProgramTag(tag) || !ofDmesg && (isTag(tag) || strings.HasPrefix(tag, "kern.")) {
		if host != "localhost" {
			l.host = cmp.Or(l.host, host)
		} else {
			l.file = cmp.Or(l.file, host)
		}
		l.message, l.ofSyslog = rest, true
	}
	return true
}
