package main

import (
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/creack/pty"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/gpusql/gpusql/internal/testenv"
)

// TestDocs runs each page's examples in order, in a folder of its own, on the demo machine.
func TestDocs(t *testing.T) {
	t.Parallel()
	pages, _ := filepath.Glob(testenv.Path("docs/*.md"))
	guides, _ := filepath.Glob(testenv.Path("docs/guides/*.md"))
	bin := filepath.Dir(testenv.Extension(t))
	testenv.Program(t, "gpusql-exporter")
	for _, page := range slices.Concat(pages, guides, []string{testenv.Path("README.md")}) {
		t.Run(filepath.Base(page), func(t *testing.T) {
			t.Parallel()
			text := testenv.Read(t, page)
			r := reader{t: t, dir: t.TempDir(), atTerminal: !slices.Contains(pages, page)}
			r.env = testenv.NewMachine(t, "node").Env("PATH="+bin+":"+os.Getenv("PATH"), "GPUSQL_FROM=demo",
				"PYTHONPATH="+testenv.Package(t), "NO_COLOR=1", "TERM=xterm", "PAGER=")
			checkReferences(t, page, text)
			for _, block := range regexp.MustCompile("(?s)```(\\w+)\n(.*?)```(?:\n```output\n(.*?)```)?").FindAllStringSubmatch(text, -1) {
				out, ran := r.try(block[1], strings.ReplaceAll(block[2], "/usr/local/lib", bin))
				if ran && (out == "" || block[3] != "" && out != block[3]) {
					t.Errorf("%s\ngives\n%s", block[2], out)
				}
			}
		})
	}
}

// In a guide, a block that TestDocs does not run must say that it was recorded.
func TestGuidesMarkWhatIsRecorded(t *testing.T) {
	guides, _ := filepath.Glob(testenv.Path("docs/guides/*.md"))
	for _, guide := range guides {
		text := testenv.Read(t, guide)
		for _, block := range regexp.MustCompile("(?s)([^\n]*)\n*```(\\w*)\n.*?```").FindAllStringSubmatch(text, -1) {
			if !slices.Contains([]string{"console", "python", "go", "output"}, block[2]) && !strings.Contains(block[1], "ecorded on a real") {
				t.Errorf("%s has a %s block after %q", guide, block[2], block[1])
			}
		}
	}
	if len(guides) < 10 {
		t.Errorf("only %d guides", len(guides))
	}
}

// reader follows one page.
type reader struct {
	t   *testing.T
	dir string
	env []string
	// The guides show what a terminal does, and the reference what a pipe gets.
	atTerminal bool
}

func (r *reader) try(language, code string) (out string, ran bool) {
	t := r.t
	switch {
	case language == "sql":
		return r.run(testenv.Program(t, "gpusql"), code), true
	case language == "python" && regexp.MustCompile(`import (pandas|sqlalchemy)`).MatchString(code):
		return r.run(testenv.InterpreterWithClients(t), "-c", code), true
	case language == "python" && !strings.Contains(code, "import torch"): // which tests/hardware runs
		return r.run(testenv.Interpreter(t), "-c", code), true
	case language == "go" && strings.HasPrefix(code, "package main"):
		return r.run("go", "-C", testenv.Root(), "run", testenv.Write(t, r.dir+"/main.go", code)), true
	case language == "console":
		r.checkConsole(code)
	}
	return "", false
}

func (r *reader) command(program string, args ...string) *exec.Cmd {
	c := exec.Command(program, args...)
	c.Env, c.Dir = r.env, r.dir
	return c
}

func (r *reader) run(program string, args ...string) string {
	return testenv.Output(r.t, r.command(program, args...))
}

func (r *reader) shell(line string) string {
	if !r.atTerminal {
		return r.run("sh", "-c", line)
	}
	c := r.command("sh", "-c", line)
	terminal, err := pty.StartWithSize(c, &pty.Winsize{Cols: 110, Rows: 200})
	testenv.Must(r.t, err)
	defer terminal.Close()
	shown, _ := io.ReadAll(terminal) // it ends with EIO
	if err := c.Wait(); err != nil {
		r.t.Errorf("$ %s\n%v", line, err)
	}
	return regexp.MustCompile(`(?m)^[^\n]*\x1b\[K| *\r`).ReplaceAllString(string(shown), "") // progress is written over
}

