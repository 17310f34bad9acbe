package shell

import "strings"

// call is a dot command as it was typed.
type call struct {
	name     string // in lower case
	rest     string // all that follows the name
	args     []string
	quoted   []bool // for each argument
	unclosed bool
}

const blanks = " \t"

// parseCall splits a line at blanks. An argument may stand in single or double
// quotes, and a semicolon at the end, typed from habit, is dropped.
func parseCall(line string) call {
	var c call
	line = strings.TrimRight(line, blanks+";")
	c.name, line = cutWord(line)
	c.name, c.rest = strings.ToLower(c.name), line
	for line != "" {
		var arg string
		quoted := line[0] == '\'' || line[0] == '"'
		if quoted {
			var closed bool
			arg, line, closed = strings.Cut(line[1:], line[:1])
			line, c.unclosed = strings.TrimLeft(line, blanks), !closed
		} else {
			arg, line = cutWord(line)
		}
		c.args, c.quoted = append(c.args, arg), append(c.quoted, quoted)
	}
	return c
}

func cutWord(s string) (word, rest string) {
	end := strings.IndexAny(s, blanks)
	if end < 0 {
		return s, ""
	}
	return s[:end], strings.TrimLeft(s[end:], blanks)
}
