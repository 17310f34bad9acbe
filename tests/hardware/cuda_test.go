// Package hardware holds gpusql against NVIDIA's own tools on a real GPU. Its
// tests skip without one, and need nvcc and an otherwise idle machine.
package hardware

import (
	"database/sql"
	"encoding/csv"
	"fmt"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
	"testing"

	"github.com/gpusql/gpusql/cudasrc"
	"github.com/gpusql/gpusql/internal/testenv"
	"github.com/gpusql/gpusql/schema"
	"github.com/gpusql/gpusql/vtab"
)

func TestMain(m *testing.M) { testenv.Main(m) }

type record map[string]string

func parse(t *testing.T, text string, header ...string) (records []record) {
	t.Helper()
	reader := csv.NewReader(strings.NewReader(text))
	reader.TrimLeadingSpace = true
	rows, err := reader.ReadAll()
	testenv.Must(t, err)
	if header == nil {
		header, rows = rows[0], rows[1:]
	}
	for _, row := range rows {
		r := record{}
		for i, name := range header {
			r[name] = row[i]
		}
		records = append(records, r)
	}
	return records
}

func gpusql(t *testing.T, args ...string) []record {
	t.Helper()
	return parse(t, testenv.Run(t, testenv.Program(t, "gpusql"), append(args, "--csv")...))
}

func smi(t *testing.T, query string, fields ...string) []record {
	t.Helper()
	return parse(t, testenv.Run(t, "nvidia-smi", "--query-"+query+"="+strings.Join(fields, ","),
		"--format=csv,noheader,nounits"), fields...)
}

// needIdleGPU keeps a test from disturbing other work, or being misled by it.
func needIdleGPU(t *testing.T) {
	t.Helper()
	testenv.NeedGPU(t)
	if len(smi(t, "compute-apps", "pid")) > 0 {
		t.Skip("the GPU is in use")
	}
}

// runtimeProgram prints "ordinal,name,value" for each field that this toolkit's
// cudaDeviceProp has, and for each attribute that its runtime answers.
func runtimeProgram() string {
	var fields strings.Builder
	for field := range reflect.TypeFor[cudasrc.Properties]().Fields() {
		if member := field.Tag.Get("cuda"); field.Tag.Get("attribute") != "" || member == "totalGlobalMem" {
			fmt.Fprintf(&fields, "if constexpr (requires { p.%s; }) printf(\"%%d,%s,%%lld\\n\", d, (long long)p.%[1]s);\n",
				member, field.Tag.Get("json"))
		}
	}
	return `#include <cstdio>
template <class P> void show(int d, P &p) {` + fields.String() + `}
int main() {
  int count, value;
  if (cudaGetDeviceCount(&count)) return 1;
  for (int d = 0; d < count; d++) {
    cudaDeviceProp p;
    if (cudaGetDeviceProperties(&p, d)) return 1;
    show(d, p);
    printf("%d,name,%s\n%d,uuid,GPU-", d, p.name, d);
    for (int i = 0; i < 16; i++) printf(i == 4 || i == 6 || i == 8 || i == 10 ? "-%02x" : "%02x", (unsigned char)p.uuid.bytes[i]);
    puts("");
    for (int id = 1; id < 256; id++)
      if (!cudaDeviceGetAttribute(&value, (cudaDeviceAttr)id, d)) printf("%d,%d,%d\n", d, id, value);
  }
}`
}

func TestPropertiesAndAttributesMatchTheRuntime(t *testing.T) {
	testenv.NeedGPU(t)
	program := testenv.NVCC(t, testenv.Write(t, filepath.Join(t.TempDir(), "runtime.cu"), runtimeProgram()))
	runtime := map[[2]string]string{}
	for _, r := range parse(t, testenv.Run(t, program), "ordinal", "name", "value") {
		runtime[[2]string{r["ordinal"], r["name"]}] = r["value"]
	}
	properties, attributes, neither := 0, 0, 0
	for _, row := range gpusql(t, "SELECT * FROM properties") {
		for column, got := range row {
			if want, ok := runtime[[2]string{row["ordinal"], column}]; ok {
				properties++
				if got != want {
					t.Errorf("properties.%s = %s, and the runtime says %s", column, got, want)
				}
			}
		}
	}
	for _, row := range gpusql(t, "SELECT * FROM attributes") {
		switch want := runtime[[2]string{row["ordinal"], row["id"]}]; {
		case row["value"] != want:
			t.Errorf("attribute %s = %q, and the runtime says %q", row["name"], row["value"], want)
		case want == "":
			neither++
		default:
			attributes++
		}
	}
	if properties+attributes != len(runtime) {
		t.Errorf("compared %d of the runtime's %d values", properties+attributes, len(runtime))
	}
	t.Logf("%s: %d properties and %d attributes agree; %d attributes are unknown to both", runtime[[2]string{"0", "name"}],
		properties, attributes, neither)
}

