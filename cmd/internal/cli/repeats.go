package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// once is a flag that would drop its first value for a second.
type once struct {
	pflag.Value
	given map[string]string
}

func (o once) Set(text string) error {
	var name string
	if o.Type() == "NAME=VALUE" {
		text = strings.TrimLeft(text, ":@$?")
		name, _, _ = strings.Cut(text, "=")
	}
	if earlier, repeated := o.given[name]; repeated && earlier != text {
		return fmt.Errorf("it has been given as %.60q already; give one", earlier)
	}
	o.given[name] = text
	return o.Value.Set(text)
}

// refuseRepeats makes it an error to give a flag two values. A list takes both, and a later
// format or switch overrides an earlier one, so that an alias can set it.
func refuseRepeats(c *cobra.Command) {
	c.Flags().VisitAll(func(f *pflag.Flag) {
		if _, list := f.Value.(pflag.SliceValue); !list && f.Value.Type() != "bool" && f.Name != "format" {
			f.Value = once{f.Value, map[string]string{}}
		}
	})
	for _, sub := range c.Commands() {
		refuseRepeats(sub)
	}
}
