package kernellog

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// longestLine is where a line is cut. The kernel's own are at most a few KiB.
const longestLine = 64 << 10

// telling are the words of which a line must have one to be looked at.
var telling = [][]byte{
	[]byte("NVRM"), []byte("Xid"), []byte("XID"), []byte("xid ("), []byte("fallen"), []byte("blob data]"),
	[]byte(bootMark), []byte("last message"), []byte(renamer), []byte(jumped), []byte(stepped),
}

// How systemd and chrony log a change of the host's name, and one that sets its clock back.
const (
	renamer = "hostnamed["
	jumped  = "jumped backwards"
	stepped = "was stepped by -"
)

// hasWord reports whether a word stands in a text with no letter or digit after it.
func hasWord(text, word []byte) bool {
	for len(word) > 0 {
		_, rest, found := bytes.Cut(text, word)
		if next, _ := utf8.DecodeRune(rest); !found || !unicode.IsLetter(next) && !unicode.IsDigit(next) {
			return found
		}
		text = text[len(text)-len(rest)-len(word)+1:]
	}
	return false
}

func (r *reader) parse(ctx context.Context, input io.Reader) error {
	r.hosts, r.aliases, r.tallies = map[string]*host{}, map[string]bool{}, map[tallyKey]*Tally{}
	r.uuids, r.xid79, r.lastLine = map[place]string{}, map[place]position{}, -1
	lines, own := bufio.NewScanner(input), []byte(r.own)
	lines.Buffer(make([]byte, longestLine), longestLine)
	var cut, wasCut, ofProgram, hasOwnKernel bool
	var head []byte // of the last line that was not indented
	lines.Split(func(data []byte, atEOF bool) (advance int, text []byte, _ error) {
		if advance, text = nextLine(data, atEOF); advance > 0 {
			wasCut, cut = cut, advance == len(text)
		}
		return advance, text, nil
	})
	for lines.Scan() {
		text := lines.Bytes()
		if !wasCut {
			r.lines++
		}
		if r.lines%1024 == 0 && ctx.Err() != nil {
			return errors.New("it is too long to read within the deadline (--driver-timeout, GPUSQL_DRIVER_TIMEOUT)")
		}
		if r.saved && r.isHeading(text) {
			r.section++
		}
		if !isIndented(text) {
			head = append(head[:0], text[:min(len(text), longestHead)]...)
		}
		if bytes.HasPrefix(text, []byte("\x1f\x8b\x08")) || bytes.Contains(text, []byte("X\x00i\x00d")) ||
			bytes.HasPrefix(text, []byte("Binary file ")) || bytes.HasSuffix(text, []byte("binary file matches")) {
			r.refuse(r.lines, "stands for text that is compressed, UTF-16 or left out by grep: use zcat -f, iconv or grep -a")
		}
		if r.saved && r.isReadersError(text) {
			r.refuse(r.lines, "is no log's, but an error from reading one (%.100q): save the log again", text)
		}
		tells := slices.ContainsFunc(telling, func(word []byte) bool { return bytes.Contains(text, word) })
		if !tells && !cut && (!r.saved || r.isLog && (hasOwnKernel || !hasWord(text, own))) {
			continue
		}
		l := unwrap(string(text))
		if wasCut { // the rest of a long line, in which nothing is a message's start
			l = line{message: "…" + string(text), ofProgram: ofProgram}
		} else if isIndented(text) && l.goesOnFromProgram(head) {
			continue
		}
		ofProgram, r.hasText = l.ofProgram, r.hasText || l.message != ""
		r.isLog = r.isLog || l.stamp != "" && l.message != "" || l.tagged || l.ofProgram || hasMark(l.message)
		if short, _, _ := strings.Cut(l.host, "."); short == r.own && short != "" {
			if h := r.hostOf(l); h != nil && !hasOwnKernel && !l.ofProgram {
				h.proof, hasOwnKernel = l.position(r.lines), true
			}
		}
		if tells {
			r.add(l)
		}
	}
	r.finish()
	return lines.Err()
}

// nextLine ends a line at LF, CRLF or CR, or where it fills the buffer.
func nextLine(data []byte, atEOF bool) (advance int, text []byte) {
	text, _, ended := bytes.Cut(data, []byte{'\n'})
	if before, after, found := bytes.Cut(text, []byte{'\r'}); found {
		if ended && len(after) == 0 {
			return len(before) + 2, before
		}
		text, ended = before, true
	}
	if len(data) == 0 || !ended && !atEOF && len(data) < longestLine {
		return 0, nil
	}
	return min(len(text)+1, len(data)), text
}
