// Package proc tells who a GPU process is, from /proc.
package proc

import (
	"io/fs"
	"os"
	"os/user"
	"strconv"
	"strings"
	"time"
)

// Process is what could be learnt of a process. A field is empty if the process
// has exited, may not be read, or has no such thing.
type Process struct {
	Name    string
	Command string
	UID     string
	Started time.Time
	Origin
}

// hostNamespace is the kernel's fixed name for the first PID namespace.
const hostNamespace = "pid:[4026531836]"

// Lookup reads about a PID that NVML gave, from the proc file system at root.
// Inside a container that number may be the host's and name an unrelated process
// here, so there it is believed only of a process that has a GPU open.
func Lookup(root string, pid int) Process {
	// All reads go through one descriptor, which never passes to a later owner of the PID.
	dir, err := os.OpenRoot(root + "/" + strconv.Itoa(pid))
	if err != nil {
		return Process{}
	}
	defer dir.Close()
	if namespace, _ := os.Readlink(root + "/self/ns/pid"); namespace != hostNamespace && (pid == os.Getpid() || !holdsGPU(dir)) {
		return Process{}
	}
	read := func(name string) string {
		content, _ := dir.ReadFile(name)
		return strings.ToValidUTF8(string(content), "\uFFFD")
	}
	return Process{
		Name:    strings.TrimSuffix(read("comm"), "\n"),
		Command: strings.ReplaceAll(strings.TrimRight(read("cmdline"), "\x00"), "\x00", " "),
		UID:     labelled(read("status"), "Uid:"),
		Started: started(root, read("stat")),
		Origin:  ParseCgroup(read("cgroup")),
	}
}

// User returns the name of the process's user, or the number if it has no name here.
func (p Process) User() string {
	if u, err := user.LookupId(p.UID); err == nil {
		return strings.ToValidUTF8(u.Username, "\uFFFD")
	}
	return p.UID
}

func holdsGPU(dir *os.Root) bool {
	descriptors, _ := fs.ReadDir(dir.FS(), "fd")
	for _, fd := range descriptors {
		if target, _ := dir.Readlink("fd/" + fd.Name()); strings.HasPrefix(target, "/dev/nvidia") || target == "/dev/dxg" {
			return true
		}
	}
	return false
}

// labelled returns the word after the label that starts a line.
func labelled(text, label string) string {
	for line := range strings.Lines(text) {
		if rest, ok := strings.CutPrefix(line, label); ok {
			for word := range strings.FieldsSeq(rest) {
				return word
			}
		}
	}
	return ""
}

func started(root, stat string) time.Time {
	const (
		tick       = 10 * time.Millisecond // USER_HZ is 100 on every Linux that has CUDA
		startField = 19                    // counted from the one after the name
	)
	// The name may itself hold spaces and parentheses.
	fields := strings.Fields(stat[strings.LastIndexByte(stat, ')')+1:])
	if len(fields) <= startField {
		return time.Time{}
	}
	system, _ := os.ReadFile(root + "/stat")
	boot, bootErr := strconv.ParseInt(labelled(string(system), "btime "), 10, 64)
	ticks, err := strconv.ParseInt(fields[startField], 10, 64)
	if err != nil || bootErr != nil {
		return time.Time{}
	}
	return time.Unix(boot, 0).Add(time.Duration(ticks) * tick)
}
