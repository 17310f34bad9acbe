package cudasrc_test

import (
	"errors"
	"fmt"
	"log"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/gpusql/gpusql/cudasrc"
	"github.com/gpusql/gpusql/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func Example() {
	driver, err := cudasrc.Load()
	if err != nil {
		log.Fatal(err)
	}
	devices, err := driver.Devices()
	if err != nil {
		log.Fatal(err)
	}
	for _, device := range devices {
		p, err := device.Properties()
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(p.Name, p.MultiProcessorCount, p.SharedMemPerBlockOptin)
	}
}

func ExampleLookupAttribute() {
	a, _ := cudasrc.LookupAttribute("cudaDevAttrComputeMode")
	fmt.Println(int(a), a, a.Meaning(3))
	// Output: 20 compute_mode exclusive_process
}

func play(t *testing.T, machine string, rules ...string) (*cudasrc.Driver, []cudasrc.Device) {
	t.Helper()
	testenv.Play(t, machine, rules...)
	driver, err := cudasrc.Load()
	testenv.Must(t, err)
	devices, err := driver.Devices()
	testenv.Must(t, err)
	return driver, devices
}

func TestDeviceFacts(t *testing.T) {
	driver, devices := play(t, "h100")
	d := devices[0]
	got := []string{
		fmt.Sprint(driver.Count()), fmt.Sprint(driver.Version()), filepath.Base(driver.Library()),
		fmt.Sprintln(d.Name()), fmt.Sprintln(d.UUID()), fmt.Sprintln(d.PCIAddress()), fmt.Sprint(d.TotalMemory()),
		fmt.Sprint(d.ComputeCapability()), fmt.Sprint(d.Multiprocessors()), fmt.Sprint(d.WarpSize()),
		fmt.Sprint(d.Attribute(131)), fmt.Sprint(d.ExecAffinitySupported()), fmt.Sprint(d.CanAccessPeer(d)),
	}
	want := []string{
		"1 <nil>", "13 0 <nil>", "libcuda.so.1",
		"NVIDIA H100 80GB HBM3 <nil>\n", "11111111-2222-3333-4444-555566667777 <nil>\n", "0000:00:06.0 <nil>\n",
		"85017493504 <nil>",
		"9 0 <nil>", "132 <nil>", "32 <nil>", "-1 <nil>", "false <nil>", "false <nil>",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestErrorsAreTyped(t *testing.T) {
	driver, devices := play(t, "h100")
	_, _, luidErr := devices[0].LUID()
	_, newErr := devices[0].Attribute(148)
	_, selfErr := devices[0].P2PAttribute(cudasrc.P2PAccess, devices[0])
	_, rangeErr := driver.Device(1)
	_, wrapErr := driver.Device(1 << 32)
	for err, want := range map[error]cudasrc.Code{
		luidErr: cudasrc.ErrNotSupported, newErr: cudasrc.ErrInvalidValue,
		selfErr: cudasrc.ErrInvalidDevice, rangeErr: cudasrc.ErrInvalidDevice, wrapErr: cudasrc.ErrInvalidDevice,
	} {
		if e, ok := errors.AsType[*cudasrc.Error](err); !errors.Is(err, want) || !ok ||
			!strings.HasPrefix(e.Call, "cuDevice") {
			t.Errorf("got %v, want %v", err, want)
		}
	}
}

func TestVisibleDevicesAreTheDriversToParse(t *testing.T) {
	driver, _ := play(t, "h100")
	for _, value := range []string{"", "-1", "junk", "1,0"} {
		t.Setenv("CUDA_VISIBLE_DEVICES", value)
		if n, err := driver.Count(); n != 0 || err != nil {
			t.Errorf("%q: %d devices, %v", value, n, err)
		}
	}
	t.Setenv("CUDA_VISIBLE_DEVICES", "0,0")
	if _, err := driver.Count(); !errors.Is(err, cudasrc.ErrInvalidDevice) {
		t.Errorf("0,0: %v", err)
	}
}

func TestPropertiesNameWhatIsMissing(t *testing.T) {
	_, devices := play(t, "h100", "cuDeviceGetAttribute * 143 = !1")
	p, err := devices[0].Properties()
	testenv.Must(t, err)
	if p.MaxTexture2DLinearPitch != 2097120 || !p.ECCEnabled || p.Integrated || p.TotalGlobalMem != 85017493504 ||
		p.LUID != nil ||
		!slices.Equal(p.Missing, []cudasrc.Attribute{143}) {
		t.Errorf("%+v", p)
	}
	_, devices = play(t, "h100", "cuDeviceGetAttribute * 16 = !999")
	if _, err := devices[0].Properties(); !errors.Is(err, cudasrc.ErrUnknown) {
		t.Errorf("a failing attribute gave %v", err)
	}
}

func TestContextsFollowGoroutinesAcrossThreads(t *testing.T) {
	driver, devices := play(t, "eight")
	testenv.Must(t, devices[2].SetPrimaryContextFlags(cudasrc.ScheduleYield))
	testenv.Must(t, driver.SetCurrent(devices[2]))
	if flags, active, _ := devices[2].PrimaryContextState(); flags != cudasrc.ScheduleYield || !active {
		t.Errorf("flags %d, active %t", flags, active)
	}
	var all sync.WaitGroup
	for i := range 64 {
		all.Go(func() {
			d := devices[i%8]
			for round := range 20 {
				runtime.Gosched()
				current, _ := driver.Current()
				free, _, err := d.MemoryInfo() // the fake's last digit is the device
				err = errors.Join(err, d.Synchronize())
				if round == i {
					err = errors.Join(err, d.Reset())
				}
				if err != nil || int(free%10) != d.Ordinal() || current.Ordinal() != 2 {
					t.Errorf("device %d: free %d, current %d, %v", d.Ordinal(), free, current.Ordinal(), err)
				}
			}
		})
	}
	all.Wait()
	for _, d := range devices {
		testenv.Must(t, d.Reset())
		if _, active, _ := d.PrimaryContextState(); active {
			t.Errorf("device %d is active after a reset", d.Ordinal())
		}
	}
}

func TestPeerAccess(t *testing.T) {
	_, devices := play(t, "mixed")
	a, b := devices[0], devices[1]
	got := fmt.Sprint(a.EnablePeerAccess(b)) + fmt.Sprint(a.EnablePeerAccess(b)) + fmt.Sprint(a.DisablePeerAccess(b)) +
		fmt.Sprint(a.DisablePeerAccess(b))
	if got != "false <nil>true <nil>false <nil>true <nil>" {
		t.Error(got)
	}
	if _, err := b.EnablePeerAccess(a); !errors.Is(err, cudasrc.ErrPeerUnsupported) {
		t.Errorf("the other way: %v", err)
	}
	testenv.Must(t, errors.Join(a.Reset(), b.Reset()))
}

func TestCatalogue(t *testing.T) {
	if n := len(cudasrc.Attributes()); n != 148 {
		t.Errorf("%d attributes", n)
	}
	for _, a := range cudasrc.Attributes() {
		info, _ := a.Info()
		if found, _ := cudasrc.LookupAttribute(strings.ToUpper(info.Name)); found != a || info.Category == "" ||
			!strings.HasSuffix(info.Description, ".") {
			t.Errorf("%d: %+v", a, info)
		}
	}
	for _, name := range []string{
		"MaxTimelineSemaphoreInteropSupported", "MemSyncDomainSupported", "GpuDirectRdmaFabricSupported", "attribute_0", "",
	} {
		if a, ok := cudasrc.LookupAttribute(name); ok {
			t.Errorf("%q is %v", name, a)
		}
	}
}

// A wrong id gives a plausible number, so every spelling is held against NVIDIA's headers.
func TestIdsMatchTheHeaders(t *testing.T) {
	include := filepath.Join(testenv.Toolkit(t), "include")
	headers := testenv.Read(t, filepath.Join(include, "cuda.h")) + testenv.Read(t,
		filepath.Join(include, "driver_types.h"))
	checked := 0
	for _, match := range regexp.MustCompile(
		`(?m)^\s+(CU_DEVICE_ATTRIBUTE_\w+|cudaDevAttr\w+)\s*=\s*(\d+)`).FindAllStringSubmatch(headers, -1) {
		if a, ok := cudasrc.LookupAttribute(match[1]); ok {
			checked++
			if strconv.Itoa(int(a)) != match[2] {
				t.Errorf("%s is %s, not %d", match[1], match[2], a)
			}
		}
	}
	if checked < 200 {
		t.Errorf("only %d spellings were found", checked)
	}
}

func TestEveryCodeHasItsName(t *testing.T) {
	codes := regexp.MustCompile(`(CUDA_ERROR_\w+) += (\d+)`).FindAllStringSubmatch(testenv.Read(t,
		testenv.Toolkit(t)+"/include/cuda.h"), -1)
	for _, match := range codes {
		code, _ := strconv.Atoi(match[2])
		message := (&cudasrc.Error{Code: cudasrc.Code(code)}).Error()
		if !strings.Contains(message, "("+match[1]+")") || strings.Contains(message, "Xid") != (code == 999) {
			t.Errorf("%s: %s", match[1], message)
		}
	}
	if len(codes) < 90 {
		t.Errorf("only %d codes", len(codes))
	}
}
