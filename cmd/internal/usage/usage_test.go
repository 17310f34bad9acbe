package usage

import (
	"math"
	"math/rand/v2"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gpusql/gpusql/cmd/internal/machine"
	"github.com/gpusql/gpusql/internal/testenv"
	"github.com/gpusql/gpusql/schema"
	"github.com/gpusql/gpusql/schema/table"
)

func heap() uint64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return stats.HeapAlloc
}

// A day has 86,400 samples, and in this one each has a new process.
func TestADayTakesNoMoreMemoryThanAMinute(t *testing.T) {
	source, err := schema.Demo("node")
	testenv.Must(t, err)
	reading := machine.NewReading(source)
	activity, err := reading.Rows(t.Context(), "gpu_activity", activityColumns...)
	testenv.Must(t, err)
	gpu := &tally{limits: map[string]float64{}}
	before := heap()
	for second := range int64(86_400) {
		gpu.addProcesses([]process{{pid: second, memory: table.IntValue(second), owner: own}, {pid: -second - 1}}, 0)
		gpu.addActivity(activity[0], 1)
	}
	if grown := int64(heap() - before); grown > 100<<10 {
		t.Errorf("the heap grew by %d bytes", grown)
	}
	if *gpu.peak != 86_399 || *gpu.limit() != "tensor" || *gpu.tensor.times(1) != 61.2 || gpu.shared {
		t.Errorf("%+v", gpu)
	}
}

func TestIdleTimeBetweenBurstsIsTheHosts(t *testing.T) {
	for seconds, want := range map[string]string{
		"idle idle": "idle", "host idle idle tensor tensor": "host", "idle idle tensor idle idle": "tensor",
	} {
		gpu := &tally{limits: map[string]float64{}, judged: mean{seconds: 1}}
		for limit := range strings.FieldsSeq(seconds) {
			gpu.addLimit(limit, 1)
		}
		if got := *gpu.limit(); got != want {
			t.Errorf("%s: got %s", seconds, got)
		}
	}
}

func TestEnergyOfPartOfARunDoesNotStandForAll(t *testing.T) {
	gpu := &tally{firstEnergy: table.RealValue(1000), lastEnergy: table.RealValue(1300), uncounted: 0.1}
	if got := gpu.energy(6); got == nil || *got != 300 {
		t.Errorf("got %v", got)
	}
	gpu.uncounted, gpu.power = 3, mean{sum: 300, seconds: 3, unread: 3}
	if got := gpu.energy(6); got != nil {
		t.Errorf("got %v after a slow start", *got)
	}
}

// However samples, stalls of the driver and laps fall, a steady GPU reads the same in each lap, or is unknown.
func TestALapOfASteadyGPUIsRightOrUnknown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		source, err := schema.Demo("node")
		testenv.Must(t, err)
		m := &Monitor{Source: source}
		testenv.Must(t, m.Prepare())
		random, known, unknown := rand.New(rand.NewPCG(1, 2)), 0, 0
		for step := range 1000 {
			time.Sleep(time.Duration(1+random.IntN(150)) * time.Millisecond)
			if random.IntN(30) == 0 {
				time.Sleep(3 * time.Second)
			}
			if random.IntN(3) > 0 {
				testenv.Must(t, m.sample(t.Context(), false))
				continue
			}
			lap := m.Lap()[0]
			if lap.Busy == nil && lap.Energy == nil && lap.LimitedBy == nil {
				unknown++
				continue
			}
			known++
			if watts := *lap.Energy / lap.Seconds; math.Abs(*lap.Busy-97.8) > 1e-6 || math.Abs(watts-652.34) > 1e-3 {
				t.Fatalf("step %d: %v%% busy, at %v W", step, *lap.Busy, watts)
			}
		}
		if known < 200 || unknown < 10 {
			t.Errorf("%d laps are known and %d are not", known, unknown)
		}
	})
}

func TestACounterThatIsReadLongAfterTheEndIsNotTheJobs(t *testing.T) {
	for late, want := range map[time.Duration]float64{time.Second / 2: 3000, time.Minute: 2000} {
		m := Monitor{Began: time.Now(), samples: 1}
		m.gpus = map[string]*tally{"a": {
			used: true, firstEnergy: table.RealValue(1000), lastEnergy: table.RealValue(4000),
			countedAt: m.Began.Add(10*time.Second + late), power: mean{sum: 2000, seconds: 10},
		}}
		if got := *m.summarize(10).GPUs[0].Energy; got != want {
			t.Errorf("read %v late: %v J, want %v", late, got, want)
		}
	}
}
