package shell

import (
	"bytes"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// readline acts on tabs and line feeds wherever they come from, and takes Delete
// on an empty line for the end of input. So these reach it as private-use
// characters, which it edits like any other.
const (
	literalTab     = '\U000F0009'
	literalNewline = '\U000F000A'
	deleteKey      = '\U000F007F'
)

const (
	pasteModeOn  = "\x1b[?2004h"
	pasteModeOff = "\x1b[?2004l"
	pasteStart   = "\x1b[200~"
	pasteEnd     = "\x1b[201~"
	deleteCode   = "\x1b[3~"
)

func toEditor(text string) string {
	return strings.NewReplacer("\t", string(literalTab), "\n", string(literalNewline)).Replace(text)
}

func fromEditor(line string) string {
	return strings.NewReplacer(string(literalTab), "\t", string(literalNewline), "\n").Replace(line)
}

// keyboard stands between the terminal and readline.
type keyboard struct {
	terminal *os.File
	raw      []byte
	cooked   bytes.Buffer
	pasting  bool
	previous byte
}

func (k *keyboard) Read(p []byte) (int, error) {
	for k.cooked.Len() == 0 {
		var chunk [4096]byte
		n, err := k.terminal.Read(chunk[:])
		if n == 0 {
			return 0, err
		}
		k.raw = append(k.raw, chunk[:n]...)
		k.translate()
	}
	return k.cooked.Read(p)
}

func (*keyboard) Close() error { return nil }

func (k *keyboard) moreWaiting() bool {
	n, _ := unix.Poll([]unix.PollFd{{Fd: int32(k.terminal.Fd()), Events: unix.POLLIN}}, 0)
	return n > 0
}

func (k *keyboard) translate() {
	sequences := []string{pasteStart, pasteEnd, deleteCode}
	for len(k.raw) > 0 {
		ahead, c, size := string(k.raw[:min(len(k.raw), len(pasteStart))]), k.raw[0], 1
		switch at := slices.IndexFunc(sequences, func(s string) bool { return strings.HasPrefix(ahead, s) }); {
		case at >= 0 && sequences[at] == deleteCode:
			size = len(deleteCode)
			k.cooked.WriteRune(deleteKey)
		case at >= 0:
			size, k.pasting = len(pasteStart), sequences[at] == pasteStart
		case slices.ContainsFunc(sequences, func(s string) bool { return strings.HasPrefix(s, ahead) }):
			return // the rest of it is still to come
		case c == 0, c == '\n' && k.previous == '\r':
		// Where the terminal does not mark a paste, a tab that comes with other text was not typed.
		case c == '\t' && (k.pasting || len(bytes.Trim(k.raw, "\t")) > 0 || k.moreWaiting()):
			k.cooked.WriteRune(literalTab)
		default:
			k.cooked.WriteByte(c)
		}
		k.raw, k.previous = k.raw[size:], c
	}
}

// OnChange implements readline.Listener. It carries out a Delete that readline has just inserted.
func (*keyboard) OnChange(line []rune, cursor int, _ rune) ([]rune, int, bool) {
	if cursor == 0 || cursor > len(line) || line[cursor-1] != deleteKey {
		return nil, 0, false
	}
	return slices.Delete(line, cursor-1, min(cursor+1, len(line))), cursor - 1, true
}
