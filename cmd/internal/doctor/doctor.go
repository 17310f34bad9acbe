// Package doctor follows the chain from the card to the Python environment, and explains its first broken link.
// docs/doctor.md lists what it looks at.
package doctor

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"math"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/gpusql/gpusql/cmd/internal/machine"
	"github.com/gpusql/gpusql/internal/render"
	"github.com/gpusql/gpusql/schema"
	"github.com/gpusql/gpusql/schema/table"
)

// Result is how grave a finding is.
type Result string

// The results. An error keeps a program from running, and a warning may.
const (
	OK      Result = "ok"
	Warning Result = "warning"
	Error   Result = "error"
)

// Finding is a line of the checklist. A cure may have a command on a line of its own, at its end.
type Finding struct {
	Subject    string
	Result     Result
	Text, Cure string
}

// Visit is one run of the doctor.
type Visit struct {
	Source table.Source
	// HostRoot is where the machine's dev, sys and proc are. It is empty if the source is another machine.
	HostRoot string
	// Python is the interpreter, or empty if there is none.
	Python string

	reading  machine.Reading
	findings []Finding
	// cuda is the newest that the driver supports, and archs has ten times each capability that a program would meet.
	cuda  version
	archs []int
}

// Run returns the findings, from the card up.
func (v *Visit) Run(ctx context.Context) ([]Finding, error) {
	v.reading = machine.NewReading(schema.WithLibraries(v.Source))
	defer v.reading.End()
	usable, err := v.examineMachine(ctx)
	if err != nil || !usable {
		return v.findings, err
	}
	if os.Getenv("CUDA_FORCE_PTX_JIT") == "1" {
		v.note("CUDA_FORCE_PTX_JIT", Warning, "Run unset CUDA_FORCE_PTX_JIT",
			"It is set, so a kernel without PTX will not run")
	}
	env, err := v.examinePython(ctx)
	v.suggestTorch(env)
	v.examineNVCC(ctx, env)
	return v.findings, err
}

// note adds a finding. Its text and its cure need no full stop.
func (v *Visit) note(subject string, result Result, cure, format string, args ...any) {
	if cure != "" && !strings.Contains(cure, "\n") {
		cure += "."
	}
	text := strings.ToValidUTF8(fmt.Sprintf(format, args...), "\uFFFD") + "."
	v.findings = append(v.findings, Finding{subject, result, text, cure})
}

func hasError(findings []Finding) bool {
	return slices.ContainsFunc(findings, func(f Finding) bool { return f.Result == Error })
}

// withCommand adds a command to a cure.
func withCommand(cure, command string) string { return cure + ":\n" + command }

// captured returns what a pattern's first group matches in a text, or nothing.
func captured(pattern, text string) string {
	if match := regexp.MustCompile(pattern).FindStringSubmatch(text); match != nil {
		return match[1]
	}
	return ""
}

// version is the first two numbers of one.
type version struct{ major, minor int }

func parseVersion(text string) (v version) {
	_, _ = fmt.Sscanf(text, "%d.%d", &v.major, &v.minor) // what is missing stays 0
	return v
}

func (v version) String() string { return fmt.Sprint(v.major, ".", v.minor) }

func (v version) compare(other version) int { return cmp.Or(v.major-other.major, v.minor-other.minor) }

func archOf(capability table.Value) int { return int(math.Round(10 * capability.Real())) }

func (v *Visit) spellArchs(separator string, spell func(int) string) string {
	var words []string
	for _, arch := range v.archs {
		words = append(words, spell(arch))
	}
	return strings.Join(words, separator)
}

func smName(arch int) string { return "sm_" + strconv.Itoa(arch) }

// WriteChecklist writes the findings for a terminal. A command is never wrapped, so that it can be copied.
func WriteChecklist(w io.Writer, findings []Finding, o render.Options) error {
	var text strings.Builder
	column, counts := 0, map[Result]int{}
	for _, f := range findings {
		column = max(column, render.Width(render.Printable(f.Subject)))
	}
	indent := "\n" + strings.Repeat(" ", column+4)
	wrap := func(s string) string {
		return strings.Join(render.Wrap(render.Printable(s), max(cmp.Or(o.Width, math.MaxInt)-column-4, 20)), indent)
	}
	marks := map[Result]string{
		OK: o.Paint(render.Green, "✓"), Warning: o.Paint(render.Yellow, "!"), Error: o.Paint(render.Red, "✗"),
	}
	for _, f := range findings {
		counts[f.Result]++
		fmt.Fprintf(&text, "%s %s  %s", marks[f.Result], render.Fit(render.Printable(f.Subject), column), wrap(f.Text))
		advice, command, _ := strings.Cut(f.Cure, "\n")
		if advice != "" {
			text.WriteString(indent + wrap("→ "+advice))
		}
		if command != "" {
			text.WriteString(indent + "  " + o.Paint(render.Bold, render.Printable(command)))
		}
		text.WriteByte('\n')
	}
	switch {
	case counts[Error] > 0:
		text.WriteString("\nMend the first ✗, and then run gpusql doctor again.\n")
	case counts[Warning] > 0:
		text.WriteString("\nNothing is sure to fail. If a program does, begin with the lines marked !.\n")
	default:
		text.WriteString("\nNothing is wrong.\n")
	}
	_, err := io.WriteString(w, text.String())
	return err
}
