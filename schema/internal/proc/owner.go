package proc

import (
	"fmt"
	"io"
	"math"
	"os"
	"strconv"
	"strings"
)

// Pod is a Kubernetes pod.
type Pod struct{ Namespace, Name string }

// Pods returns the pods by UID, from the folders NAMESPACE_NAME_UID that a kubelet keeps under
// var/log/pods. Neither name can hold an underscore. It returns none if that cannot be read.
func Pods(hostRoot string) map[string]Pod {
	folders, _ := os.ReadDir(hostRoot + "/var/log/pods")
	pods := map[string]Pod{}
	for _, folder := range folders {
		if parts := strings.Split(strings.ToValidUTF8(folder.Name(), "\uFFFD"), "_"); len(parts) == 3 {
			pods[parts[2]] = Pod{parts[0], parts[1]}
		}
	}
	return pods
}

// JobOfSLUID returns the number of a job whose cgroup does not tell it, or 0. Like Command, it can block.
// Anyone can read the title of the slurmstepd above the process. Failing that, its own
// environment tells, but only to its user and to root.
func (p Process) JobOfSLUID() (job int64) {
	const mostAncestors = 64
	read := func(pid int, name string) string {
		file, err := os.Open(fmt.Sprintf("%s/%d/%s", p.root, pid, name))
		if err != nil {
			return ""
		}
		defer file.Close()
		content, _ := io.ReadAll(io.LimitReader(file, 1<<20))
		return string(content)
	}
	for pid, steps := p.pid, 0; pid > 1 && steps < mostAncestors; steps++ {
		status := read(pid, "status")
		if labelled(status, "Uid:") == "0" && labelled(status, "Name:") == "slurmstepd" {
			if _, err := fmt.Sscanf(read(pid, "cmdline"), "slurmstepd: [%d.", &job); err == nil {
				return job
			}
		}
		pid, _ = strconv.Atoi(labelled(status, "PPid:"))
	}
	_, value, _ := strings.Cut("\x00"+read(p.pid, "environ"), "\x00SLURM_JOB_ID=")
	value, _, _ = strings.Cut(value, "\x00")
	number, _ := strconv.ParseUint(value, 10, 32)
	if number == math.MaxUint32 { // it was out of range
		return 0
	}
	return int64(number)
}
