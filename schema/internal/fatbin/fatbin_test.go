package fatbin

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/gpusql/gpusql/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func library(t testing.TB, parts string) []byte {
	path := t.TempDir() + "/lib.so"
	testenv.GPULibrary(t, path, parts)
	return []byte(testenv.Read(t, path))
}

func read(content []byte) (*Code, error) { return Read(bytes.NewReader(content), int64(len(content))) }

// expect takes verdicts such as 90=yes.
func expect(t *testing.T, name string, code *Code, driver Release, verdicts string) {
	t.Helper()
	for word := range strings.FieldsSeq(verdicts) {
		g, want := GPU{Driver: driver}, ""
		_, _ = fmt.Sscanf(word, "%d=%s", &g.Arch, &want)
		if got, reason := code.Judge(g); string(got) != want || got != Yes && reason == "" {
			t.Errorf("%s on %v: got %s (%s), want %s", name, g, got, reason, want)
		}
	}
}

func TestVerdicts(t *testing.T) {
	for parts, verdicts := range map[string]string{
		"sm_86":                        "80=no 86=yes 87=no 89=yes 90=no",
		"sm_90a compute_90a@8.4":       "90=yes 100=no",
		"sm_100f compute_100f@8.7":     "100=yes 103=yes 110=no 120=no",
		"compute_100f@8.7":             "103=jit 120=no",
		"sm_100a":                      "100=yes 103=no",
		"sm_75 compute_75@8.7":         "70=no 75=yes 87=jit 120=jit",
		"sm_75 compute_75@8.8":         "75=yes 90=no",
		"sm_90 compute_90@9.0":         "90=no",
		"456*sm_86;sm_86 sm_89 sm_90a": "89=yes 90=partly 100=no",
		"sm_80 sm_90;sm_80":            "80=yes 90=partly",
		"9*sm_80 sm_90;compute_52@8.0": "90=yes 120=partly",
		"9*sm_75 sm_80 sm_90;sm_90a":   "75=yes 90=yes",
		// These are like cuBLASLt and cuSPARSELt.
		"80*sm_90a sm_120f;60*sm_100;20*sm_90a;3*sm_75;6*sm_75 sm_80 sm_90 sm_100 compute_100@8.7": "70=no 75=yes 90=yes 110=jit",
		"9*sm_100;sm_90a;sm_80": "75=no 86=yes 90=yes",
	} {
		code, err := read(library(t, parts))
		testenv.Must(t, err)
		expect(t, parts, code, Release{12, 8}, verdicts)
	}
}

func TestWhatNVCCBuilds(t *testing.T) {
	for flags, verdicts := range map[string]string{
		"-gencode arch=compute_80,code=[sm_80,compute_80] -Xfatbin -compress-all":                      "75=no 89=yes 90=jit",
		"-gencode arch=compute_120,code=sm_120 -cudart static":                                         "120=yes 90=no",
		"-gencode arch=compute_86,code=sm_86":                                                          "86=yes 90=no",
		"-gencode arch=compute_90a,code=sm_90a -gencode arch=compute_100f,code=[sm_100f,compute_100f]": "90=yes 103=yes 120=no",
		"-gencode arch=compute_80,code=[sm_80,compute_80] -rdc=true -cudadevrt none":                   "75=no 86=yes 90=jit",
	} {
		path := t.TempDir() + "/lib.so"
		testenv.Run(t, testenv.ToolkitsNVCC(t), append(strings.Fields("-cudart none "+flags), "-ccbin", "g++", "-shared",
			"-Xcompiler", "-fPIC", "-o", path, testenv.Path("testdata/cuda/launch.cu"))...)
		code, err := readFile(path)
		testenv.Must(t, err)
		if got, want := testenv.SortedTargets(code.Targets()), testenv.ListedTargets(t, path); !slices.Equal(got, want) ||
			code.Parts() != 1 {
			t.Errorf("%s: %d parts for %q, and cuobjdump lists %q", flags, code.Parts(), got, want)
		}
		expect(t, flags, code, Release{}, verdicts)
		expect(t, flags, code, Release{12, 8}, "86=no 90=no 120=no")
	}
}

