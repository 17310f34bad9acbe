package schema

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gpusql/gpusql/cudasrc"
	"github.com/gpusql/gpusql/internal/testenv"
	"github.com/gpusql/gpusql/schema/table"
)

// occupancyOf returns active_blocks and limited_by, or the error.
func occupancyOf[V int | string](t *testing.T, reading table.Reading, args ...V) string {
	r, _ := request(t, "gpu_occupancy")
	for i, arg := range args {
		r.Equal = append(r.Equal, table.Constraint{Column: 4 + i, Value: table.TextValue(fmt.Sprint(arg))})
	}
	rows, err := reading.Scan(t.Context(), r)
	if err != nil {
		return err.Error()
	}
	return fmt.Sprint(rows[0].Values[0], " ", rows[0].Values[3])
}

func TestOccupancyMatchesARealH100(t *testing.T) {
	source, err := Demo("h100")
	testenv.Must(t, err)
	reading, cases := source.Read(), readCSV(t, "testdata/occupancy-h100.csv")
	for _, c := range cases {
		got := occupancyOf(t, reading, "0", c["block_size"], c["registers_per_thread"], c["shared_memory_per_block"])
		if !strings.HasPrefix(got, c["active_blocks_per_sm"]+" ") {
			t.Errorf("%v: got %s", c, got)
		}
	}
	if len(cases) != 960 {
		t.Errorf("%d cases", len(cases))
	}
}

func TestOccupancyArguments(t *testing.T) {
	m := testenv.Play(t, "h100")
	for args, want := range map[string]string{
		"0 256": "8 warps", "0 32": "32 blocks", "0 2048": "0 block_size", "0 1024 255": "0 registers",
		"0 32 300":        "0 registers",
		"0 256 32 232449": "0 shared_memory", "0 256 32 9000000000000000": "0 shared_memory", "0 256 32": "8 warps,registers",
		"0": "needs ordinal and block_size", "0 0": "block_size must be", "0 1.5": "block_size must be",
		"0 x":      "block_size must be",
		"0 256 -1": "registers_per_thread must be", "0 256 0 -1": "shared_memory_bytes must be",
		"1 256":     "no CUDA device has ordinal 1",
		"sm_86 256": "6 warps", "SM_90a 256": "8 warps", "a100 256": "8 warps", "A10 256": "6 warps", "T4 256": "4 warps",
		"GeForce 256": "several capabilities", "A1 256": "a name in gpu_specs", "8.6 256": "such as 'sm_80'",
		"-1 256": "ordinal must be",
	} {
		if got := occupancyOf(t, played().Read(), strings.Fields(args)...); !strings.Contains(got, want) {
			t.Errorf("%s: got %q, want %q", args, got, want)
		}
	}
	for _, major := range []int{3, 13} {
		m.Become("h100", attribute(attrComputeMajor, major))
		if got := occupancyOf(t, played().Read(), 0, 256); got != " " {
			t.Errorf("capability %d.0: got %q, want NULL", major, got)
		}
	}
}

// TestOccupancyMatchesNVIDIAsCalculator has testdata/occupancy.c print each
// architecture's limits, then launches with what cuda_occupancy.h makes of them.
func TestOccupancyMatchesNVIDIAsCalculator(t *testing.T) {
	calculator := filepath.Join(t.TempDir(), "calculator")
	testenv.CC(t, "-isystem", filepath.Join(testenv.Toolkit(t), "include"), "testdata/occupancy.c", "-o", calculator)
	architectures := strings.Split(testenv.Run(t, calculator), "limits ")[1:]
	for _, text := range architectures {
		lines := strings.Split(strings.TrimSpace(text), "\n")
		var rules []string
		for i, id := range []cudasrc.Attribute{
			attrComputeMajor, attrComputeMinor, attrThreadsPerSM, attrRegistersPerBlock, attrSharedPerSM,
			attrSharedPerBlockOptin, attrReservedSharedPerBlock, attrBlocksPerSM,
		} {
			rules = append(rules, attribute(id, strings.Fields(lines[0])[i]))
		}
		testenv.Play(t, "h100", rules...)
		reading := played().Read()
		for _, line := range lines[1:] {
			c := strings.Fields(line)
			for _, target := range []string{"0", "sm_" + strings.Join(strings.Fields(lines[0])[:2], "")} {
				if got := occupancyOf(t, reading, target, c[0], c[1], c[2]); !strings.HasPrefix(got, c[3]+" ") {
					t.Fatalf("%s with limits %s, launch and blocks %s: got %s", target, lines[0], line, got)
				}
			}
		}
	}
	if len(architectures) != 21 {
		t.Errorf("%d architectures", len(architectures))
	}
}
