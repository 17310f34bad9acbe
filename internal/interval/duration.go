// Package interval reads lengths of time as users type them, and repeats work at one.
package interval

import (
	"fmt"
	"strings"
	"time"
)

// Duration is a flag such as 500ms or 2m. A bare number is seconds.
type Duration time.Duration

// Set implements pflag.Value.
func (d *Duration) Set(text string) error {
	spelt := strings.ToLower(strings.TrimSpace(text))
	if spelt != "" && strings.Trim(spelt, "0123456789.") == "" {
		spelt += "s"
	}
	parsed, err := time.ParseDuration(spelt)
	if err != nil || parsed < 0 || parsed > 10*365*24*time.Hour {
		return fmt.Errorf("%q is not a duration such as 500ms, 30s or 5m", text)
	}
	*d = Duration(parsed)
	return nil
}

// String implements pflag.Value.
func (d *Duration) String() string {
	if *d == 0 {
		return "0"
	}
	return time.Duration(*d).String()
}

// Type implements pflag.Value.
func (*Duration) Type() string { return "duration" }
