package schema

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/gpusql/gpusql/internal/testenv"
	"github.com/gpusql/gpusql/schema/internal/reference"
	"github.com/gpusql/gpusql/schema/table"
)

func float(t *testing.T, text string) float64 {
	t.Helper()
	f, err := strconv.ParseFloat(text, 64)
	testenv.Must(t, err)
	return f
}

// counters returns the rules that give a GPU's counters, each "ID=VALUE".
func counters(gpu int, values string) (rules []string) {
	for pair := range strings.FieldsSeq(values) {
		id, value, _ := strings.Cut(pair, "=")
		rules = append(rules, fmt.Sprintf("nvmlGpmMetricsGet %d %s = %s", gpu, id, value))
	}
	return rules
}

// Each of the loads that a real H200 ran is played by one of eight GPUs.
func TestActivityOfRealLoads(t *testing.T) {
	loads, rules := readCSV(t, "testdata/activity-h200.csv"), []string{"nvmlDeviceGetCount_v2 = 8"}
	for gpu, load := range loads {
		rules = append(rules, fmt.Sprintf("nvmlDeviceGetClockInfo %d 1 = %s", gpu, load["clock_mhz"]))
		for _, id := range strings.Fields("1 2 3 5 10 11 12 13 20 21") {
			rules = append(rules, counters(gpu, id+"="+load[id])...)
		}
	}
	m := testenv.Play(t, "h200", rules...)
	rows := scan(t, played(), "gpu_activity", "limited_by tensor_peak_percent fp32_tflops memory_gb_s pcie_rx_mb_s")
	rates := map[string]struct {
		column        int
		factor, slack float64
	}{
		"bf16": {1, 9.895, 0.05}, "half_idle": {1, 9.895, 0.05}, "fp64": {1, 0.669, 0.05},
		"fp32": {2, 1, 0.02}, "copy": {3, 1e-3, 0.02}, "upload": {4, 1e-6, 0.08},
	}
	for gpu, load := range loads {
		got := strings.Split(rows[gpu], "|")
		rate, measured := rates[load["load"]]
		if got[0] != load["limited_by"] ||
			measured && math.Abs(float(t, got[rate.column])*rate.factor/float(t, load["own_rate"])-1) > rate.slack {
			t.Errorf("%v: got %s", load, got)
		}
	}
	if contains(m.Calls(), "cuInit") {
		t.Error("CUDA was started")
	}
}

// These loads ran on an H100, whose reported clock is true, and on an H200, whose is a tenth too high under tensor work.
func TestRatesFollowTheCountedCycles(t *testing.T) {
	for _, load := range readCSV(t, "testdata/cycles.csv") {
		testenv.Play(t, load["machine"], append(counters(0, "2="+load["2"]+" 5="+load["5"]+" 12="+load["12"]),
			"nvmlDeviceGetClockInfo 0 1 = "+load["clock_mhz"],
			fmt.Sprintf("nvmlGpmSampleGet 0 = %s %s %s", load["nanoseconds"], load["elapsed"], load["active"]))...)
		column, factor := "tensor_peak_percent", 9.895
		if load["load"] == "fp32" {
			column, factor = "fp32_tflops", 1
		}
		got := float(t, scan(t, played(), "gpu_activity", column)[0]) * factor
		if math.Abs(got/float(t, load["own_tflops"])-1) > 0.025 {
			t.Errorf("%v: got %v", load, got)
		}
	}
}