func TestDevicesMatchNvidiaSMI(t *testing.T) {
	testenv.NeedGPU(t)
	theirs := map[string]record{}
	for _, r := range smi(t, "gpu", "uuid", "name", "pci.bus_id") {
		theirs[r["uuid"]] = r
	}
	for _, d := range gpusql(t, "SELECT * FROM devices") {
		if want := theirs[d["gpu_uuid"]]; d["uuid"] != want["uuid"] || d["name"] != want["name"] ||
			!strings.HasSuffix(strings.ToLower(want["pci.bus_id"]), d["pci_address"]) {
			t.Errorf("devices has %v, and nvidia-smi %v", d, want)
		}
	}
}

func TestQueriesCreateNoContext(t *testing.T) {
	needIdleGPU(t)
	source := schema.Live()
	db := sql.OpenDB(vtab.NewConnector(source, ":memory:"))
	defer db.Close()
	for _, table := range source.Schema().Tables {
		_, err := db.Exec("CREATE TABLE copy_" + table.Name + " AS SELECT * FROM " + strings.Replace(table.Name,
			"gpu_occupancy", "gpu_occupancy(0, 256)", 1))
		testenv.Must(t, err)
	}
	var active int
	testenv.Must(t, db.QueryRow("SELECT max(primary_context_active) FROM devices").Scan(&active))
	if apps := smi(t, "compute-apps", "pid"); active != 0 || len(apps) != 0 {
		t.Errorf("primary_context_active = %d, and nvidia-smi lists %v", active, apps)
	}
}

func TestPythonCanForkAfterAQuery(t *testing.T) {
	testenv.NeedGPU(t)
	if out := testenv.Output(t, testenv.Python(t, "fork.py", testenv.Extension(t))); out != "ok\n" {
		t.Error(out)
	}
}

func TestContextCalls(t *testing.T) {
	testenv.NeedGPU(t)
	driver, err := cudasrc.Load()
	testenv.Must(t, err)
	device, err := driver.Current()
	testenv.Must(t, err)
	size, err := device.TotalMemory()
	testenv.Must(t, err)
	for range 2 { // the second time, after a reset
		testenv.Must(t, device.SetPrimaryContextFlags(cudasrc.ScheduleBlockingSync))
		testenv.Must(t, driver.SetCurrent(device))
		var all sync.WaitGroup
		for range 32 {
			all.Go(func() {
				free, total, err := device.MemoryInfo()
				if syncErr := device.Synchronize(); err != nil || syncErr != nil || total != size || free <= 0 || free >= total {
					t.Errorf("%d free of %d (want %d): %v, %v", free, total, size, err, syncErr)
				}
			})
		}
		all.Wait()
		if flags, active, err := device.PrimaryContextState(); err != nil || !active ||
			flags&7 != cudasrc.ScheduleBlockingSync {
			t.Errorf("flags %d, active %t: %v", flags, active, err)
		}
		testenv.Must(t, device.Reset())
		if _, active, err := device.PrimaryContextState(); err != nil || active {
			t.Errorf("after a reset, active %t: %v", active, err)
		}
	}
}

func TestSnapshotPlaysBack(t *testing.T) {
	testenv.NeedGPU(t)
	file := filepath.Join(t.TempDir(), "real.db")
	testenv.Run(t, testenv.Program(t, "gpusql"), "snapshot", file)
	for _, query := range []string{
		"SELECT * FROM properties", "SELECT * FROM attributes", "SELECT * FROM gpus",
		"SELECT * FROM gpu_occupancy(0, 256, 64)",
	} {
		if live, played := gpusql(t, query), gpusql(t, query, "--from", file); len(live) == 0 ||
			!reflect.DeepEqual(live, played) {
			t.Errorf("%s: live %v, played %v", query, live, played)
		}
	}
	if changes := gpusql(t, "diff", file, "live"); len(changes) > 0 {
		t.Error(changes)
	}
}
