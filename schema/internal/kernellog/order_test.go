package kernellog

import (
	"strings"
	"testing"
	"testing/synctest"
)

// TestWhatStands gives logs in short: LOAD, XID, PROBE and SOUND stand for messages, and | for a line's end.
func TestWhatStands(t *testing.T) {
	synctest.Test(t, testWhatStands) // in which it is the first of January
}

func testWhatStands(t *testing.T) {
	words := strings.NewReplacer("|", "\n", "LOAD", "NVRM: loading NVIDIA UNIX x86_64 Kernel Module  580.178.04",
		"XID", strings.TrimSpace(xid79), "SOUND", "NVRM: Xid (PCI:0000:2a:00): 154, changed from 0x1 (Reset) to 0x0 (None)",
		"PROBE", "NVRM: The NVIDIA GPU 0000:e4:00.0\n NVRM: (PCI ID: 10de:2330) installed in this system has\n"+
			" NVRM: fallen off the bus and is not responding to commands.",
		"T4", "2026-03-01T04:00:00+0000", "T5", "2026-03-01T05:00:00+0000", "T6", "2026-03-01T06:00:00+0000")
	for want, logs := range map[string][]string{
		"stands": {
			"T5 n1 kernel: XID|T4 n1 kernel: LOAD", "T5 me kernel: XID|T6 n2 kernel: LOAD", "[1.0] LOAD|n1: [5.0] XID",
			"T6 n2 kernel: LOAD|T5 me.example.org kernel: XID", "[52.1] PROBE|[52.23] LOAD", "PROBE|LOAD",
			"Mar  1 05:00:00 n1 kernel: XID|Mar  1 04:00:00 n1 kernel: LOAD", "[9.0] XID|[5.0] LOAD|[0.0] Linux version 6",
			"Jan  1 01:00:00 n1 kernel: XID|Dec 31 23:00:00 n1 kernel: LOAD", "T6 n1 kernel: XID|T5 n1 kernel: SOUND",
			"[1.0]\u00a0NVRM:\u00a0Xid\u00a0(PCI:0000:2a:00):\u00a079,\u00a0x", "[5.0] NVRM: fallen off the bus and is not responding",
			"T4 n1 kernel: LOAD| kernel:[ 900.0] XID", "T5 n1 login: [ 900.123456] XID", "T4 n1 sshd[1]: cut\x00\x00\x00T5 n1 kernel: XID",
			"T5 n1 unknown: XID", "T4 me kernel: LOAD|T5 10.0.0.5 kernel: XID", "T4 me kernel: LOAD|T5 me-ib0 kernel: XID",
			"Mon 2026-12-28 12:00:00 JST n1 kernel: LOAD|Mon 2026-12-28 05:00:00 UTC n1 kernel: XID",
			"T5 localhost kernel: XID|T6 me kernel: LOAD", "T5 me netconsole: [9.0] XID", "n2: ssh: timed out|me: [5.0] XID",
			"Jun 20 10:00:00 n1 kernel: LOAD|Jan  1 02:00:00 n1 kernel: XID",
			"Jan  2 02:00:00 n1 kernel: XID|Jan  1 10:00:00 n1 kernel: LOAD",
		},
		"gone": {
			"XID|LOAD", "[5.0] XID|[9.0] LOAD", "T5 n1 kernel: LOAD|T4 n1 kernel: XID", "T5 n2 kernel: XID|T4 me kernel: LOAD",
			"Dec 31 23:00:00 n1 kernel: XID|Jan  1 01:00:00 n1 kernel: LOAD", "[52.1] PROBE|[900.0] LOAD", "PROBE|LOAD|LOAD",
			"T5 n1 kernel: SOUND|T4 n1 kernel: XID", "T4 me kernel: eth0: up|T5 n2 kernel: XID", "T5 n1 sshd[9]: XID",
			"T4 n1 kernel: XID|T5 n1 kernel: Linux version 6", "T5 n1 gpud[7]: found [ 900.123456] XID",
			"T6 n1 gpud[7]: found T5 n1 kernel: XID", `T5 n1 gpud[7]: {"log":"up\nT5 n1 kernel: XID"}`,
			"T5 n1 gpud[7]: T5 n1 kernel: XID", "T5 n1 gpud[7]: alert:|" + strings.Repeat(" ", 30) + "[9.0] XID",
			"T4 kernel: XID|-- Boot 1f --||T5 kernel: LOAD", "T4 10.0.0.1 kernel: XID|T5 10.0.0.1 kernel: LOAD",
			"Mar  1 05:00:00 n1 kernel: XID|Mar  1 06:00:00 n1 kernel: Linux version 6", "T5 me sudo: ada : COMMAND=/bin/ls",
			"T5 old kernel: XID|T6 me kernel: LOAD", "T4 n2 kernel: LOAD|T5 me sshd[1]: hello",
			"[1.0] LOAD|[2.0] NVRM: Xid[77]: segfault at 0", "a.log:T4 n1 kernel: XID|b.log:T5 n1 kernel: LOAD",
		},
		"refused": {
			"T5 n1 kernel: XID|T6 n2 kernel: LOAD", "[9.0] XID|[5.0] LOAD", "[5.0] XID|T6 LOAD", "[1.0] LOAD|[5.0] n1: XID",
			"n1: T5 XID|T6 LOAD", "-----|n1|-----|T5 XID|-----|n2|-----|T6 LOAD", `[1.0] LOAD|{"MESSAGE":"XID"}`,
			"[1.0] LOAD [5.0] XID", "[1.0] NVRM: Xid (PCI:0000:2a:00): 7|9, GPU", "T5 n1 kernel: [66B blob data]",
			"[1.0] nvrm: xid (pci:0000:2a:00): 79, x", "[1.0] Xid (PCI:0000:2a:00): 79, x", "[5.0] nvidia 0000:2a:00.0: XID",
			"[ 899.000000] cloud-init[12]: running [ 900.123456] XID", "T6 n1 kernel: [9.0] LOAD|T5 n1 kernel: [1800.0] XID",
			"[Sun Oct 25 02:40:00 2026] LOAD|[Sun Oct 25 02:10:00 2026] XID", "T4 me.a.org kernel: XID|T5 me.b.org kernel: LOAD",
			"Oct  1 05:00:00 n1 kernel: XID|Jan  1 04:00:00 n1 kernel: LOAD",
			"Jan  1 02:00:00 n1 kernel: XID|Feb 10 10:00:00 n1 kernel: LOAD",
			"Jan  1 02:00:00 n1 kernel: XID|Jan 10 10:00:00 n1 kernel: Linux version 6",
			"[1.0] NVRM: Xid (PCI:0000:2a:00): 13, x [5.0] XID",
			"T4 n1 sshd[12]: Accepted publickey for T5 n1 kernel: XID", "T6 n1 sshd[12]: from port 22T5 n1 kernel: XID",
			"Mar  1 04:59:00 n1 sshd[12]: Accepted for Mar  1 05:00:00 n1 kernel: [9.0] XID", "T4 n1 cron[2]: ran[9.0] XID",
			"T4 me sshd[1]: hello|T5 n2 kernel: XID", "T5 old kernel: XID|T6 me kernel: eth0: up",
			"T6 me kernel: eth0: up|T5 old kernel: XID", "T5 n1 sshd[12]: Accepted publickey for T5 n1 kernel: XID",
			"T4 me kernel: LOAD|T4 tmp systemd-hostnamed[7]: Hostname set to <tmp> (transient)|T5 tmp kernel: XID",
			"T6 n1 kernel: LOAD|T4 n1 systemd-journald[4]: Time jumped backwards, rotating.|T5 n1 kernel: XID",
			"T6 n1 kernel: LOAD|T4 n1 chronyd[4]: System clock was stepped by -7200.1 seconds|T5 n1 kernel: XID",
			"n2: [1.0] LOAD|me: ssh: connect to host me port 22: Connection timed out", "T5 me kernlog: T4 me kernel: XID",
			"[1.0] LOAD|cat: /var/log/kern.log: Permission denied", "Thu Dec 31 10:00:00 UTC 2026|dmesg: read kernel buffer failed",
			"10.0.0.1: T5 me kernel: XID|10.0.0.2: T6 n2 kernel: LOAD", "T5 10.0.0.1 kernel: XID|T6 localhost kernel: LOAD",
			"10.0.0.1.log:[5.0] XID|10.0.0.2.log:[9.0] LOAD", "=== me ===|T5 XID|=== n2 ===|T6 LOAD", "me|[5.0] XID|n2|[9.0] LOAD",
			"[1] 14:00:00 [SUCCESS] me|T5 XID|[2] 14:00:00 [SUCCESS] n2|T6 LOAD", "me:|    T5 XID|n2:|    T6 LOAD",
		},
	} {
		for _, text := range logs {
			log, got := read(t, words.Replace(text)), "gone"
			for _, tally := range log.Tallies {
				if !tally.Recovered && tally.Latest.Code != XidRecovery {
					got = "stands"
				}
			}
			if log.refusal != nil {
				got = "refused"
			}
			if got != want {
				t.Errorf("%s: %s, and not %s (%v)", text, got, want, log.refusal)
			}
		}
	}
}

func TestARepeatedMessageCountsEachTime(t *testing.T) {
	const head = "Aug  3 04:05:06 node7 "
	log := read(t, head+"kernel: "+xid79+head+"kernel: message repeated 500 times: [ "+strings.TrimSpace(xid79)+"]\n"+
		head+"last message repeated 9 times\n")
	if len(log.Tallies) != 1 || log.Tallies[0].Count != 510 || log.Events[1].Count != 509 {
		t.Errorf("%+v", log.Log)
	}
}

func TestAMismatchKeepsBothVersions(t *testing.T) {
	log := read(t, "[1.0] NVRM: API mismatch: the client 'a' (pid 1)\n[1.0] NVRM: has the version 580.65.06, but this kernel module has\n"+
		"[1.0] NVRM: the version 575.57.08.  Please make sure that this\n")
	if message := log.Events[0].Message; !strings.Contains(message, "580.65.06") || !strings.Contains(message, "575.57.08") {
		t.Error(message)
	}
}