func TestCyclesAreUsedOnlyWhereTheyAreSure(t *testing.T) {
	// The driver reports the top clock, 1,980 MHz, and the counts give 1,800 MHz on each of 132 multiprocessors.
	const counted, estimated = "59.018|6.083", "60.0|6.691"
	cases := [][2]string{
		{counted, "nvmlGpmMetricsGet @ 1 = 100"},
		{"54.545|6.083", "nvmlGpmMetricsGet @ 6 = 60"}, // FP64's rate is published for the top clock
		{"69.889|6.083", "nvmlDeviceGetName @ = NVIDIA H100 NVL\nnvmlDeviceGetMaxClockInfo @ 1 = 1785"},
		{"60.0|6.083", "nvmlDeviceGetName @ = NVIDIA H20"},
		{"60.0|6.083", "nvmlDeviceGetName @ = NVIDIA B200"},
		{"60.0|6.083", "nvmlDeviceGetName @ = !999"},
		{"60.0|6.083", "nvmlGpmMetricsGet @ 6 = !999"},
		{estimated, "nvmlGpmSampleGet @ ="},
		{estimated, "nvmlGpmSampleGet @ = 100000000 23760000000 21000000000"}, // not the driver's share
		{estimated, "nvmlGpmSampleGet @ = 100000000 0 21384000000"},
		{estimated, "nvmlGpmSampleGet @ = 100000 23760000000 21384000000"}, // in microseconds
		{estimated, "nvmlGpmSampleGet @ = 100000000 180000000 162000000"},  // of one multiprocessor
	}
	rules, want := []string{
		fmt.Sprint("nvmlDeviceGetCount_v2 = ", len(cases)), "nvmlDeviceGetClockInfo * 1 = 1980",
		"nvmlGpmSampleGet * = 100000000 23760000000 21384000000",
	}, []string{}
	for gpu, c := range cases {
		rules = append(append(rules, counters(gpu, "2=90 5=60 12=10")...), strings.ReplaceAll(c[1], "@", fmt.Sprint(gpu)))
		want = append(want, c[0])
	}
	testenv.Play(t, "h100", rules...)
	expect(t, "gpu_activity", "tensor_peak_percent fp32_tflops", want...)

	// The samples' layout is private, so it is trusted only on the drivers that it was measured on.
	for driver, want := range map[string]string{"580.95.05": counted + "|cycles", "590.44.01": estimated + "|counters"} {
		testenv.Play(t, "h100", append(rules, "nvmlDeviceGetCount_v2 = 1", "nvmlSystemGetDriverVersion = "+driver)...)
		expect(t, "gpu_activity", "tensor_peak_percent fp32_tflops basis", want)
	}
}

func TestRatesGoByTheStepsThatWereCountedAndNotByTheirStamps(t *testing.T) {
	const cycles, right = " 23760000000 21384000000 ", "59.018|3251.75|1048.576"
	cases := [][2]string{
		{right, "100000000" + cycles + "100000000"},
		{right, "95000000" + cycles + "100000000"}, // which takes the memory's share past 100
		{right, "105000000" + cycles + "100000000"},
		{right, "95000000" + cycles + "99772000"}, // as a real H100's link counts
		// A slower link's clock, or another model's, is no measure of time.
		{right, "100000000" + cycles + "50000000\nnvmlDeviceGetCurrPcieLinkGeneration @ = 4"},
		{right, "100000000" + cycles + "50000000\nnvmlDeviceGetCudaComputeCapability @ = 10 0"},
	}
	rules, want := []string{
		fmt.Sprint("nvmlDeviceGetCount_v2 = ", len(cases)), "nvmlDeviceGetClockInfo * 1 = 1980",
	}, []string{}
	for gpu, c := range cases {
		rules = append(append(rules, counters(gpu, "2=90 5=60 10=97 21=1000")...),
			strings.ReplaceAll("nvmlGpmSampleGet @ = "+c[1], "@", fmt.Sprint(gpu)))
		want = append(want, c[0])
	}
	testenv.Play(t, "h100", rules...)
	expect(t, "gpu_activity", "tensor_peak_percent memory_gb_s pcie_rx_mb_s", want...)
}

// Each of the loads that a real H100 ran is played by a GPU that tells only what one without counters would.
func TestLimitsWithoutCounters(t *testing.T) {
	loads := readCSV(t, "testdata/counterless-h100.csv")
	rules, want := []string{fmt.Sprint("nvmlDeviceGetCount_v2 = ", len(loads)+3), "nvmlGpmQueryDeviceSupport * = 0"}, []string{}
	for gpu, load := range loads {
		of := func(column string, factor float64) float64 { return math.Round(float(t, load[column]) * factor) }
		rules = append(rules, fmt.Sprintf("nvmlDeviceGetUtilizationRates %d = %v %v", gpu, of("utilization_gpu", 1), of("utilization_memory", 1)),
			fmt.Sprintf("nvmlDeviceGetPowerUsage %d = %.0f", gpu, of("power_watts", 1000)),
			fmt.Sprintf("nvmlDeviceGetPcieThroughput %d 0 = %.0f", gpu, of("pcie_tx_mb_s", 1000)),
			fmt.Sprintf("nvmlDeviceGetPcieThroughput %d 1 = %.0f", gpu, of("pcie_rx_mb_s", 1000)))
		want = append(want, strings.NewReplacer("tensor", "compute", "fp32", "compute", "mixed", "compute").Replace(load["limited_by"]))
	}
	// Under a lowered limit, a GPU at work and a spinning one; and one that does not tell its power.
	testenv.Play(t, "h100", append(rules, "nvmlDeviceGetUtilizationRates 1[345] = 100 0", "nvmlDeviceGetEnforcedPowerLimit 1[34] = 200000",
		"nvmlDeviceGetPowerUsage 13 = 199000", "nvmlDeviceGetPowerUsage 14 = 140000", "nvmlDeviceGetPowerUsage 15 = !3")...)
	expect(t, "gpu_activity", "limited_by", append(want, "compute", "small_kernels", "NULL")...)
}