// Like cuFFT, this has only the linker's own part, which grows with the linker's arguments.
func TestWhatNVCCBuildsWithoutAKernel(t *testing.T) {
	for _, mode := range []string{"none", "speed", "size"} {
		dir := t.TempDir()
		testenv.Run(t, testenv.ToolkitsNVCC(t), "-ccbin", "g++", "-shared", "-Xcompiler", "-fPIC", "-cudart", "none",
			"-compress-mode", mode, "-Xfatbin", "-compress-all", "-L", strings.Repeat("/folder", 300),
			"-o", dir+"/lib.so", testenv.Write(t, dir+"/host.cu", "int f() { return 1; }"))
		code, err := readFile(dir + "/lib.so")
		testenv.Must(t, err)
		if expect(t, mode, code, Release{}, "90=yes"); code.Parts() != 0 {
			t.Errorf("%s: %d parts", mode, code.Parts())
		}
	}
}

func TestACutFileIsRefused(t *testing.T) {
	content := library(t, "sm_80;sm_90")
	for size := 6; size < len(content); size += 7 {
		if _, err := read(content[:size]); !errors.Is(err, errCut) {
			t.Fatalf("%d bytes of %d: %v", size, len(content), err)
		}
	}
}

func TestBadFilesLeaveTheOthersWhole(t *testing.T) {
	dir, content := t.TempDir(), library(t, "sm_80")
	testenv.Write(t, dir+"/a/good.so.1", string(content))
	testenv.Write(t, dir+"/cut.so", string(content[:100]))
	testenv.Write(t, dir+"/damaged.so", strings.Replace(string(content), "\x50\xed\x55\xba", "junk", 1))
	testenv.Write(t, dir+"/text.so", "INPUT(a)")
	for link, target := range map[string]string{"0.so": "a/good.so.1", "a/up": "..", "self": "self", "gone": "nowhere", "b": "a"} {
		testenv.Must(t, os.Symlink(target, dir+"/"+link))
	}
	testenv.Must(t, syscall.Mkfifo(dir+"/fifo", 0o600))

	// Its section is a terabyte of nothing.
	start := uint64(bytes.Index(content, []byte("\x50\xed\x55\xba")))
	span := func(start, size uint64) string {
		return string(binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(nil, start), size))
	}
	huge := testenv.Write(t, dir+"/huge.so", strings.ReplaceAll(string(content), span(start, 80), span(1<<20, 1<<40)))
	testenv.Must(t, os.Truncate(huge, 1<<41))

	files, err := Find(t.Context(), dir)
	var got []string
	for _, f := range files {
		got = append(got, fmt.Sprintf("%s %.22v", strings.TrimPrefix(f.Path, dir), fmt.Sprint(f.Err)))
	}
	if want := []string{
		"/a/good.so.1 <nil>", "/a/up the link leads back to", "/cut.so the file is cut short ", "/damaged.so its GPU code is damage",
		"/huge.so it has more than 10485", "/self the link leads back to",
	}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q, %v", got, err)
	}
}

// FuzzRead holds that any file is refused, or has a verdict that agrees with its targets.
func FuzzRead(f *testing.F) {
	f.Add(library(f, "sm_80 compute_80@8.4;2*sm_90a"))
	f.Fuzz(func(t *testing.T, content []byte) {
		code, err := read(content)
		if code == nil || err != nil {
			return
		}
		verdict, reason := code.Judge(GPU{Arch: 90})
		if list := code.Targets(); verdict != Yes && reason == "" ||
			verdict == Yes && code.Parts() > 0 && !strings.Contains(list, "sm_90") {
			t.Errorf("%s for %s: %s", verdict, list, reason)
		}
	})
}
