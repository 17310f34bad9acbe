package shell

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/gpusql/gpusql/internal/render"
	"github.com/gpusql/gpusql/internal/sqlite"
)

// tokens finds, in this order: a comment, a string, a quoted name, a number and a word.
// The first three may be unfinished.
var tokens = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(--[^\n]*|(?s:/\*.*?(?:\*/|$)))|('[^']*'?)|"[^"]*"?|(\b\d[\w.]*)|(\w+)`)
})

var keywords = sync.OnceValue(sqlite.Keywords)

// Paint implements readline.Painter. The statement's earlier lines tell whether this one starts inside a string.
func (t *session) Paint(line []rune, _ int) []rune {
	if last := len(line) - 1; last >= 0 && line[last] == '\n' { // readline adds it for Enter, to leave the line
		return append(t.Paint(line[:last], 0), '\n')
	}
	options := render.Options{Color: render.ColorAllowed()}
	text, done := t.typed+fromEditor(string(line)), len(t.typed)
	var painted strings.Builder
	paint := func(style render.Style, end int) {
		if end > done {
			painted.WriteString(options.Paint(style, visible(text[done:end])))
			done = end
		}
	}
	if strings.HasPrefix(text, ".") {
		paint(render.Blue, strings.IndexAny(text+" ", blanks))
		paint(render.Plain, len(text))
	}
	for _, at := range tokens().FindAllStringSubmatchIndex(text, -1) {
		paint(render.Plain, at[0])
		paint(t.styleOf(text[at[0]:at[1]], slices.IndexFunc(at[2:], func(start int) bool { return start >= 0 })/2), at[1])
	}
	paint(render.Plain, len(text))
	return []rune(painted.String())
}

// styleOf takes a token and the group of tokens that it matched.
func (t *session) styleOf(token string, group int) render.Style {
	const comment, literal, number = 0, 1, 2
	_, ours := findTable(t.config.Schema.Tables, token)
	switch {
	case token[0] == '"':
		return render.Plain
	case group == comment:
		return render.Dim
	case group == literal:
		return render.Green
	case group == number:
		return render.Purple
	case ours:
		return render.Cyan
	case containsFold(keywords(), token):
		return render.Blue
	default:
		return render.Plain
	}
}

// visible gives each character that only stands in for a key a cell of its own.
func visible(text string) string {
	return strings.NewReplacer("\t", " ", string(deleteKey), " ", "\n", "↵").Replace(text)
}
