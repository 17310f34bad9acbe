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
	// SlurmSLUID is what Slurm names a job's cgroup by from 26.05 on. It does not hold the job's number.
	SlurmSLUID string
}

// parseCgroup reads /proc/PID/cgroup, of either cgroup version, as written by
// the cgroupfs and systemd drivers. Of nested containers the innermost counts.
func parseCgroup(content string) Origin {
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
			// From inside a cgroup namespace the path starts with /.., and may not name Slurm.
			ofSlurm := strings.Contains(path, "slurm") || strings.HasPrefix(path, "/..") || strings.Contains(path, part+"/step_")
			if digits, ok := strings.CutPrefix(part, "job_"); ok && ofSlurm {
				if id, err := strconv.ParseUint(digits, 10, 63); err == nil {
					origin.SlurmJobID = int64(id)
				}
			}
			if ofSlurm && isSLUID(part) {
				origin.SlurmSLUID = part
			}
		}
	}
	return origin
}

func isHex(s string) bool { return strings.Trim(s, "0123456789abcdef") == "" }

// isSLUID recognises an s and thirteen digits of base 32.
func isSLUID(s string) bool {
	return len(s) == 14 && s[0] == 's' && strings.Trim(s[1:], "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ") == ""
}
