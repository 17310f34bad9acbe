package shell

import (
	"context"
	"slices"
	"strings"
	"unicode"

	"github.com/gpusql/gpusql/cudasrc"
	"github.com/gpusql/gpusql/internal/render"
	"github.com/gpusql/gpusql/internal/sqlite"
	"github.com/gpusql/gpusql/internal/wire"
)

// completions returns what could follow at the cursor, and the part of a word
// that is already typed. before and after are the statement on each side of it.
func (s *Shell) completions(ctx context.Context, before, after string) (endings []string, typed string) {
	command := strings.HasPrefix(strings.TrimLeft(before, blanks), ".")
	head := strings.TrimRightFunc(before, func(r rune) bool { return wordRune(r) || command && (r == '.' || r == '-') })
	typed = before[len(head):]
	var candidates []string
	if command {
		candidates = s.commandCandidates(ctx, strings.ToLower(strings.TrimSpace(head)))
	} else {
		candidates = s.sqlCandidates(ctx, head, typed, after)
	}
	for _, candidate := range candidates {
		if len(candidate) >= len(typed) && strings.EqualFold(candidate[:len(typed)], typed) && render.Printable(candidate) == candidate {
			endings = append(endings, candidate[len(typed):])
		}
	}
	slices.Sort(endings)
	return slices.Compact(endings), typed
}

func (s *Shell) commandCandidates(ctx context.Context, command string) []string {
	switch command {
	case "":
		return commandNames()
	case ".describe", ".schema", ".tables":
		return tableNames(s.tables(ctx))
	case ".mode":
		return render.Formats()
	case ".run":
		return queryNames()
	case ".bars", ".headers", ".timer":
		return []string{"on", "off"}
	default:
		return nil
	}
}

func lastWord(s string) string { return s[len(strings.TrimRightFunc(s, wordRune)):] }

func (s *Shell) sqlCandidates(ctx context.Context, head, typed, after string) (candidates []string) {
	if strings.Count(head, "'")%2 == 1 {
		for _, a := range cudasrc.Attributes() {
			candidates = append(candidates, a.String())
		}
		return candidates
	}
	tables := s.tables(ctx)
	if qualified, ok := strings.CutSuffix(head, "."); ok {
		qualifier := lastWord(qualified)
		return columnNames(mentioned(tables, strings.TrimSuffix(qualified, qualifier)+" "+after, qualifier))
	}
	names := tableNames(tables)
	if strings.HasPrefix(strings.ToLower(typed), wire.Prefix) {
		for _, t := range s.config.Schema.Tables {
			names = append(names, wire.Prefix+t.Name)
		}
	}
	previous := lastWord(strings.TrimRightFunc(head, unicode.IsSpace))
	if containsFold([]string{"from", "join", "into", "update", "table"}, previous) {
		return names
	}
	keywords := sqlite.Keywords()
	if strings.TrimSpace(head) == "" {
		keywords = strings.Fields("ALTER ANALYZE ATTACH BEGIN COMMIT CREATE DELETE DETACH DROP EXPLAIN INSERT PRAGMA ROLLBACK SELECT UPDATE VACUUM VALUES WITH")
	}
	if typed != strings.ToUpper(typed) {
		for i, keyword := range keywords {
			keywords[i] = strings.ToLower(keyword)
		}
	}
	inScope := mentioned(tables, head+" "+after, "")
	switch {
	case strings.TrimSpace(head) == "":
		return keywords
	case typed == "":
		return columnNames(inScope)
	case typed == strings.ToUpper(typed) && slices.ContainsFunc(keywords, func(k string) bool { return strings.HasPrefix(k, typed) }):
		return keywords // capitals mean a keyword
	case inScope == nil:
		inScope = tables
	}
	for _, name := range s.functionNames(ctx) {
		candidates = append(candidates, name+"(")
	}
	return slices.Concat(candidates, keywords, names, columnNames(inScope))
}
