package schema

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/gpusql/gpusql/cudasrc"
	"github.com/gpusql/gpusql/internal/testenv"
	"github.com/gpusql/gpusql/schema/table"
)

func TestDeclarationsAreComplete(t *testing.T) {
	name := regexp.MustCompile(`^[a-z][a-z0-9_]*$`)
	for _, def := range declared().schema.Tables {
		for i, c := range def.Columns {
			if !name.MatchString(c.Name) || def.Index(c.Name) != i || !strings.HasSuffix(c.Description, ".") || def.Description == "" {
				t.Errorf("%s: %+v", def.Name, c)
			}
			// From 63 on, columns share one bit, so nothing could tell such a column from the rest.
			if i >= 63 && c.Traits != 0 {
				t.Errorf("%s.%s has traits", def.Name, c.Name)
			}
		}
	}
}

const referenceHead = `# Tables and functions

<!-- Written from the declarations in schema/ by go generate ./schema. -->

- Every table is read-only, needs no CREATE, and also answers to ` + "`gpusql_NAME`" + `.
- A value that the GPU or driver does not offer is NULL. No visible GPU gives no rows. A missing or failing driver is an error.
- One statement sees one reading, so a self-join compares equal values. The next statement reads afresh. Triggers are exempt.
- CUDA's tables (devices to gpu_occupancy) join on ` + "`ordinal`" + ` and work without NVML. NVML's (gpus to gpu_health) join on
  ` + "`gpu_uuid`" + ` and never start CUDA. ` + "`devices`" + ` has both.
- A lost or hung GPU keeps its row in gpus and gpu_metrics, is named in gpu_health, and has no rows in NVML's other tables.
  If it fails after the same statement has found it sound, those tables give an error instead.
- Booleans are 0 or 1. Times are UTC text, such as 2026-01-31T12:00:00.000Z.
`

func reference() string {
	var b strings.Builder
	b.WriteString(referenceHead + "\n| Table | Holds |\n|---|---|\n")
	for _, t := range declared().schema.Tables {
		fmt.Fprintf(&b, "| [%s](#%[1]s) | %s |\n", t.Name, t.Description)
	}
	b.WriteString("\n## Functions\n\nEach gives NULL if an argument is NULL.\n\n| Function | Gives |\n|---|---|\n")
	for _, f := range declared().schema.Functions {
		fmt.Fprintf(&b, "| `%s(%s)` | %s |\n", f.Name, strings.Join(f.Arguments, ", "), f.Description)
	}
	for _, t := range declared().schema.Tables {
		fmt.Fprintf(&b, "\n## %s\n\n%s\n\n| Column | Type | Unit | Description |\n|---|---|---|---|\n", t.Name, t.Description)
		for _, c := range t.Columns {
			hidden := ""
			if c.Is(table.Hidden | table.Argument) {
				hidden = " HIDDEN"
			}
			fmt.Fprintf(&b, "| `%s` | %s%s | %s | %s |\n", c.Name, c.Type, hidden, c.Unit, c.Description)
		}
	}
	b.WriteString("\n## Attribute names\n\n| Id | Name | Unit | Category | Description |\n|---|---|---|---|---|\n")
	for _, a := range cudasrc.Attributes() {
		info, _ := a.Info()
		fmt.Fprintf(&b, "| %d | `%s` | %s | %s | %s |\n", a, info.Name, info.Unit, info.Category, strings.ReplaceAll(info.Description, "__", `\_\_`))
	}
	return b.String()
}

func TestReferenceIsCurrent(t *testing.T) {
	path := testenv.Path("docs/tables.md")
	if *update {
		testenv.Must(t, os.WriteFile(path, []byte(reference()), 0o644))
	}
	if testenv.Read(t, path) != reference() {
		t.Error("docs/tables.md is out of date; run go generate ./schema")
	}
}