func TestLowPowerIsNotAlwaysSmallKernels(t *testing.T) {
	cases := []struct{ want, use, watts, rule string }{
		{"small_kernels", "100 20", "200", ""},
		{"memory", "100 60", "300", ""},
		{"NULL", "100 20", "200", "nvmlDeviceGetCurrentClocksEventReasons %d = 72"},
		{"NULL", "100 0", "330", ""},
		{"NULL", "100 0", "140", "nvmlDeviceGetPcieThroughput %d 1 = 9000000"},
		{"NULL", "100 0", "140", "nvmlDeviceGetMemoryInfo* %d = !3"},
		{"small_kernels", "100 5", "41", "nvmlDeviceGet*Power*Limit %d = 70000"},
		{"pcie", "0 2", "140", "nvmlDeviceGetPcieThroughput %d 1 = 50000000"},
	}
	rules, want := []string{fmt.Sprint("nvmlDeviceGetCount_v2 = ", len(cases)), "nvmlGpmQueryDeviceSupport * = 0"}, []string{}
	for gpu, c := range cases {
		rules = append(rules, fmt.Sprintf("nvmlDeviceGetUtilizationRates %d = %s", gpu, c.use),
			fmt.Sprintf("nvmlDeviceGetPowerUsage %d = %s000", gpu, c.watts), strings.ReplaceAll(c.rule, "%d", fmt.Sprint(gpu)))
		want = append(want, c.want)
	}
	testenv.Play(t, "h100", rules...)
	expect(t, "gpu_activity", "limited_by", want...)
}

func TestLimitsNearTheirThresholds(t *testing.T) {
	cases := [][2]string{
		{"idle", "1=0.9 21=50"}, {"host", "1=1"}, {"host", "21=20000"}, {"pcie", "20=32000"}, {"host", "1=74 2=74 5=70"},
		{"tensor", "1=76 2=74 5=39"}, {"mixed", "1=99 2=95 5=49 10=49"}, {"small_kernels", "1=99 2=49 5=20"},
		{"fp64", "1=99 2=99 11=60"}, {"fp16", "1=99 2=99 13=60 10=55"}, {"nvlink", "1=99 2=12 60=230000"},
		{"small_kernels", "1=99 2=12 60=200000"}, {"tensor", "1=99 2=99 5=90 21=40000"}, {"NULL", "1=99 2=99 10=nan"},
	}
	rules, want := []string{fmt.Sprint("nvmlDeviceGetCount_v2 = ", len(cases))}, []string{}
	for gpu, c := range cases {
		rules, want = append(rules, counters(gpu, c[1])...), append(want, c[0])
	}
	testenv.Play(t, "nvswitch", rules...)
	expect(t, "gpu_activity", "limited_by", want...)
}

func TestActivityWithoutCountersOrWithBadOnes(t *testing.T) {
	testenv.Play(t, "node", "nvmlGpmQueryDeviceSupport 0 = 0", "nvmlGpmMetricsGet 1 5 = nan",
		"nvmlGpmMetricsGet 2 5 = 100.4",
		"nvmlGpmMetricsGet 3 5 = 250", "nvmlDeviceGetMigMode 4 = 1 1", "nvmlGpmSampleGet 5 = !999",
		"nvmlDeviceGetHandleByIndex_v2 6 = !15")
	expect(t, "gpu_activity",
		"busy_percent tensor_active_percent average_power_watts average_sm_clock_mhz throttled_percent limited_by",
		"98.0|NULL|652.34|1980.0|0.0|compute", "97.1|NULL|640.12|1980.0|0.0|NULL", "98.9|100.0|698.75|1980.0|100.0|tensor",
		"96.2|NULL|631.9|1980.0|0.0|NULL", "43.0|NULL|312.48|1980.0|0.0|host", "NULL|NULL|131.06|1980.0|0.0|NULL",
		"NULL|NULL|NULL|NULL|NULL|NULL", "0.0|0.0|70.125|345.0|0.0|idle")
	reasons := scan(t, played(), "gpu_null_reasons", "table_name column_name gpu_index reason")
	for _, want := range []string{
		"0|this GPU has no performance counters", "4|MIG is on", "6|nvmlDeviceGetHandleByIndex_v2: error 15",
	} {
		if !contains(reasons, "gpu_activity|sm_active_percent|"+want) {
			t.Errorf("no reason has %q", want)
		}
	}
	if contains(reasons, "gpu_activity|limited_by|7") || contains(reasons, "gpu_activity|seconds") {
		t.Errorf("a value that is there has a reason: %q", reasons)
	}
}

