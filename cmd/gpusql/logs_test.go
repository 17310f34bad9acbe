package main

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gpusql/gpusql/internal/testenv"
)

// mangledLog has one fatal Xid after a load of the driver, in some of the shapes that people's logs take.
func mangledLog(random *rand.Rand, own string) string {
	boot := time.Date(2026, 12, 31, 23, 0, 0, 0, time.UTC).Add(-time.Duration(random.IntN(2)) * 4000 * time.Hour)
	wrappers := []func(at time.Time, host, text string) string{
		func(at time.Time, _, text string) string {
			return fmt.Sprintf("[%12.6f] %s", at.Sub(boot).Seconds(), text)
		},
		func(at time.Time, _, text string) string {
			return fmt.Sprintf("4,1,%d,-;%s", at.Sub(boot).Microseconds(), text)
		},
		func(at time.Time, _, text string) string { return "[" + at.Format(time.ANSIC) + "] " + text },
		func(at time.Time, host, text string) string {
			return at.Format(time.Stamp) + " " + host + " kernel: " + text
		},
		func(at time.Time, host, text string) string {
			return at.Format(time.RFC3339) + " " + host + " kernel: " + text
		},
		func(at time.Time, host, text string) string { return fmt.Sprintf("%d,%s,%q", at.Unix(), host, text) },
		func(at time.Time, host, text string) string {
			return fmt.Sprintf(`{"t":%d,"h":%q,"MESSAGE":%q}`, at.Unix(), host, text)
		},
	}
	prefixes := []string{"", "", "", "HOST: ", "[HOST] ", "kern.log:", "17:", "> ", "HOST | ", "<4>", "\t"}
	wrap, prefix := wrappers[random.IntN(len(wrappers))], prefixes[random.IntN(len(prefixes))]
	names := strings.Contains(prefix+wrap(boot, "HOST", ""), "HOST")
	const load = "NVRM: loading NVIDIA UNIX x86_64 Kernel Module  580.178.04"
	var lines []string
	at := boot
	add := func(host, text string) {
		at = at.Add(time.Duration(random.IntN(3)*random.IntN(5000)) * time.Second)
		lines = append(lines, strings.ReplaceAll(prefix, "HOST", host)+wrap(at, host, text))
	}
	// The host is a stranger, this machine, or this machine until it is renamed.
	naming := [][2]string{{"n1", "n1"}, {own, own}, {"n1", own}}[random.IntN(3)]
	others := []string{"n2", "localhost"}
	if random.IntN(5) == 0 {
		naming, others = [2]string{"10.0.0.1", "10.0.0.1"}, []string{"10.0.0.2", "localhost"}
	}
	const fault = "NVRM: Xid (PCI:0000:18:00): 79, GPU has fallen off the bus."
	for i, text := range []string{"Linux version 6.8", load, fault, "eth0: up"} {
		host := naming[i/3]
		add(host, text)
		if text == fault && strings.Contains(lines[0], " kernel: ") && random.IntN(3) == 0 { // a crash cuts a line short
			before := strings.Replace(wrap(at.Add(-time.Second), host, "Accepted publickey for ada"), "kernel", "sshd[12]", 1)
			lines[len(lines)-1] = strings.ReplaceAll(prefix, "HOST", host) + before[:random.IntN(len(before))] + wrap(at, host, text)
		}
		for range random.IntN(3) {
			if add(host, "usb 1-1: new device"); names {
				add(others[random.IntN(2)], load)
			}
		}
	}
	if random.IntN(2) == 0 {
		slices.Reverse(lines)
	}
	turn := random.IntN(2) * random.IntN(len(lines))
	text := strings.Join(slices.Concat(lines[turn:], lines[:turn]), []string{"\n", "\r\n"}[random.IntN(2)])
	return strings.ReplaceAll(text, " ", []string{" ", " ", "\u00a0"}[random.IntN(3)])
}

func TestNoShapeOfALogHidesItsFault(t *testing.T) {
	t.Parallel()
	machine := testenv.NewMachine(t, "h100", "nvmlDeviceGetPciInfo_v3 * = 00000000:18:00.0", "nvmlDeviceGetFieldValues * 230 0 = !3")
	log, found := t.TempDir()+"/log", 0
	own, err := os.Hostname()
	testenv.Must(t, err)
	const logs = 300
	for seed := range uint64(testenv.Rounds(logs)) {
		text := mangledLog(rand.New(rand.NewPCG(seed, 0)), own)
		switch got := try(command(t, machine.Variables(), "check", "--kernel-log", testenv.Write(t, log, text))); got.code {
		case 4:
			found++
		case 3:
		default:
			t.Errorf("seed %d: %+v for\n%s", seed, got, text)
		}
	}
	if found < testenv.Rounds(logs)/5 {
		t.Errorf("only %d logs were understood", found)
	}
}
