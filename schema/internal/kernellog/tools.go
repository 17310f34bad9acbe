package kernellog

import (
	"bytes"
	"slices"
)

// readers are the programs whose errors land in a saved log in place of this machine's lines.
var readers = []string{"dmesg", "journalctl", "cat", "zcat", "grep", "zgrep", "tail", "sudo", "ssh"}

func (r *reader) isReadersError(text []byte) bool {
	first, rest, found := bytes.Cut(text, []byte(": "))
	if short, _, _ := bytes.Cut(first, []byte(".")); bytes.EqualFold(short, []byte(r.own)) {
		first, _, found = bytes.Cut(rest, []byte(": "))
	}
	return found && slices.ContainsFunc(readers, func(name string) bool { return name == string(first) })
}

// isHeading holds for the lines that a tool or a loop puts between the logs of several hosts. Those of dshbak, clush,
// tail, Ansible and pssh are known. Amid lines that have a time and no host, so is any short one without a time.
func (r *reader) isHeading(text []byte) bool {
	const longest = 80
	switch nameless := r.hosts[""]; {
	case nameless == nil || len(bytes.TrimSpace(text)) == 0:
		return false
	case bytes.HasPrefix(text, []byte("-----")), bytes.HasPrefix(text, []byte("==> ")),
		bytes.HasSuffix(text, []byte(" >>")),
		text[0] == '[' && (bytes.Contains(text, []byte("[SUCCESS] ")) || bytes.Contains(text, []byte("[FAILURE] "))):
		return true
	case nameless.last.clock == noClock, len(text) > longest, text[0] == ' ', text[0] == '\t':
		return false
	default: // journalctl and grep put dashes between the parts of one host's log
		return !bytes.HasPrefix(text, []byte("-- ")) && string(text) != "--" && unwrap(string(text)).stamp == ""
	}
}
