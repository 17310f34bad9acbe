package shell

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

const (
	historyEntries = 1000
	longestEntry   = 64 << 10
)

// history is a file with one whole statement on each line, quoted. Statements
// may hold secrets, so only its owner can read it.
type history struct{ path string }

func openHistory() (h history, entries []string, err error) {
	state := os.Getenv("XDG_STATE_HOME")
	if !filepath.IsAbs(state) {
		home, err := os.UserHomeDir()
		if err != nil {
			return h, nil, err
		}
		state = filepath.Join(home, ".local", "state")
	}
	h.path = filepath.Join(state, "gpusql", "history")
	if err := cmp.Or(os.MkdirAll(filepath.Dir(h.path), 0o700), h.write(os.O_APPEND), os.Chmod(h.path, 0o600)); err != nil {
		return history{}, nil, err
	}
	content, err := os.ReadFile(h.path)
	for line := range strings.Lines(string(content)) {
		if entry, err := strconv.Unquote(strings.TrimSpace(line)); err == nil {
			entries = append(entries, entry)
		}
	}
	if len(entries) > 2*historyEntries {
		entries = entries[len(entries)-historyEntries:]
		err = h.write(os.O_TRUNC, entries...)
	}
	return h, entries, err
}

func (h history) add(entry string) error {
	if h.path == "" || len(entry) > longestEntry {
		return nil
	}
	return h.write(os.O_APPEND, entry)
}

func (h history) write(mode int, entries ...string) error {
	file, err := os.OpenFile(h.path, os.O_WRONLY|os.O_CREATE|mode, 0o600)
	if err != nil {
		return err
	}
	var lines []byte
	for _, entry := range entries {
		lines = append(strconv.AppendQuote(lines, entry), '\n')
	}
	_, err = file.Write(lines)
	return errors.Join(err, file.Close())
}
