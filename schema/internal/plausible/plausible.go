// Package plausible keeps out what a driver gives with success but cannot be
// true: a number that has wrapped, bytes that are not text, or a placeholder.
package plausible

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"unicode/utf8"
)

// ErrImpossible matches the errors of this package.
var ErrImpossible = errors.New("an impossible value")

// Impossible returns the error for a call that gave such a value.
func Impossible(call string, value any) error {
	return fmt.Errorf("%s: %w (%v)", call, ErrImpossible, value)
}

// Range is the values that a kind of number can have.
type Range struct{ Least, Most int64 }

// The ranges that many numbers share.
var (
	Count    = Range{0, math.MaxInt64}
	Small    = Range{0, math.MaxInt32}
	Positive = Range{1, math.MaxInt32}
	Percent  = Range{0, 100}
)

// Integer is any type in which a driver gives a number.
type Integer interface {
	~int | ~int32 | ~int64 | ~uint32 | ~uint64
}

// Number checks what a call gave. Drivers write "no value" as -1 in 32 or 64
// bits, and a 32-bit count that has been taken below zero lands just under that.
func Number[N Integer](call string, n N, r Range) (int64, error) {
	const wrapped32 = math.MaxUint32 - 255
	value := int64(n)
	_, wide := any(n).(uint64)
	placeholder := value == math.MaxUint32 || !wide && value >= wrapped32 && value < math.MaxUint32
	if placeholder || value < r.Least || value > r.Most {
		return 0, Impossible(call, n)
	}
	return value, nil
}

// Text checks what a call gave.
func Text(call, text string) (string, error) {
	if strings.ContainsRune(text, utf8.RuneError) { // which also finds bytes that are not UTF-8
		return "", Impossible(call, "bytes that are not text")
	}
	content := strings.TrimPrefix(strings.ToLower(strings.Trim(text, " []")), "gpu-")
	switch strings.Trim(content, "0?.-") {
	case "", "n/a", "unknown", "unknown error", "not supported":
		return "", Impossible(call, fmt.Sprintf("the placeholder %q", text))
	}
	return text, nil
}
