// Package suggest finds the name that a user probably meant.
package suggest

import "strings"

// longest bounds the work spent on text that cannot be a mistyped name.
const longest = 128

// Nearest returns the name closest to word, ignoring case, or "" if none is close.
func Nearest(word string, names []string) string {
	if word == "" || len(word) > longest {
		return ""
	}
	word = strings.ToLower(word)
	tolerance := max(1, len(word)/3)
	best, bestCost := "", 2*longest
	for _, name := range names {
		lower := strings.ToLower(name)
		cost := distance(word, lower)
		switch {
		case cost <= tolerance:
		case len(word) >= 3 && strings.HasPrefix(lower, word):
			cost += tolerance
		case len(word) >= 3 && strings.Contains(lower, word):
			cost += longest
		default:
			continue
		}
		if cost < bestCost {
			best, bestCost = name, cost
		}
	}
	return best
}

// Hint returns "; did you mean NAME?" for the nearest name, or "".
func Hint(word string, names []string) string {
	if name := Nearest(word, names); name != "" {
		return "; did you mean " + name + "?"
	}
	return ""
}

// distance counts the insertions, deletions, replacements and swaps that turn a into b.
func distance(a, b string) int {
	older, old, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := 1; i <= len(a); i++ {
		older, old, row = old, row, older
		row[0] = i
		for j := 1; j <= len(b); j++ {
			replace := old[j-1]
			if a[i-1] != b[j-1] {
				replace++
			}
			row[j] = min(replace, old[j]+1, row[j-1]+1)
			if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
				row[j] = min(row[j], older[j-2]+1)
			}
		}
	}
	return row[len(b)]
}
