package usage

import (
	"os"
	"strconv"
	"strings"
)

// owner says whose a GPU process is.
type owner int

const (
	unseen   owner = iota // it has just ended, or its number is of another PID namespace
	stranger              // it is here, and no descendant of the root
	own
)

// ownerOf follows a process's parents up to root.
func ownerOf(pid, root int64) owner {
	found := unseen
	for pid > 0 && pid != root {
		stat, err := os.ReadFile("/proc/" + strconv.FormatInt(pid, 10) + "/stat")
		// The parent comes after the state, which comes after a name that may hold anything.
		fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
		if err != nil || len(fields) < 2 {
			return unseen
		}
		pid, _ = strconv.ParseInt(fields[1], 10, 64)
		found = stranger
	}
	if pid == root {
		return own
	}
	return found
}
