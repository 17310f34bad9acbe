package worker

import (
	"encoding/hex"
	"errors"
	"fmt"
	"hash/fnv"
	"io/fs"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// identity digests all that decides which GPUs a process sees and what it may
// learn of them. Only processes with the same one share a worker.
func identity(variables []string) (string, error) {
	groups, err := os.Getgroups()
	if err != nil {
		return "", err
	}
	cgroup, err := os.ReadFile("/proc/self/cgroup")
	if err != nil {
		return "", err
	}
	var root unix.Stat_t
	if err := unix.Stat("/", &root); err != nil {
		return "", err
	}
	host, _ := os.Hostname() // in case machines share their temporary folder
	facts := []string{host, fmt.Sprint(os.Geteuid(), os.Getegid(), groups, root.Dev, root.Ino), string(cgroup)}
	facts = append(facts, variables...)
	if program, ok := debug.ReadBuildInfo(); ok {
		// or the command and the exporter would each take the other's worker for an outdated one
		facts = append(facts, program.Path)
	}
	for _, kind := range []string{"cgroup", "ipc", "mnt", "net", "pid", "time", "user", "uts"} {
		namespace, _ := os.Readlink("/proc/self/ns/" + kind) // an older kernel lacks some
		facts = append(facts, namespace)
	}
	for _, variable := range slices.Sorted(slices.Values(os.Environ())) {
		name, value, _ := strings.Cut(variable, "=")
		if strings.HasPrefix(name, "LD_") {
			for entry := range strings.SplitSeq(value, ":") {
				if entry != "" && !filepath.IsAbs(entry) {
					here, _ := os.Getwd()
					facts = append(facts, here)
				}
			}
		}
		if family, _, _ := strings.Cut(name, "_"); family == "CUDA" || family == "NVIDIA" || family == "LD" {
			facts = append(facts, variable)
		}
	}
	digest := fnv.New128a() // only its own user's processes can reach a socket
	_, _ = digest.Write([]byte(strings.Join(facts, "\x00")))
	return hex.EncodeToString(digest.Sum(nil)), nil
}

// socketFolder returns a folder that only this user can enter.
func socketFolder() (string, error) {
	folder := filepath.Join(os.TempDir(), fmt.Sprint("gpusql-", os.Geteuid()))
	// After su or in a batch job, the variable may name another user's folder, or none.
	if runtime := os.Getenv("XDG_RUNTIME_DIR"); filepath.IsAbs(runtime) && private(runtime) {
		folder = filepath.Join(runtime, "gpusql")
	}
	if err := os.Mkdir(folder, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return "", fmt.Errorf("--keep-alive: %w", err)
	}
	if !private(folder) {
		return "", fmt.Errorf("--keep-alive: %s must be a folder of yours with mode 0700; remove it, or set XDG_RUNTIME_DIR",
			folder)
	}
	return folder, nil
}

func private(folder string) bool {
	var file unix.Stat_t
	return unix.Lstat(folder, &file) == nil && file.Mode&unix.S_IFMT == unix.S_IFDIR && int(file.Uid) == os.Geteuid() &&
		file.Mode&0o077 == 0
}
