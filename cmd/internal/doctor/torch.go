package doctor

import (
	"context"
	"debug/elf"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"github.com/ianlancetaylor/demangle"

	"github.com/gpusql/gpusql/internal/cure"
)

// build is one of PyTorch's wheels, with ten times the capabilities that it has machine code for.
type build struct {
	release      string
	cuda, python version
	amd64, arm64 []int
}

// builds has the newest release for each kind of machine, the best first. The figures are those of PyTorch's
// RELEASE.md, and for 2.7 those that its wheels list.
var builds = []build{
	{"2.14", version{13, 0}, version{3, 10}, []int{75, 80, 86, 90, 100, 120}, []int{80, 90, 100, 110, 120}},
	{"2.14", version{12, 6}, version{3, 10}, []int{50, 60, 70, 75, 80, 86, 90}, []int{80, 90}},
	{"2.11", version{12, 8}, version{3, 10}, []int{75, 80, 86, 90, 100, 120}, []int{80, 90, 100, 120}},
	{"2.7", version{11, 8}, version{3, 9}, []int{37, 50, 60, 70, 75, 80, 86, 90}, nil},
}

const tableDate = "September 2026"

// newestCUDA and newestArch are what there was at that date.
var newestCUDA, newestArch = version{13, 2}, 121

// findBuild returns the best one for a driver's CUDA major, or nil.
func (v *Visit) findBuild(major int) *build {
	const orin = 87 // which needs NVIDIA's own builds
	for i, b := range builds {
		has := b.amd64
		if runtime.GOARCH == "arm64" {
			has = b.arm64
		}
		lacks := func(gpu int) bool {
			return gpu == orin || !slices.ContainsFunc(has, func(arch int) bool { return arch/10 == gpu/10 && arch <= gpu })
		}
		if b.cuda.major <= major && !slices.ContainsFunc(v.archs, lacks) {
			return &builds[i]
		}
	}
	return nil
}

// install adds the command to some advice.
func (b *build) install(env *environment, advice string) string {
	words := fmt.Sprintf("install --force-reinstall 'torch==%s.*' --index-url https://download.pytorch.org/whl/cu%d%d",
		b.release, b.cuda.major, b.cuda.minor)
	if env.version != "" && parseVersion(env.version).compare(b.python) < 0 {
		return withCommand(fmt.Sprintf("%s, in a new environment with Python %v or later", advice, b.python),
			"python3.12 -m venv new-env && new-env/bin/python -m pip "+words)
	}
	return withCommand(advice, env.pip(words))
}

func (v *Visit) torchCure(env *environment) string {
	if b := v.findBuild(v.cuda.major); b != nil {
		return b.install(env, cure.InstallTorch)
	} else if v.findBuild(newestCUDA.major) != nil {
		return cure.UpgradeDriver
	}
	return "See pytorch.org for a build that suits this GPU, or on a Jetson take NVIDIA's"
}

// suggestTorch says which build suits the machine, whichever is installed.
func (v *Visit) suggestTorch(env *environment) {
	const subject = "PyTorch build"
	table, gpus := "gpusql's table of "+tableDate, v.spellArchs(" and ", smName)
	b := v.findBuild(v.cuda.major)
	switch {
	case slices.Max(v.archs) > newestArch:
		v.note(subject, Warning, "See pytorch.org for a build that suits it", "This GPU is newer than %s", table)
	case b == nil && v.findBuild(newestCUDA.major) != nil:
		v.note(subject, Warning, cure.UpgradeDriver, "No build in %s runs on %s with a driver for CUDA %v", table, gpus,
			v.cuda)
	case b == nil:
		v.note(subject, Warning, v.torchCure(env), "No build in %s has code for %s", table, gpus)
	default:
		advice, newer := "", ""
		if env.torch.folder == "" {
			advice = b.install(env, "If you want it, install it")
		}
		if v.cuda.compare(newestCUDA) > 0 {
			newer = ". The driver is newer than that table, so there may be a newer build"
		}
		v.note(subject, OK, advice, "The newest that suits this machine is %s for CUDA %v, by %s%s", b.release, b.cuda, table,
			newer)
	}
}

// examineTorch reports whether it has found an error.
func (v *Visit) examineTorch(ctx context.Context, env *environment, libraries []library) bool {
	before, core := len(v.findings), chief("torch", libraries)
	if env.hiddenTorch != "" && slices.ContainsFunc(filepath.SplitList(os.Getenv("PYTHONPATH")), func(folder string) bool {
		folder, _ = filepath.Abs(folder)
		return folder == env.torch.folder
	}) {
		v.note("PYTHONPATH", Warning, "Take that folder out of PYTHONPATH first, unless you mean it",
			"The PyTorch in %s hides the one in %s", env.torch.folder, env.hiddenTorch)
	}
	switch t := env.torch; {
	case t.folder == "":
	case t.rocm:
		v.note("torch", Error, v.torchCure(env), "PyTorch %s is a build for AMD's GPUs", t.version)
	case t.cuda.major == 0:
		v.note("torch", Error, v.torchCure(env), "PyTorch %s is a build for the CPU", t.version)
	case t.cuda.major > v.cuda.major:
		v.note("torch", Error, v.torchCure(env), "PyTorch %s is built with CUDA %v, and the driver supports only %v",
			t.version, t.cuda, v.cuda)
	case v.examineCode(env, "torch", libraries):
	case core.runs == "":
		v.note("torch", Error, v.torchCure(env), "PyTorch %s lacks its GPU code, which is in libtorch_cuda.so", t.version)
	default:
		v.note("torch", OK, "", "PyTorch %s is built with CUDA %v, and has code for %s",
			t.version, t.cuda, v.spellArchs(" and ", smName))
	}
	if core.runs != "" && !hasError(v.findings[before:]) {
		v.examineNeeds(ctx, env, core.file)
		v.examineCompanions(env)
	}
	return hasError(v.findings[before:])
}

