package kernellog

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gpusql/gpusql/schema/internal/proc"
	"github.com/gpusql/gpusql/schema/internal/reference"
)

// These keep memory flat however long the log is.
const (
	longestMessage = 1000
	longestWord    = 100
	// eventBytes is what the kept events may take, counting eventOverhead for each
	// beside its text. That is some 40,000, and fits a worker's message.
	eventBytes    = 12 << 20
	eventOverhead = 200
	// mostKinds bounds the hosts, loads, addresses and tallies. No machine comes near it.
	mostKinds = 1 << 14
)

// together is the seconds within which a fall off the bus belongs to the Xid 79 before it, or to the load after it.
const together = 60

// Log is what a log tells of NVIDIA's faults.
type Log struct {
	// Events are the last faults and each GPU's last Xid, oldest first. Dropped counts the others, which did not fit.
	Events  []Event
	Dropped int
	// Tallies sum up all the faults since the driver was last loaded, dropped ones too, by their latest.
	Tallies []Tally
}

// Tally counts the faults of one kind and action at one address.
type Tally struct {
	Latest Event
	Count  int
	// Recovered is set if the driver has written since that the GPU needs no recovery.
	Recovered bool
}

// reader takes a log line by line, in whatever order they stand.
type reader struct {
	Log
	boot time.Time
	// saved is set for a file, which may have other hosts' lines and any order. own is this host's short name.
	saved       bool
	own, domain string

	lines, section, bytes, loads int
	hosts                        map[string]*host
	uuids                        map[place]string
	xid79                        map[place]position // of one whose fall has not come yet
	tallies                      map[tallyKey]*Tally
	spared                       []Event // the last Xid of each address among those that did not fit
	last                         *Tally  // which the line lastLine has added to
	lastLine                     int
	opener                       *host           // of the last message of several lines
	aliases                      map[string]bool // two of the names that may be this host's, such as addresses
	renamed, setBack             bool            // the name or the clock of any host
	hasText, isLog               bool
	refusal                      error // of a saved log
}

// host is what is kept of one machine's lines, beside their faults.
type host struct {
	name string
	order
	// proof is this machine's first line of the kernel, or another machine's first fault.
	proof   position
	loads   []position
	opening line // of a message whose next line may follow
	opened  position
}

type place struct {
	host    *host
	address string
}

// tallyKey keeps apart whatever may lie on different sides of a load.
type tallyKey struct {
	place
	kind           Kind
	code           int
	action         reference.Action
	atProbe        bool
	clock          clock
	loads, section int
}

func (r *reader) refuse(line int, format string, args ...any) {
	if r.refusal == nil {
		r.refusal = fmt.Errorf("line %d %s", line, fmt.Sprintf(format, args...))
	}
}

// hostOf returns nil past the limit of hosts.
func (r *reader) hostOf(l line) *host {
	name := l.host
	short, domain, _ := strings.Cut(name, ".")
	switch {
	case !r.saved, short == "localhost", isNumber(short) && domain != "", strings.HasPrefix(short, r.own+"-"):
		if name != "" && len(r.aliases) < 2 {
			r.aliases[valid(name, longestWord)] = true
		}
		name = "" // which may be this host or another
	case short == r.own:
		if name, r.domain = short, cmp.Or(r.domain, domain); domain != "" && domain != r.domain {
			r.refuse(r.lines, "is of another host with the name %s: keep only the lines of the one that is meant", short)
		}
	}
	switch {
	case r.hosts[name] != nil:
	case len(r.hosts) >= mostKinds:
		r.refuse(r.lines, "is past the limit of %d hosts", mostKinds)
		return nil
	default:
		name = valid(name, longestWord)
		r.hosts[name] = cmp.Or(r.hosts[name], &host{name: name, order: order{certain: !r.saved}})
	}
	return r.hosts[name]
}

// add takes a line that may matter.
func (r *reader) add(l line) {
	r.setBack = r.setBack || strings.Contains(l.message, jumped) || strings.Contains(l.message, stepped)
	if l.ofProgram {
		r.renamed = r.renamed || strings.Contains(l.message, renamer) && strings.Contains(l.message, " to ")
		if l.runsIntoFault() {
			r.refuse(r.lines, "is a program's, but seems to run on into a fault of the kernel's: "+
				"break it in two, or delete it if it only quotes one")
		}
		return
	}
	if count, found := strings.CutPrefix(afterWord(l.message, "last "), "last message repeated "); found {
		if n, err := strconv.ParseUint(strings.TrimSuffix(count, " times"), 10, 31); err == nil && r.lastLine == r.lines-1 {
			r.last.Count, r.Events[len(r.Events)-1].Count = r.last.Count+int(n), r.Events[len(r.Events)-1].Count+int(n)
			r.lastLine = r.lines
		}
		return
	}
	if hidesFault(l.message) {
		r.refuse(r.lines, "tells of a fault in a form that gpusql does not read: "+
			"save the plain output of dmesg or journalctl -k --all")
	}
	if !hasMark(l.message) && !strings.HasPrefix(l.message, bootMark) {
		return
	}
	h := r.hostOf(l)
	if h == nil {
		return
	}
	at := l.position(r.lines)
	if h.name == "" {
		at.section = r.section
	} else if h.name != r.own {
		if h.proof.line == 0 && faultLike().MatchString(l.message) {
			h.proof = at
		}
		if r.hosts[r.own] != nil {
			return
		}
	}
	h.see(at)
	// Two messages run over several lines. /dev/kmsg gives those in one record, and other logs one by one.
	text := strings.TrimPrefix(l.message, driverMark)
	open := h
	if l.host == "" && l.stamp == "" { // dmesg and journalctl only indent the later lines
		open = cmp.Or(r.opener, h)
	}
	if open.opening.message != "" && continues(text) {
		open.opening.message = proc.Cut(open.opening.message+" "+text, longestMessage)
		return
	}
	r.closeMessage(h)
	switch {
	case strings.HasPrefix(text, probeMark), strings.HasPrefix(text, "API mismatch"):
		l.message = strings.Join(strings.Fields(driverMark+strings.ReplaceAll(text, driverMark, "")), " ")
		h.opening, h.opened, r.opener = l, at, h
	case strings.HasPrefix(text, "loading NVIDIA "), strings.HasPrefix(text, bootMark) && at.clock >= yearless:
		r.noteLoad(h, at)
	default:
		r.noteUUID(h, text)
		r.record(h, l, at)
	}
}

