package shell

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/term"

	"github.com/gpusql/gpusql/internal/render"
)

// output is where results go, and in what form.
type output struct {
	settings render.Options
	file     *os.File
	once     bool          // file is for the next result alone
	frame    *bytes.Buffer // if set, it collects a screenful for watch
}

func newOutput(settings render.Options) output {
	o := output{settings: settings, file: os.Stdout}
	if settings.Format == "" {
		o.settings.Format = render.List
		if o.terminal() {
			o.settings.Format = render.Table
		}
	}
	return o
}

func (o *output) terminal() bool { return term.IsTerminal(int(o.file.Fd())) }

func (o *output) writer() io.Writer {
	if o.frame != nil {
		return o.frame
	}
	return o.file
}

// width returns a terminal's width. Some, such as serial consoles, report 0.
func width(terminal *os.File) int {
	if columns, _, err := term.GetSize(int(terminal.Fd())); err == nil && columns > 0 {
		return columns
	}
	return 80
}

func (o *output) options() render.Options {
	options := o.settings
	if o.terminal() {
		options.Terminal, options.Width = true, width(o.file)
		options.Color = os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
	}
	return options
}

// print writes lines of text that are not a query's result.
func (o *output) print(text string) error {
	lines := strings.Split(text, "\n")
	if o.terminal() {
		for i, line := range lines {
			lines[i] = render.Printable(strings.ReplaceAll(line, "\t", "    "))
		}
	}
	if _, err := fmt.Fprintln(o.writer(), strings.Join(lines, "\n")); err != nil {
		return err
	}
	return o.afterResult()
}

func (o *output) redirect(path string, once bool) error {
	if err := o.restore(); err != nil {
		return err
	}
	file, err := os.Create(path)
	if err == nil {
		o.file, o.once = file, once
	}
	return err
}

func (o *output) restore() error {
	file := o.file
	if o.file, o.once = os.Stdout, false; file == os.Stdout {
		return nil
	}
	return file.Close()
}

func (o *output) afterResult() error {
	if o.once {
		return o.restore()
	}
	return nil
}

// warn writes a message that is no result.
func (*Shell) warn(format string, args ...any) { render.Message(os.Stderr, format, args...) }
