package doctor

import (
	"bytes"
	"cmp"
	"context"
	"debug/elf"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gpusql/gpusql/internal/cure"
)

// examineMajors looks for packages of two CUDA majors in one environment.
func (v *Visit) examineMajors(env *environment, packages map[string][]library) {
	users := map[int][]string{}
	if env.torch.cuda.major > 0 {
		users[env.torch.cuda.major] = []string{"torch"}
	}
	for _, name := range slices.Sorted(maps.Keys(env.packages)) {
		if major := cudaMajorIn(name); major > 0 {
			users[major] = append(users[major], name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(packages)) {
		l := chief(name, packages[name])
		runtime := fmt.Sprint("libcudart.so.", l.cudaMajor)
		chooses := slices.ContainsFunc(packages[name], func(other library) bool { return other.cudaMajor != l.cudaMajor })
		if env.torch.cuda.major == 0 || l.cudaMajor == 0 || l.cudaMajor == env.torch.cuda.major ||
			chooses && !needsTorch(l.file) || // as bitsandbytes does, among a library for each CUDA
			!slices.Contains(inELF(l.file, (*elf.File).ImportedLibraries), runtime) {
			continue
		}
		users[l.cudaMajor] = append(users[l.cudaMajor], name)
		if _, found := env.locate(runtime, l.file); !found {
			v.note(name, Error, v.cureFor(env, name, l), "It and PyTorch come from two CUDA majors: it needs %s, "+
				"which is nowhere to be found, and PyTorch is built with CUDA %v", runtime, env.torch.cuda)
			return
		}
	}
	var groups []string
	for _, major := range slices.Sorted(maps.Keys(users)) {
		groups = append(groups, fmt.Sprintf("%d (%s)", major, strings.Join(users[major][:min(len(users[major]), 3)], ", ")))
	}
	if len(groups) > 1 {
		v.note("CUDA libraries", Warning, cure.KeepOneMajor, "The packages come from two CUDA majors: %s",
			strings.Join(groups, " and "))
	}
}

// pipsLibraries returns the paths of the libraries that NVIDIA's packages have installed, by their names.
func (env *environment) pipsLibraries() map[string]string {
	paths := map[string]string{}
	for _, folder := range env.folders {
		parts, _ := os.ReadDir(filepath.Join(folder, "nvidia"))
		for _, part := range parts {
			lib := filepath.Join(folder, "nvidia", part.Name(), "lib")
			files, _ := os.ReadDir(lib)
			for _, f := range files {
				paths[f.Name()] = cmp.Or(paths[f.Name()], filepath.Join(lib, f.Name()))
			}
		}
	}
	return paths
}

func firstWith(name string, folders ...string) string {
	for _, folder := range folders {
		if _, err := os.Stat(filepath.Join(folder, name)); err == nil {
			return filepath.Join(folder, name)
		}
	}
	return ""
}

// onLibraryPath returns the copy of a library that LD_PRELOAD or LD_LIBRARY_PATH leads to, and that variable.
func onLibraryPath(name string) (path, variable string) {
	for _, preloaded := range strings.Fields(strings.ReplaceAll(os.Getenv("LD_PRELOAD"), ":", " ")) {
		if strings.HasPrefix(filepath.Base(preloaded), name) {
			return preloaded, "LD_PRELOAD"
		}
	}
	return firstWith(name, filepath.SplitList(os.Getenv("LD_LIBRARY_PATH"))...), "LD_LIBRARY_PATH"
}

// locate looks for a library that a file needs: where the file says, in pip's folders and conda's, and in the system's.
// The path of one of the system's is not known.
func (env *environment) locate(name, user string) (path string, found bool) {
	user, _ = filepath.EvalSymlinks(user)
	var folders []string
	for _, tag := range []elf.DynTag{elf.DT_RPATH, elf.DT_RUNPATH} {
		list := inELF(user, func(f *elf.File) ([]string, error) { return f.DynString(tag) })
		origin := strings.NewReplacer("$ORIGIN", filepath.Dir(user), "${ORIGIN}", filepath.Dir(user))
		folders = append(folders, filepath.SplitList(origin.Replace(strings.Join(list, ":")))...)
	}
	folders = append(folders, filepath.Join(env.torch.folder, "torch/lib"), filepath.Join(env.torch.folder, "../.."))
	named, _ := onLibraryPath(name)
	path = cmp.Or(firstWith(name, folders...), named, env.pipsLibraries()[name])
	cache, _ := os.ReadFile("/etc/ld.so.cache")
	return path, path != "" || bytes.Contains(cache, []byte(name+"\x00"))
}

// versionOf goes by the name of the file that a library's link leads to. It is zero if that has no minor version.
func versionOf(path string) version {
	target, _ := filepath.EvalSymlinks(path)
	_, numbers, _ := strings.Cut(filepath.Base(target), ".so.")
	if !strings.Contains(numbers, ".") {
		return version{}
	}
	return parseVersion(numbers)
}

func (env *environment) versionOf(stem string, major int) version {
	return parseVersion(cmp.Or(env.packages[fmt.Sprint(stem, "-cu", major)].version, env.packages[stem].version))
}

// examineLibraryPath looks for other copies of pip's libraries. An older nvJitLink, cuDNN or NCCL lacks what its users
// call. The rest belong to a toolkit, whose runtime tells its version.
func (v *Visit) examineLibraryPath(env *environment) {
	own, told := env.pipsLibraries(), map[string]bool{}
	for _, kind := range []struct {
		file, pack string
		strict     bool
	}{
		{"libnvJitLink", "nvidia-nvjitlink", true}, {"libcudnn", "nvidia-cudnn", true}, {"libnccl", "nvidia-nccl", true},
		{"libcudart", "nvidia-cuda-runtime", false},
	} {
		for _, name := range slices.Sorted(maps.Keys(own)) {
			other, variable := onLibraryPath(name)
			if !strings.HasPrefix(name, kind.file+".so.") || other == "" || told[filepath.Dir(other)] ||
				sameSize(other, own[name]) {
				continue
			}
			wanted := env.versionOf(kind.pack, cmp.Or(env.torch.cuda.major, v.fittingMajor()))
			found, result := versionOf(other), Warning
			what := fmt.Sprintf("version %v", found)
			switch order := found.compare(wanted); {
			case found == version{} || wanted == version{}:
				what = "another copy"
			case order == 0, order > 0 && kind.file != "libcudnn": // whose parts must all be of one version
				continue
			case order < 0 && kind.strict:
				result = Error
			}
			told[filepath.Dir(other)] = true
			v.note(variable, result, strings.ReplaceAll(cure.DropFolder, "LD_LIBRARY_PATH", variable),
				"%s hides pip's %s %v with %s",
				filepath.Dir(other), kind.file, wanted, what)
		}
	}
}

func sameSize(a, b string) bool {
	first, firstErr := os.Stat(a)
	second, secondErr := os.Stat(b)
	return firstErr == nil && secondErr == nil && first.Size() == second.Size()
}

// findNVCC looks where PyTorch does when it builds an extension.
func findNVCC() string {
	candidates := []string{"nvcc", "/usr/local/cuda/bin/nvcc"}
	if home := cmp.Or(os.Getenv("CUDA_HOME"), os.Getenv("CUDA_PATH")); home != "" {
		candidates = []string{filepath.Join(home, "bin/nvcc"), "nvcc"}
	}
	for _, candidate := range candidates {
		if path, err := exec.LookPath(candidate); err == nil {
			return path
		}
	}
	return ""
}

// examineNVCC gives at most a warning, since nothing that is built already needs the compiler.
func (v *Visit) examineNVCC(ctx context.Context, env *environment) {
	path := findNVCC()
	if path == "" {
		return
	}
	about, err := output(ctx, path, "--version")
	release := parseVersion(captured(`release (\d+\.\d+)`, about))
	list, _ := output(ctx, path, "--list-gpu-code") // which it knows from 11.1 on
	lacked := slices.IndexFunc(v.archs, func(arch int) bool {
		return list != "" && !slices.Contains(strings.Fields(list), smName(arch))
	})
	warn := func(format string, args ...any) {
		v.note("nvcc", Warning, cure.MatchToolkit, "%s is of CUDA %v, %s", path, release, fmt.Sprintf(format, args...))
	}
	switch {
	case release.major == 0:
		v.note("nvcc", Warning, cure.MatchToolkit, "%s does not tell its version: %v", path, err)
	case release.major > v.cuda.major:
		warn("and the driver supports only %v, so what it builds will not run", v.cuda)
	case env.torch.cuda.major > 0 && release.major != env.torch.cuda.major:
		warn("and PyTorch of %v, so it cannot build PyTorch's extensions", env.torch.cuda)
	case lacked >= 0:
		warn("which cannot compile for %s", smName(v.archs[lacked]))
	case release.compare(v.cuda) > 0:
		v.note("nvcc", OK, "", "%s is of CUDA %v. Its PTX is too new for this driver, so compile with -arch=%s",
			path, release, smName(v.archs[0]))
	default:
		v.note("nvcc", OK, "", "%s is of CUDA %v", path, release)
	}
}