// afterWord drops a first word, such as a host's name, that stands before a text.
func afterWord(message, text string) string {
	if _, rest, _ := strings.Cut(message, " "); strings.HasPrefix(rest, text) {
		return rest
	}
	return message
}

// continues reports whether a line goes on from the one before it.
func continues(text string) bool {
	return slices.ContainsFunc([]string{
		"(PCI ID: ", "fallen off the bus", "installed in this system", "has the version ", "the version ",
		"this kernel module ", "but this kernel module ", "kernel module and ", "make sure that ", "components have ",
		"that this kernel module ", "have the same version",
	}, func(start string) bool { return strings.HasPrefix(text, start) })
}

func (r *reader) closeMessage(h *host) {
	if h.opening.message != "" {
		r.record(h, h.opening, h.opened)
		h.opening = line{}
	}
}

func (r *reader) noteLoad(h *host, at position) {
	if r.loads++; r.loads > mostKinds {
		r.refuse(r.lines, "is past the limit of %d loads of the driver", mostKinds)
		h.loads = h.loads[min(1, len(h.loads)):]
	}
	h.loads = append(h.loads, at)
}

// noteUUID reads "GPU at PCI:ADDRESS: GPU-…", which comes before a GPU's first Xid.
func (r *reader) noteUUID(h *host, text string) {
	const uuidLength = len("GPU-") + 36
	rest, found := strings.CutPrefix(text, "GPU at ")
	where, uuid, _ := strings.Cut(rest, ": ")
	if !found || len(uuid) != uuidLength || !strings.HasPrefix(uuid, "GPU-") || len(r.uuids) >= mostKinds {
		return
	}
	if address, ok := pciAddress(where); ok {
		r.uuids[place{h, fmt.Sprint(address, len(h.loads))}] = valid(uuid, uuidLength)
	}
}

// valid returns text that is UTF-8 within a limit, and does not keep its line in memory.
func valid(text string, limit int) string {
	return strings.Clone(proc.Cut(strings.ToValidUTF8(text, "\uFFFD"), limit))
}

func (r *reader) record(h *host, l line, at position) {
	e, ok := recognise(l.message)
	if e.host, e.at, e.Count = h, at, l.count; !ok || r.repeatsXid79(e) {
		return
	}
	e.Stamp, e.ProcessName = valid(l.stamp, longestWord), valid(e.ProcessName, longestWord)
	if len(r.uuids) > 0 {
		e.UUID = r.uuids[place{h, fmt.Sprint(e.Address, len(h.loads))}]
	}
	key := tallyKey{place{h, e.Address}, e.Kind, e.Code, e.Action, e.atProbe, at.clock, len(h.loads), at.section}
	t := r.tallies[key]
	if t == nil {
		if t = (&Tally{Latest: e}); len(r.tallies) < mostKinds {
			r.tallies[key] = t
		} else {
			r.refuse(r.lines, "is past the limit of %d kinds of fault", mostKinds)
		}
	}
	if seconds, told := t.Latest.at.until(at); h.certain || !told || seconds >= 0 {
		t.Latest = e
	}
	t.Count, r.last, r.lastLine = t.Count+e.Count, t, r.lines
	e.Message = valid(l.message, longestMessage)
	r.keep(e)
}

func (r *reader) keep(e Event) {
	const mostSpared = 256
	r.Events, r.bytes = append(r.Events, e), r.bytes+e.size()
	for r.bytes > eventBytes {
		oldest := r.Events[0]
		r.Events, r.bytes, r.Dropped = r.Events[1:], r.bytes-oldest.size(), r.Dropped+1
		if r.spared = slices.DeleteFunc(r.spared, oldest.follows); oldest.Kind == Xid && len(r.spared) < mostSpared {
			r.spared = append(r.spared, oldest)
		}
	}
}

func (e Event) follows(earlier Event) bool {
	return e.Kind == Xid && e.Address == earlier.Address && e.host == earlier.host
}

func (e Event) size() int { return eventOverhead + len(e.Stamp) + len(e.ProcessName) + len(e.Message) }

// repeatsXid79 reports whether an event is the fall off the bus that an Xid has just told of.
func (r *reader) repeatsXid79(e Event) bool {
	where := place{e.host, e.Address}
	earlier, found := r.xid79[where]
	switch {
	case e.Kind == Xid && e.Code == xidFallenOffBus && len(r.xid79) < mostKinds:
		r.xid79[where] = e.at
	case e.Kind == FallenOffBus && !e.atProbe:
		delete(r.xid79, where)
		seconds, told := earlier.until(e.at)
		loaded := len(e.host.loads) > 0 && e.host.loads[len(e.host.loads)-1].line > earlier.line
		return found && !loaded && (!told || seconds >= 0 && seconds <= together)
	}
	return false
}
