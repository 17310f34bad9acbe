package proc

import (
	"strconv"
	"strings"
)

// Origin is the container, pod and job that a process's cgroups name.
type Origin struct {
	ContainerID string
	PodUID      string
	SlurmJobID  int64 // 0 if none
}

// ParseCgroup reads /proc/PID/cgroup, of either cgroup version, as written by
// the cgroupfs and systemd drivers. Of nested containers the innermost counts.
func ParseCgroup(content string) Origin {
	var origin Origin
	for line := range strings.Lines(content) {
		_, rest, _ := strings.Cut(strings.TrimSpace(line), ":")
		_, path, _ := strings.Cut(rest, ":")
		for part := range strings.FieldsFuncSeq(path, func(r rune) bool { return r == '/' || r == ':' }) {
			part = strings.TrimSuffix(strings.TrimSuffix(part, ".scope"), ".slice")
			// docker-ID, cri-containerd-ID, crio-ID, libpod-ID, or the bare ID
			last := part[strings.LastIndexByte(part, '-')+1:]
			if len(last) == 64 && isHex(last) && !strings.Contains(part, "conmon") {
				origin.ContainerID = last
			}
			if at := strings.LastIndex(part, "pod"); at >= 0 {
				uid := strings.ReplaceAll(part[at+len("pod"):], "_", "-")
				if digits := strings.ReplaceAll(uid, "-", ""); len(digits) == 32 && isHex(digits) {
					origin.PodUID = uid
				}
			}
			if digits, ok := strings.CutPrefix(part, "job_"); ok && strings.Contains(path, "slurm") {
				if id, err := strconv.ParseUint(digits, 10, 63); err == nil {
					origin.SlurmJobID = int64(id)
				}
			}
		}
	}
	return origin
}

func isHex(s string) bool { return strings.Trim(s, "0123456789abcdef") == "" }
