package shell

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"

	"github.com/chzyer/readline"

	"github.com/gpusql/gpusql/internal/script"
	"github.com/gpusql/gpusql/internal/wire"
)

// session is the shell at a terminal.
type session struct {
	*Shell
	editor   *readline.Instance
	history  history
	splitter script.Splitter
	typed    string // the lines of the unfinished statement
	told     map[string]bool
}

// Interact reads from the terminal on standard input until .quit or Ctrl-D.
func (s *Shell) Interact(greeting string) error {
	// A Ctrl-C that falls between a query and the prompt must not end the shell.
	strays := make(chan os.Signal, 1)
	signal.Notify(strays, os.Interrupt)
	defer signal.Stop(strays)

	t := &session{Shell: s, told: map[string]bool{}}
	if err := t.start(greeting); err != nil {
		return err
	}
	defer t.editor.Close()
	for {
		t.editor.SetPrompt("   ...> ")
		if t.typed == "" {
			t.tellOfShadows()
			t.editor.SetPrompt("gpusql> ")
		}
		line, err := t.editor.Readline()
		switch {
		case errors.Is(err, readline.ErrInterrupt):
			t.splitter, t.typed = script.Splitter{}, ""
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case !t.enter(fromEditor(line)):
			return nil
		}
	}
}

func (t *session) start(greeting string) error {
	screen, keys, raw := os.Stderr, &keyboard{terminal: os.Stdin}, new(readline.RawMode)
	if t.out.terminal() {
		screen = os.Stdout
	}
	var err error
	t.editor, err = readline.NewEx(&readline.Config{
		Stdin: keys, Stdout: screen, Painter: keys, Listener: keys, AutoComplete: t,
		HistoryLimit: historyEntries, DisableAutoSaveHistory: true, HistorySearchFold: true,
		ForceUseInteractive: true,
		FuncGetWidth:        func() int { return width(os.Stdin) },
		FuncMakeRaw: func() error {
			fmt.Fprint(screen, pasteModeOn)
			return raw.Enter()
		},
		FuncExitRaw: func() error {
			fmt.Fprint(screen, pasteModeOff)
			return raw.Exit()
		},
	})
	if err != nil {
		return err
	}
	fmt.Fprintln(screen, greeting)
	var entries []string
	if t.history, entries, err = openHistory(); err != nil {
		t.warn("History will not be saved: %v", err)
	}
	for _, entry := range entries {
		_ = t.editor.SaveHistory(toEditor(entry)) // it has no file of its own to fail on
	}
	return nil
}

// enter takes a line, and reports whether the shell goes on.
func (t *session) enter(line string) bool {
	if word := strings.ToLower(strings.Trim(line, blanks+";")); t.typed == "" && (word == "exit" || word == "quit" || word == "help") {
		line = "." + word
	}
	items, err := t.splitter.Feed([]byte(line + "\n"))
	if t.typed += line + "\n"; err != nil || !t.splitter.Pending() {
		t.remember(strings.TrimSpace(t.typed))
		t.splitter, t.typed = script.Splitter{}, ""
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	switch err = errors.Join(t.execute(ctx, "", items), err); {
	case errors.Is(err, errQuit):
		return false
	case ctx.Err() != nil:
		t.warn("\nInterrupted.")
	case err != nil:
		t.warn("Error: %v", err)
	}
	return true
}

func (t *session) remember(entry string) {
	if entry == "" {
		return
	}
	_ = t.editor.SaveHistory(toEditor(entry))
	if err := t.history.add(entry); err != nil {
		t.warn("History will not be saved: %v", err)
		t.history = history{}
	}
}

// tellOfShadows says, once for each, that a table of the user's hides one of ours.
func (t *session) tellOfShadows() {
	ctx := context.Background()
	own := t.userTableNames(ctx)
	for _, ours := range t.config.Schema.Tables {
		if t.told[ours.Name] || !containsFold(own, ours.Name) {
			continue
		}
		t.told[ours.Name] = true
		if !t.snapshotFile(ctx) {
			t.warn("Note: this database has its own %s table; the GPUs' is %s%[1]s.", ours.Name, wire.Prefix)
		} else if !t.told["snapshots"] {
			t.told["snapshots"] = true
			t.warn("Note: the tables of a snapshot file hold its history; this machine's are %s%s and so on.", wire.Prefix, ours.Name)
		}
	}
}

// Do implements readline.AutoCompleter.
func (t *session) Do(line []rune, cursor int) ([][]rune, int) {
	endings, typed := t.completions(context.Background(), t.typed+fromEditor(string(line[:cursor])), fromEditor(string(line[cursor:])))
	candidates := make([][]rune, len(endings))
	for i, ending := range endings {
		candidates[i] = []rune(ending)
	}
	return candidates, len([]rune(typed))
}
