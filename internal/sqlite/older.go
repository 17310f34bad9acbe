package sqlite

import (
	"errors"
	"regexp"
	"strings"
)

// sharedColumn was only in gpu_metrics in release 0.1, and is now in gpu_processes too.
const sharedColumn = "utilization_percent"

// OlderMeaning is the warning for a statement of which [Stmt.Older] is true.
const OlderMeaning = sharedColumn +
	" is in both gpu_metrics and gpu_processes; it was taken for the GPU's, so name the table that you mean"

// Prepare compiles the first statement of sql, and returns the rest. The statement is nil if there
// is none. A join of gpu_metrics and gpu_processes that names utilization_percent without its table,
// which release 0.1 accepted, keeps the meaning that it had there.
func (c *Conn) Prepare(sql string) (stmt *Stmt, rest string, err error) {
	stmt, rest, err = c.prepare(sql)
	at := ambiguousAt(err)
	if at < 0 {
		return stmt, rest, err
	}
	mentions := regexp.MustCompile(
		`(?i)\b((?:gpusql_)?gpu_metrics)\b(?:\s+(?:as\s+)?(\w+)|[^.]|$)`).FindAllStringSubmatch(sql, -1)
	if len(mentions) != 1 || !regexp.MustCompile(`(?i)gpu_processes`).MatchString(sql) {
		return nil, "", err
	}
	for _, qualifier := range mentions[0][1:] { // its name, or what may be an alias
		text, retried := sql, err
		for next := at; next >= 0 && text[next-1] != '.'; next = ambiguousAt(retried) {
			text = text[:next] + qualifier + "." + text[next:]
			stmt, rest, retried = c.prepare(text)
		}
		if retried == nil {
			stmt.Older = true
			return stmt, rest, nil
		}
	}
	return nil, "", err
}

// ambiguousAt returns where sharedColumn stands without a table, if that is the error, or else -1.
func ambiguousAt(err error) int {
	if e, ok := errors.AsType[*Error](err); ok && e.Offset > 0 &&
		strings.EqualFold(e.Message, "ambiguous column name: "+sharedColumn) {
		return e.Offset
	}
	return -1
}
