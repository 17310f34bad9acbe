package kernellog

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/gpusql/gpusql/schema/internal/reference"
)

// finish keeps this machine's faults, and works out which of them have come since the driver was last loaded.
func (r *reader) finish() {
	for _, name := range slices.Sorted(maps.Keys(r.hosts)) {
		r.closeMessage(r.hosts[name])
		r.hosts[name].setBack = r.setBack
	}
	for _, e := range r.Events {
		r.spared = slices.DeleteFunc(r.spared, e.follows)
	}
	r.Events, r.Dropped = append(r.spared, r.Events...), r.Dropped-len(r.spared)
	chosen := r.chooseHost()
	foreign := func(e Event) bool { return e.host != chosen && e.host.name != "" }
	r.Events = slices.DeleteFunc(r.Events, foreign)
	for i := range r.Events {
		r.settle(&r.Events[i], chosen)
	}
	slices.SortStableFunc(r.Events, r.byAge())

	var current []Tally
	for _, t := range r.tallies {
		if !foreign(t.Latest) {
			if r.settle(&t.Latest, chosen); t.Latest.Current {
				current = append(current, *t)
			}
		}
	}
	older := r.byAge()
	slices.SortFunc(current, func(a, b Tally) int { return older(a.Latest, b.Latest) })
	r.Tallies = merged(withRecoveries(current))
}

// chooseHost returns the machine that the log is about: this one, or else the only one. Lines that name none count too.
func (r *reader) chooseHost() *host {
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(r.hosts)), func(name string) bool { return name == "" })
	for key := range r.tallies {
		if key.host.name == "" && len(r.aliases) > 1 {
			r.refuseHosts(slices.Sorted(maps.Keys(r.aliases)))
		}
	}
	switch {
	case r.own != "" && r.hosts[r.own] != nil:
		for _, name := range names {
			r.ruleOutRename(r.hosts[name])
		}
		return r.hosts[r.own]
	case len(names) == 1:
		return r.hosts[names[0]]
	case len(names) > 1 && len(r.tallies) > 0:
		r.refuseHosts(names)
	}
	return nil
}

func (r *reader) refuseHosts(names []string) {
	r.refusal = cmp.Or(r.refusal, fmt.Errorf("has the lines of several hosts (%.80q), and none is this one, %s: "+
		"keep only the lines of the one that is meant", strings.Join(names, ", "), r.own))
}

// ruleOutRename refuses the log if another host with a fault may be this machine under another name. It is taken not
// to be if this machine's kernel wrote under today's name before it, or loaded the driver, and no rename is logged.
func (r *reader) ruleOutRename(other *host) {
	own := r.hosts[r.own]
	seconds, told := own.proof.until(other.proof)
	apart := !r.renamed && (len(own.loads) > 0 || told && seconds > 0)
	if other != own && other.proof.line > 0 && !apart {
		r.refuse(other.proof.line, "has a fault of %s, and the log does not tell whether that is another name of "+
			"this host, %s: keep only the lines of the one that is meant", other.name, r.own)
	}
}

// settle dates an event, and holds it against the loads of the driver.
func (r *reader) settle(e *Event, chosen *host) {
	e.Time, e.Current = e.at.time(r.boot), true
	later, doubt := 0, 0
	for _, load := range e.host.loads {
		yes, unclear := e.host.precedes(e.at, load)
		seconds, told := e.at.until(load)
		// The driver writes that it has been loaded only after it has probed the GPUs.
		if yes {
			later++
			e.Current = e.Current && e.atProbe && later == 1 && (!told || seconds <= together)
		} else if unclear {
			doubt = load.line
		}
	}
	if nameless := r.hosts[""]; e.host == chosen && nameless != nil { // which may be this host or another
		for _, load := range nameless.loads {
			if load.section = 0; e.Current {
				if yes, unclear := e.host.precedes(e.at, load); yes || unclear {
					doubt = load.line
				}
			}
		}
	}
	if e.Current && doubt > 0 {
		r.refuse(e.at.line, "has a fault, and the log does not tell whether that came before the load of the driver "+
			"in line %d: keep only one boot of one host, or save it with dates (dmesg --time-format iso)", doubt)
	}
}

// byAge orders events by their dates if all have one, and else as the log does.
func (r *reader) byAge() func(a, b Event) int {
	dated, reversed := r.saved, false
	for _, t := range r.tallies {
		dated, reversed = dated && t.Latest.at.clock == calendar, reversed || t.Latest.host.reversed()
	}
	return func(a, b Event) int {
		byLine := cmp.Compare(a.at.line, b.at.line)
		if reversed {
			byLine = -byLine
		}
		if dated {
			return cmp.Or(cmp.Compare(a.at.seconds, b.at.seconds), byLine)
		}
		return byLine
	}
}

// withRecoveries applies the driver's words on recovery, of which only the latest stands.
func withRecoveries(tallies []Tally) (standing []Tally) {
	words := map[place][]Event{}
	for _, t := range tallies {
		if e := t.Latest; e.Kind == Xid && e.Code == XidRecovery {
			words[place{e.host, e.Address}] = append(words[place{e.host, e.Address}], e)
		}
	}
	for _, t := range tallies {
		e, outdated := t.Latest, false
		for _, word := range words[place{e.host, e.Address}] {
			if later, _ := e.host.precedes(e.at, word.at); later && word.at != e.at {
				t.Recovered, outdated = word.Action == reference.Ignore, e.Kind == Xid && e.Code == XidRecovery
			}
		}
		if !outdated {
			standing = append(standing, t)
		}
	}
	return standing
}

// merged adds up the tallies that were kept apart only for their place in the log. The oldest come first.
func merged(tallies []Tally) (all []Tally) {
	seen := map[tallyKey]int{}
	for _, t := range slices.Backward(tallies) {
		key := tallyKey{place: place{address: t.Latest.Address}, kind: t.Latest.Kind, code: t.Latest.Code,
			action: t.Latest.Action}
		if at, found := seen[key]; found {
			all[at].Count, all[at].Recovered = all[at].Count+t.Count, all[at].Recovered && t.Recovered
		} else {
			seen[key], all = len(all), append(all, t)
		}
	}
	slices.Reverse(all)
	return all
}