// examineNeeds follows PyTorch's core to the GPU libraries that it is linked with.
func (v *Visit) examineNeeds(ctx context.Context, env *environment, core string) {
	for _, name := range inELF(core, (*elf.File).ImportedLibraries) {
		if !regexp.MustCompile(`^lib(cu[^d]|cud[^a]|cudart|nv[^i]|nccl|magma)`).MatchString(name) { // not the driver's own
			continue
		}
		path, found := env.locate(name, core)
		if !found {
			v.note("torch", Error, v.torchCure(env), "PyTorch needs %s, which is nowhere to be found", name)
			return
		}
		// What pip has installed has a finding of its own.
		if path != "" && !strings.Contains(path, "-packages/") &&
			counts("nvidia", name) != strings.HasPrefix(name, "libmagma") {
			libraries, _ := v.libraries(ctx, path)
			if l := chief(name, libraries); l.runs == "no" {
				v.note("torch", Warning, v.torchCure(env), "What PyTorch does with %s will fail, since %s", name, l.reason)
			}
		}
	}
}

// examineCompanions looks at the packages that are released together with PyTorch.
func (v *Visit) examineCompanions(env *environment) {
	for _, name := range []string{"torchvision", "torchaudio"} {
		p, has := env.packages[name]
		if !has {
			continue
		}
		about, _ := os.ReadFile(filepath.Join(p.record, "METADATA"))
		pin := regexp.MustCompile(`(?m)^Requires-Dist: torch *\(?== *(\S+)`).FindSubmatch(about)
		const advice = "Install it again in one command with torch, from the same index"
		if pin != nil && parseVersion(string(pin[1])) != parseVersion(env.torch.version) {
			v.note(name, Warning, advice, "%s %s is for another PyTorch, %v", name, p.version, parseVersion(string(pin[1])))
		} else if strings.HasSuffix(p.version, "+cpu") {
			v.note(name, Warning, advice, "%s %s is a build for the CPU", name, p.version)
		} else if _, index, _ := strings.Cut(p.version, "+"); !slices.Contains([]int{0, env.torch.cuda.major},
			cudaMajorIn("-"+index)) {
			v.note(name, Warning, advice, "%s %s is for another CUDA than PyTorch's %v", name, p.version, env.torch.cuda)
		}
	}
}

// inELF gives the zero value for a file that cannot be read, which cuda_libraries has told of.
func inELF[T any](path string, read func(*elf.File) (T, error)) (value T) {
	if f, err := elf.Open(path); err == nil {
		defer f.Close()
		value, _ = read(f)
	}
	return value
}

func needsTorch(path string) bool {
	return slices.ContainsFunc(inELF(path, (*elf.File).ImportedLibraries), func(name string) bool {
		return strings.HasPrefix(name, "libc10") || strings.HasPrefix(name, "libtorch")
	})
}

// examineExtension reports whether a library asks PyTorch's core for what it does not have.
func (v *Visit) examineExtension(env *environment, name string, l library) bool {
	if env.torch.folder == "" || !needsTorch(l.file) {
		return false
	}
	wanted := map[string]bool{}
	for _, s := range inELF(l.file, (*elf.File).DynamicSymbols) {
		if s.Section == elf.SHN_UNDEF && elf.ST_BIND(s.Info) == elf.STB_GLOBAL && slices.ContainsFunc(
			[]string{"_ZN3c10", "_ZNK3c10",
				"_ZN2at4_ops"}, func(space string) bool { return strings.HasPrefix(s.Name, space) }) {
			wanted[s.Name] = true
		}
	}
	for _, folder := range []string{filepath.Join(env.torch.folder, "torch/lib"), filepath.Dir(l.file)} {
		entries, _ := os.ReadDir(folder)
		for _, e := range entries {
			if len(wanted) > 0 && strings.HasPrefix(e.Name(), "lib") {
				for _, s := range env.exports(filepath.Join(folder, e.Name())) {
					delete(wanted, s)
				}
			}
		}
	}
	if len(wanted) > 0 {
		v.note(name, Error, v.rebuildCure(env, name), "%s was built for another PyTorch than %s, which lacks its %s",
			filepath.Base(l.file), env.torch.version, demangle.Filter(slices.Min(slices.Collect(maps.Keys(wanted))),
				demangle.NoParams, demangle.MaxLength(8)))
	}
	return len(wanted) > 0
}

func (env *environment) exports(path string) []string {
	names, known := env.exported[path]
	if !known {
		for _, s := range inELF(path, (*elf.File).DynamicSymbols) {
			if s.Section != elf.SHN_UNDEF {
				names = append(names, s.Name)
			}
		}
		env.exported[path] = names
	}
	return names
}
