package shell

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"
)

// edit opens a file, or else the last statement, in the user's editor, and runs what is saved.
func (s *Shell) edit(ctx context.Context, c call) error {
	if s.session == nil || asTerminal(s.config.Input) == nil {
		return errors.New(".edit works only in the shell at a terminal")
	}
	path := strings.Join(c.args, "")
	if path == "" {
		file, err := os.CreateTemp("", "gpusql-*.sql")
		if err != nil {
			return err
		}
		path = file.Name()
		defer os.Remove(path)
		_, err = fmt.Fprintln(file, strings.TrimSpace(cmp.Or(s.session.edited, s.last)))
		if err := errors.Join(err, file.Close()); err != nil {
			return err
		}
	}
	before := stateOf(path)
	// The variable may hold options, so a shell reads it. The path stays an argument.
	program := cmp.Or(os.Getenv("VISUAL"), os.Getenv("EDITOR"), "vi")
	editor := exec.Command("/bin/sh", "-c", program+` "$1"`, "sh", path)
	editor.Stdin, editor.Stdout, editor.Stderr = s.config.Input, s.session.screen, s.session.screen
	if err := editor.Run(); err != nil {
		return fmt.Errorf("%s: %w, so nothing was run", program, err)
	}
	if stateOf(path) == before { // leaving without saving must not repeat an INSERT
		s.warn("The file was not saved, so nothing was run.")
		return nil
	}
	saved, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	text := strings.TrimSpace(strings.ReplaceAll(strings.TrimPrefix(string(saved), "\uFEFF"), "\r\n", "\n"))
	s.session.remember(text)
	s.session.edited = text
	return s.nested(ctx, Script{Text: string(saved)})
}

// fileState changes when a file is saved. The text counts too, since the clock of files is coarse.
type fileState struct {
	modified time.Time
	text     string
}

func stateOf(path string) fileState {
	info, err := os.Stat(path)
	if err != nil {
		return fileState{}
	}
	text, _ := os.ReadFile(path)
	return fileState{info.ModTime(), string(text)}
}
