package kernellog

import (
	"math"
	"strconv"
	"strings"
	"time"
)

// cutStamp takes a time from the start of a text. The caller's id in brackets, as in [ T1234], passes for one.
func cutStamp(text string) (stamp, rest string, ofDmesg bool) {
	if text[0] == '[' {
		inside, rest, closed := strings.Cut(text[1:], "]")
		inside = strings.TrimSpace(inside)
		caller := len(inside) > 1 && (inside[0] == 'T' || inside[0] == 'C') && isNumber(inside[1:])
		if closed && (caller || strings.Contains(inside, ":") && !strings.Contains(inside, "\x00") ||
			inside != "" && strings.Trim(inside, "0123456789.+<> ") == "") {
			return inside, rest, true
		}
		return "", text, false
	}
	first, rest, _ := strings.Cut(text, " ")
	seconds, fraction, _ := strings.Cut(first, ".")
	if len(first) > 18 && first[10] == 'T' && isNumber(first[:4]) || len(seconds) == 10 && isNumber(seconds+fraction) {
		return first, rest, strings.Contains(first, ",")
	}
	rest = text
	for range 4 { // the words of a date, in any language, and then the time of day
		var word string
		word, rest, _ = strings.Cut(strings.TrimLeft(rest, " "), " ")
		if len(word) >= 8 && word[2] == ':' && word[5] == ':' && isNumber(word[:2]) {
			if zone, after, _ := strings.Cut(rest, " "); strings.Count(text[:len(text)-len(rest)], "-") == 2 && isZone(zone) {
				rest = after
			}
			return strings.TrimSpace(text[:len(text)-len(rest)]), rest, false
		} else if strings.ContainsAny(word, ":[") {
			break
		}
	}
	return "", text, false
}

func isZone(word string) bool {
	return len(word) > 2 && len(word) < 6 && strings.Trim(word, "ABCDEFGHIJKLMNOPQRSTUVWXYZ") == ""
}

// clock is what a stamp counts by.
type clock int

const (
	noClock   clock = iota
	illegible       // such as a date in another language
	sinceBoot
	yearless
	calendar
)

// position is where a line stands in a log, and in time.
type position struct {
	clock   clock
	seconds float64
	// shiftable is set for a date that summer time or the setting of the clock may have put out of order.
	shiftable bool
	line      int
	section   int // of a log that is put together from several, each under a heading
}

func (l line) position(number int) position {
	at := position{line: number, shiftable: l.uptime || !strings.Contains(l.stamp, "T") || strings.Contains(l.stamp, " ")}
	at.clock, at.seconds = readStamp(l.stamp)
	return at
}

// layouts have a year. Go takes a fraction after the seconds in any of them.
var layouts = []string{
	time.RFC3339, "2006-01-02T15:04:05-0700", time.ANSIC, "2006-01-02T15:04:05", time.DateTime,
	"2006-01-02 15:04:05Z07:00",
	"Mon 2006-01-02 15:04:05 MST",
}

func readStamp(stamp string) (clock, float64) {
	const firstUnixTime = 1e9 // which no machine has been up for
	if stamp == "" {
		return noClock, 0
	}
	if first, _, _ := strings.Cut(stamp, " "); !strings.ContainsAny(stamp, ":+") {
		switch seconds, err := strconv.ParseFloat(first, 64); {
		case err == nil && seconds >= firstUnixTime:
			return calendar, seconds
		case err == nil:
			return sinceBoot, seconds
		}
	}
	seconds := func(t time.Time) float64 { return float64(t.Unix()) + float64(t.Nanosecond())/1e9 }
	if !isNumber(stamp[:1]) {
		if t, err := time.Parse(time.Stamp, stamp); err == nil {
			return yearless, seconds(inPastYear(t))
		}
	}
	for _, layout := range layouts {
		if t, err := time.ParseInLocation(layout, stamp, time.Local); err == nil {
			if zone, offset := t.Zone(); strings.HasSuffix(layout, "MST") && offset == 0 && zone != "UTC" && zone != "GMT" {
				break // Go makes up a zone that it does not know
			}
			return calendar, seconds(t)
		}
	}
	return illegible, 0
}

// inPastYear places a date of the year 0 in the twelve months that end tomorrow, which allows for any zone.
func inPastYear(t time.Time) time.Time {
	_, month, tomorrow := time.Now().AddDate(0, 0, 1).Date()
	if t.Before(time.Date(0, month, tomorrow+1, 0, 0, 0, 0, time.UTC)) {
		return t
	}
	return t.Add(-366 * day * time.Second)
}

// time is zero where it would be a guess: if the stamp has no year, or counts from a boot that is not known.
func (m position) time(boot time.Time) time.Time {
	switch {
	case m.clock == calendar:
		return time.UnixMicro(int64(math.Round(m.seconds * 1e6)))
	case m.clock == sinceBoot && !boot.IsZero():
		return boot.Add(time.Duration(m.seconds * float64(time.Second)))
	default:
		return time.Time{}
	}
}

const day = 24 * 60 * 60

// until returns the seconds to another position, and whether the stamps tell.
func (m position) until(other position) (float64, bool) {
	return other.seconds - m.seconds, m.clock == other.clock && m.clock >= sinceBoot
}

// order is what is known of the order of one host's lines.
type order struct {
	certain           bool // as the kernel gives them
	setBack           bool // as the log says of a clock
	forward, backward int  // steps of the stamps from line to line
	last              position
}

func (o *order) see(m position) {
	switch seconds, told := o.last.until(m); {
	case told && seconds > 0:
		o.forward++
	case told && seconds < 0:
		o.backward++
	}
	if m.clock >= sinceBoot {
		o.last = m
	}
}

// reversed takes two steps back, since a reboot or a new year can give one.
func (o *order) reversed() bool { return !o.certain && o.forward == 0 && o.backward > 1 }

// precedes reports whether one line was written before another. It is unclear if the log can be read both ways.
// Dates decide. Stamps that begin anew with each boot or year must be borne out by the order of the lines.
func (o *order) precedes(a, b position) (yes, unclear bool) {
	const sameSeason, mostShift = 60 * day, 15 * 60 * 60
	byLine, steady := a.line < b.line != o.reversed(), o.backward == 0 || o.reversed()
	seconds, told := a.until(b)
	near := a.clock == yearless && math.Abs(seconds) < sameSeason
	switch {
	case o.certain:
		return byLine, false
	case a.section != b.section:
		return false, byLine || told && seconds > 0
	case a.clock == noClock && b.clock == noClock:
		return byLine, false
	case !told:
		return false, byLine
	case a.clock == calendar:
		unclear = seconds > 0 && !byLine && (o.setBack || seconds < mostShift && (a.shiftable || b.shiftable))
		return seconds > 0 && !unclear, unclear
	case seconds == 0, seconds < 0 && (near || !byLine):
		return false, false
	default:
		yes = byLine && seconds > 0 && (near || a.clock == sinceBoot && steady)
		return yes, !yes
	}
}