// scanWindow returns a column of gpu_activity(seconds).
func scanWindow(
	t *testing.T, source table.Source, seconds table.Value, column string,
) (values []table.Value, err error) {
	r, at := request(t, "gpu_activity", column)
	r.Equal = []table.Constraint{{Column: declared().tables[r.Table].Index("seconds"), Value: seconds}}
	rows, err := source.Read().Scan(t.Context(), r)
	for _, row := range rows {
		values = append(values, row.Values[at[0]])
	}
	return values, err
}

func TestNoWindowReadsAFalseZero(t *testing.T) {
	// so about half of these windows fall within a step
	m := testenv.Play(t, "node", "nvmlDeviceGetCount_v2 = 1", "step_ms = 190")
	for range 6 {
		if got, err := scanWindow(t, played(), table.RealValue(0.1), "busy_percent"); err != nil || got[0].Real() != 97.8 {
			t.Errorf("got %v, %v", got, err)
		}
	}
	m.Become("node", "nvmlDeviceGetCount_v2 = 1", "step_ms = 1000000000000")
	expect(t, "gpu_activity", "busy_percent memory_gb_s limited_by", "NULL|NULL|NULL")
}

func TestASeriesWaitsOnlyOnceAndMissesNothing(t *testing.T) {
	m := testenv.Play(t, "node", "nvmlDeviceGetCount_v2 = 1")
	readings := new(table.Series)
	defer readings.End()
	source := readings.Of(played())
	began, reachedBack := time.Now(), 0
	for range 30 {
		before := time.Now()
		got := strings.Split(scan(t, source, "gpu_activity", "window_seconds busy_percent")[0], "|")
		if window := float(t, got[0]); window < 0.2 || got[1] != "97.8" {
			t.Fatalf("got %s", got)
		} else if window > time.Since(before).Seconds() {
			reachedBack++
		}
	}
	if reachedBack < 20 {
		t.Errorf("only %d of 30 windows began before their reading, in %v", reachedBack, time.Since(began))
	}
	// The clock dips between two readings, and is back before the second.
	m.Become("node", "nvmlDeviceGetCount_v2 = 1", "nvmlDeviceGetClockInfo 0 1 = 1000")
	m.Calls()
	for range 2 { // the first is over once the second has begun
		testenv.Eventually(t, "a look between readings", func() bool {
			return contains(m.Calls(), "nvmlDeviceGetClockInfo 0 1")
		})
	}
	m.Become("node", "nvmlDeviceGetCount_v2 = 1")
	if mean := float(t, scan(t, source, "gpu_activity", "average_sm_clock_mhz")[0]); mean <= 1000 || mean >= 1980 {
		t.Errorf("the mean clock is %v", mean)
	}
}

func TestEightGPUsShareOneWindow(t *testing.T) {
	m := testenv.Play(t, "node")
	reading := played().Read()
	for gpu := range int64(8) { // as a join asks
		r, _ := request(t, "gpu_activity")
		r.Equal = []table.Constraint{{Column: numberColumn, Value: table.IntValue(gpu)}}
		if rows, err := reading.Scan(t.Context(), r); err != nil || len(rows) != 1 {
			t.Fatal(rows, err)
		}
	}
	opening, _, _ := strings.Cut(strings.Join(m.Calls(), "\n"), "nvmlDeviceGetNumGpuCores") // which follows a window
	for gpu := range 8 {
		if !strings.Contains(opening, fmt.Sprint("nvmlGpmSampleGet ", gpu)) {
			t.Errorf("GPU %d began its window after another had ended", gpu)
		}
	}
}