// checkConsole runs each "$ " line, with the indented lines after it, and compares the output shown.
func (r *reader) checkConsole(block string) {
	for _, step := range strings.Split("\n"+strings.TrimSuffix(block, "\n"), "\n$ ")[1:] {
		line := regexp.MustCompile(`^.*(\n    .*)*`).FindString(step)
		for _, program := range []string{"sqlite3", "duckdb"} {
			if strings.Contains(line, program+" ") {
				testenv.Need(r.t, program)
			}
		}
		typed := line
		if flags, ok := strings.CutPrefix(line, "nvcc "); ok {
			typed = testenv.ToolkitsNVCC(r.t) + " -ccbin g++ -cudart none " + flags
		} else if setting, ok := strings.CutPrefix(line, "export "); ok {
			r.env = append(r.env, r.run("sh", "-c", "printf %s "+setting))
		}
		got, want := strings.TrimSpace(r.shell(typed)), strings.TrimSpace(step[len(line):])
		if r.atTerminal && regexp.MustCompile(` (exec|report) `).MatchString(line) { // its figures depend on the clock
			figures := regexp.MustCompile(`[\d.]+ k?J|[\d. ─]+`)
			got, want = figures.ReplaceAllString(got, " "), figures.ReplaceAllString(want, " ")
		}
		if got != want {
			r.t.Errorf("$ %s\ngives\n%s\nand not\n%s", line, got, want)
		}
	}
}

// checkReferences holds that links lead somewhere, and that each `table.column` exists.
func checkReferences(t *testing.T, page, text string) {
	for _, link := range regexp.MustCompile(`\]\(([\w./-]+)[#)]`).FindAllStringSubmatch(text, -1) {
		if _, err := os.Stat(filepath.Join(filepath.Dir(page), link[1])); err != nil {
			t.Error(err)
		}
	}
	for _, name := range regexp.MustCompile("`(gpus|gpu_\\w+)\\.(\\w+)`").FindAllStringSubmatch(text, -1) {
		gpusql(t, nil, "--demo", "SELECT "+name[2]+" FROM "+name[1])
	}
}

func TestManPageHasEveryFlag(t *testing.T) {
	page, root := strings.ReplaceAll(testenv.Read(t, testenv.Path("docs/gpusql.1")), `\-`, "-"), newRoot()
	for _, c := range append([]*cobra.Command{root}, root.Commands()...) {
		c.Flags().VisitAll(func(f *pflag.Flag) {
			if !f.Hidden && (!strings.Contains(page, c.CommandPath()) || !strings.Contains(page, "--"+f.Name)) {
				t.Errorf("docs/gpusql.1 lacks %s --%s", c.CommandPath(), f.Name)
			}
		})
	}
}

// TestTablesExamples runs the queries in the header of each table's file.
func TestTablesExamples(t *testing.T) {
	t.Parallel()
	files, _ := filepath.Glob(testenv.Path("schema/*.go"))
	var headers strings.Builder
	for _, file := range files {
		header, _, _ := strings.Cut(testenv.Read(t, file), "\npackage ")
		examples := regexp.MustCompile(`(?m)^//\t(.*\n)`).FindAllStringSubmatch(header, -1)
		for _, example := range examples {
			headers.WriteString(example[1])
		}
	}
	statements := strings.Count(headers.String(), ";\n")
	if tables := strings.Count(gpusql(t, nil, "--demo", "SELECT DISTINCT table_name FROM gpu_catalog"),
		"\n"); statements < tables {
		t.Errorf("only %d examples for %d tables", statements, tables)
	}
	gpusql(t, nil, "--demo", headers.String())
}

// A GB10 has no memory of its own, so the host's counts.
func TestTheRecipeForAModelWorksOnAGB10(t *testing.T) {
	t.Parallel()
	recipe := regexp.MustCompile(`(?s)"(WITH model AS .*?)"`).FindStringSubmatch(testenv.Read(t, testenv.Path("docs/guides/out-of-memory.md")))[1]
	host := t.TempDir()
	testenv.Write(t, host+"/proc/meminfo", "MemTotal: 125000000 kB\nMemAvailable: 100000000 kB\n")
	// (0.9 × 102.4 GB − 16 GB) / 128 KiB
	if got := gpusql(t, testenv.NewMachine(t, "gb10").Env(), "--host-root", host, recipe); got != "0|581054" {
		t.Error(got)
	}
	card := testenv.NewMachine(t, "t4", "nvmlDeviceGetMemoryInfo* * = !3")
	if got := gpusql(t, card.Env(), "--host-root", host, recipe); got != "0|" {
		t.Errorf("a card that does not tell its memory has room for %s", got)
	}
}