func TestWindowArgument(t *testing.T) {
	testenv.Play(t, "h100")
	demo, err := Demo("h100")
	testenv.Must(t, err)
	for _, source := range []table.Source{played(), demo} {
		for _, bad := range []table.Value{
			table.RealValue(0.09), table.IntValue(61), table.IntValue(-1), table.TextValue("long"),
		} {
			if _, err := scanWindow(t, source, bad, "busy_percent"); err == nil ||
				!strings.Contains(err.Error(), "from 0.1 to 60") {
				t.Errorf("%v: %v", bad, err)
			}
		}
		if got, err := scanWindow(t, source, table.Value{}, "busy_percent"); got != nil || err != nil {
			t.Errorf("NULL: %v, %v", got, err)
		}
	}
	// The window is added to the deadline.
	got, err := scanWindow(t, played(DriverTimeout(400*time.Millisecond)), table.TextValue("0.6"), "window_seconds")
	if err != nil || got[0].Real() < 0.6 {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestNewerMetrics(t *testing.T) {
	m := testenv.Play(t, "node", "nvmlDeviceGetCount_v2 = 3", "nvmlDeviceGetFieldValues 1 269 0 = 6000000000",
		"nvmlDeviceGetFieldValues 1 270 0 = 500000000",
		"nvmlDeviceGetEncoderStats 1 = 3 60 900", "nvmlDeviceGetComputeRunningProcesses 2 = !999",
		"nvmlDeviceGetProcessUtilization 1 =")
	expect(t, "gpu_metrics",
		"used_memory_percent process_count graphics_clock_mhz temperature_margin_celsius encoder_sessions "+
			"host_memory_available_bytes power_throttled_seconds thermal_throttled_seconds",
		"88.79|1|1980|16|0|NULL|0.0|0.0", "88.78|1|1980|19|3|NULL|0.0|6.5", "88.78|NULL|1980|13|0|NULL|5112.4|0.0")
	expect(t, "gpu_processes", "pid utilization_percent", "41200|98", "41201|0")

	m.Become("gb10")
	host := testenv.NewHost(t, t.TempDir())
	testenv.Write(t, host.Root+"/proc/meminfo", "MemTotal:  125000000 kB\nMemAvailable:  1024 kB\n")
	if got := scan(t, played(HostRoot(host.Root)), "gpu_metrics",
		"used_memory_percent host_memory_available_bytes"); got[0] != "NULL|1048576" {
		t.Errorf("a GB10 has %s", got)
	}
}

func TestSpecsAgreeWithThemselves(t *testing.T) {
	compared := 0
	for _, m := range reference.Models() {
		g, err := capability{m.Major, m.Minor}.generation()
		if _, limited := reference.AllLimits()[m.Capability]; err != nil || !limited {
			t.Errorf("%s has an unknown capability", m.Name)
		}
		if m.Multiprocessors == 0 || m.BoostMHz == 0 {
			continue
		}
		compared++
		if derived := float64(m.Multiprocessors*g.cores*2*m.BoostMHz) / 1e6; math.Abs(derived/m.FP32-1) > 0.01 {
			t.Errorf("%s: %v TFLOPS, but its cores and clock give %v", m.Name, m.FP32, derived)
		}
	}
	if compared < 30 {
		t.Errorf("only %d models were compared", compared)
	}
	// The limits are also those that a real card reports.
	demo, err := Demo("h100")
	testenv.Must(t, err)
	const shared = "name max_threads_per_multi_processor max_blocks_per_multi_processor regs_per_multiprocessor " +
		"regs_per_block " +
		"shared_mem_per_multiprocessor shared_mem_per_block_optin reserved_shared_mem_per_block"
	if card := scan(t, demo, "properties", shared)[0]; !contains(scan(t, demo, "gpu_specs", shared), card) {
		t.Errorf("no row of gpu_specs has %s", card)
	}
}

func TestColumnsForScriptsThatUsedNVIDIASMI(t *testing.T) {
	testenv.Play(t, "h100", "pci_id = 0x233010de", "nvmlDeviceGetDisplayActive 0 = 1", "nvmlDeviceGetMigMode 0 = 0 1",
		"nvmlDeviceGetEccMode 0 = 1 0",
		"nvmlDeviceGetApplicationsClock 0 0 = 1755", "nvmlDeviceGetApplicationsClock 0 2 = 2600",
		"nvmlDeviceGetFieldValues 0 186 0 = 71500")
	expect(t, "gpus", "pci_id pci_subsystem_id display_active pending_mig_mode pending_ecc_mode max_graphics_clock_mhz "+
		"application_graphics_clock_mhz application_memory_clock_mhz", "0x233010DE|NULL|1|1|0|1980|1755|2600")
	expect(t, "gpu_metrics", "video_clock_mhz instant_power_watts", "765|71.5")
}
