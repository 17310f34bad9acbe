package doctor

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"

	"github.com/gpusql/gpusql/internal/cure"
	"github.com/gpusql/gpusql/schema/table"
)

// library is a row of cuda_libraries.
type library struct {
	file, pack, targets, runs, reason string
	arch, parts, cudaMajor            int
}

// rank is lower the better it runs.
func (l library) rank() int { return slices.Index([]string{"yes", "jit", "partly", "no"}, l.runs) }

// isNVIDIAs holds for the packages of NVIDIA's own libraries.
func isNVIDIAs(name string) bool { return strings.HasPrefix(name, "nvidia") }

// counts leaves out what no program of the environment depends on: tests, the leavings of a build, other environments,
// bundled copies, NVIDIA's tools, and those of its libraries that are only for some GPUs.
func counts(pack, relative string) bool {
	name := filepath.Base(relative)
	if isNVIDIAs(pack) {
		return regexp.MustCompile(`^lib(cublas|cudnn|cufft\.|curand|cusolver|cusparse\.|nccl)`).MatchString(name)
	}
	return strings.Contains(name, ".so") &&
		!regexp.MustCompile(`(^|/)(\.[^/]+|[^/]+\.libs|tests?|build|(site|dist)-packages)/`).MatchString(relative) &&
		!regexp.MustCompile(`^lib(cupti|nvperf|checkpoint|pcsampling|nvrtc|nvJitLink|cusparseLt|nvshmem|cufile)`).
			MatchString(name)
}

// libraries returns the rows of cuda_libraries for the GPUs that a program would meet.
func (v *Visit) libraries(ctx context.Context, path string) (found []library, err error) {
	t, _ := v.reading.Schema().Table("cuda_libraries")
	rows, err := v.reading.Read().Scan(ctx, table.Request{
		Table: t.Name, Columns: table.AllColumns,
		Equal: []table.Constraint{{Column: t.Index("path"), Value: table.TextValue(path)}},
	})
	for _, row := range rows {
		of := func(column string) table.Value { return row.Values[t.Index(column)] }
		if arch := archOf(of("compute_capability")); slices.Contains(v.archs, arch) {
			found = append(found, library{
				of("file").String(), of("package").String(), of("targets").String(), of("runs").String(), of("reason").String(),
				arch, int(of("parts").Int()), int(of("cuda_major").Int()),
			})
		}
	}
	_, err = table.SplitGaps(err) // a gap has its row, or is a GPU that has been named
	return found, err
}

// findCode returns the libraries of each package that has GPU code, with a row for each capability.
func (v *Visit) findCode(ctx context.Context, env *environment) (map[string][]library, error) {
	packages, homes, seen := map[string][]library{}, map[string]string{}, map[string]bool{}
	for _, folder := range env.folders {
		found, err := v.libraries(ctx, folder)
		if ctx.Err() != nil {
			return nil, ctx.Err()
		} else if err != nil {
			v.note("Python", Warning, "", "Some packages were not checked: %v", err)
		}
		for _, l := range found {
			relative, _ := filepath.Rel(folder, l.file)
			top, _, _ := strings.Cut(relative, "/")
			name, key := cmp.Or(l.pack, top), fmt.Sprint(l.file, l.arch)
			if name == "torch" && folder != env.torch.folder || seen[key] ||
				cmp.Or(homes[name], env.packages[name].folder, folder) != folder && l.pack != "" ||
				!counts(name, relative) || l.runs != "" && l.parts == 0 {
				continue // Python takes the first package of a name
			}
			packages[name], homes[name], seen[key] = append(packages[name], l), folder, true
		}
	}
	return packages, nil
}

func isCore(l library) bool {
	return strings.HasPrefix(filepath.Base(l.file), "libtorch_cuda") || strings.HasPrefix(filepath.Base(l.file), "_C.")
}

// chief returns the library that decides for a package, on the GPU that it suits least. That is the one which runs
// best, since a package may have others for other GPUs, unless its core is known by name.
func chief(name string, libraries []library) (worst library) {
	best := map[int]library{}
	for _, l := range libraries {
		if l.runs == "" || !isCore(l) && (name == "torch" || slices.ContainsFunc(libraries, isCore)) {
			continue
		}
		if old, known := best[l.arch]; !known || cmp.Or(l.rank()-old.rank(), old.parts-l.parts) < 0 {
			best[l.arch] = l
		}
	}
	for _, arch := range slices.Sorted(maps.Keys(best)) {
		if best[arch].rank() > worst.rank() {
			worst = best[arch]
		}
	}
	return worst
}

// cudaMajorIn reads names such as cupy-cuda12x, jax-cuda13-plugin and nvidia-cudnn-cu12. It returns 0 for others.
func cudaMajorIn(name string) int {
	return parseVersion(captured(`-cu(?:da)?(1\d)(?:x|\d|-plugin|-pjrt)?$`, name)).major
}

// examinePackages has a finding for each framework, and for any other package that has a problem.
func (v *Visit) examinePackages(ctx context.Context, env *environment, packages map[string][]library) {
	torchFails := v.examineTorch(ctx, env, packages["torch"])
	for name := range env.packages {
		if isFramework(name) && packages[name] == nil {
			packages[name] = nil
		}
	}
	v.examineJAX(env, packages["jaxlib"] != nil)
	var sound []string
	for _, name := range slices.Sorted(maps.Keys(packages)) {
		_, twin := packages[strings.Replace(name, "-plugin", "-pjrt", 1)] // JAX's two are installed together
		if name == "torch" || isNVIDIAs(name) && torchFails || twin && strings.HasSuffix(name, "-plugin") {
			continue // another package's cure replaces it too
		}
		if !v.examinePackage(env, name, packages[name], torchFails) && !isNVIDIAs(name) {
			if at := slices.IndexFunc(packages[name], func(l library) bool { return l.runs == "no" }); at >= 0 {
				name += " (though not in " + filepath.Base(packages[name][at].file) + ")"
			}
			sound = append(sound, name)
		}
	}
	if sound != nil {
		v.note("packages", OK, "", "These have code for %s: %s", v.spellArchs(" and ", smName), strings.Join(sound, ", "))
	}
}

func isFramework(name string) bool {
	return strings.HasPrefix(name, "cupy") || strings.HasPrefix(name, "jax-cuda") && strings.HasSuffix(name, "-pjrt")
}

// examineJAX asks for the two packages of its plugin, unless jaxlib itself has GPU code, as an old one does.
func (v *Visit) examineJAX(env *environment, builtIn bool) {
	if _, has := env.packages["jax"]; !has || builtIn {
		return
	}
	for _, name := range slices.Sorted(maps.Keys(env.packages)) {
		if !strings.HasPrefix(name, "jax-cuda") {
			continue
		}
		stem, wanted := fmt.Sprint("jax-cuda", cudaMajorIn(name)), env.packages["jaxlib"].version
		for _, part := range []string{stem + "-plugin", stem + "-pjrt"} {
			if have := env.packages[part].version; have == "" || wanted != "" && parseVersion(have) != parseVersion(wanted) {
				v.note("jax", Error, v.jaxCure(env), "JAX needs %s of the same release as jaxlib, and has %s", part,
					cmp.Or(have, "none"))
				break
			}
		}
		return
	}
	v.note("jax", Warning, v.jaxCure(env), "JAX has no CUDA plugin, so it runs on the CPU")
}

func (v *Visit) jaxCure(env *environment) string {
	return withCommand(cure.InstallJAX, env.pip(fmt.Sprintf("install --upgrade 'jax[cuda%d]'", v.fittingMajor())))
}

// fittingMajor is the newest CUDA for both the driver and the GPUs. CUDA 13 begins at Turing.
func (v *Visit) fittingMajor() int {
	if v.archs[0] < 75 {
		return min(v.cuda.major, 12)
	}
	return min(v.cuda.major, newestCUDA.major)
}

func (v *Visit) cureFor(env *environment, name string, l library) string {
	switch {
	case name == "torch", isNVIDIAs(name) && env.torch.folder != "":
		return v.torchCure(env)
	case strings.HasPrefix(name, "jax") && cudaMajorIn(name) != v.fittingMajor():
		return withCommand(cure.InstallJAX,
			env.pip("uninstall -y "+shellquote.Join(name, strings.Replace(name, "pjrt", "plugin", 1)))+
				" && "+env.pip(fmt.Sprintf("install --upgrade 'jax[cuda%d]'", v.fittingMajor())))
	case strings.HasPrefix(name, "cupy-cuda") && cudaMajorIn(name) != v.fittingMajor():
		return withCommand(cure.Reinstall, env.pip("uninstall -y "+shellquote.Join(name))+" && "+
			env.pip(fmt.Sprintf("install cupy-cuda%dx", v.fittingMajor())))
	case needsTorch(l.file):
		return v.rebuildCure(env, name)
	case max(l.cudaMajor, cudaMajorIn(name)) > v.cuda.major:
		return cure.UpgradeDriver
	default:
		return cure.Reinstall
	}
}

func (v *Visit) rebuildCure(env *environment, name string) string {
	list := v.spellArchs(";", func(arch int) string { return version{arch / 10, arch % 10}.String() })
	return withCommand(cure.Rebuild, env.pip(
		"install --force-reinstall --no-deps --no-cache-dir --no-build-isolation --no-binary :all: "+shellquote.Join(name),
		"TORCH_CUDA_ARCH_LIST="+shellquote.Join(list)))
}

// forOtherPython reports whether each of some libraries is a module whose name ties it to another release of Python.
func (env *environment) forOtherPython(libraries []library) bool {
	release := parseVersion(env.version)
	own := fmt.Sprintf(".cpython-%d%d", release.major, release.minor)
	return libraries != nil && !slices.ContainsFunc(libraries, func(l library) bool {
		return !strings.Contains(filepath.Base(l.file), ".cpython-") || strings.Contains(l.file, own)
	})
}

// examineCode notes what keeps a package's code from running, and reports whether anything does.
func (v *Visit) examineCode(env *environment, name string, libraries []library) bool {
	l := chief(name, libraries)
	title, file := strings.TrimSpace(name+" "+env.packages[name].version), filepath.Base(l.file)
	unread := slices.IndexFunc(libraries, func(l library) bool { return l.runs == "" })
	switch major := cudaMajorIn(name); {
	case major > v.cuda.major:
		v.note(name, Error, v.cureFor(env, name, l), "%s is built with CUDA %d, and the driver supports only %v",
			title, major, v.cuda)
	case env.forOtherPython(libraries):
		v.note(name, Error, v.cureFor(env, name, libraries[0]), "%s is built for another Python than %s, which does not "+
			"import %s", title, env.version, filepath.Base(libraries[0].file))
	case l.runs == "no", l.runs == "partly" && (name == "torch" || isNVIDIAs(name)):
		v.note(name, Error, v.cureFor(env, name, l), "%s cannot run here: %s. %s is compiled for %s",
			title, l.reason, file, l.targets)
	case unread >= 0:
		v.note(name, Error, "Install the package again", "%s: %s", libraries[unread].file, libraries[unread].reason)
	case l.runs == "partly":
		v.note(name, Warning, v.cureFor(env, name, l), "Only some of %s can run here: %s. %s is compiled for %s",
			title, l.reason, file, l.targets)
	case l.runs == "jit" && os.Getenv("CUDA_DISABLE_PTX_JIT") == "1":
		v.note(name, Error, "Run unset CUDA_DISABLE_PTX_JIT", "%s has only PTX for %s, which CUDA_DISABLE_PTX_JIT forbids",
			title, smName(l.arch))
	case l.runs == "jit" && !isNVIDIAs(name):
		v.note(name, Warning, v.cureFor(env, name, l), "%s has no machine code for %s, so the driver must compile its PTX, "+
			"which can take minutes", title, smName(l.arch))
	default:
		return false
	}
	return true
}

// examinePackage reports whether the package has a finding of its own.
func (v *Visit) examinePackage(env *environment, name string, libraries []library, torchFails bool) bool {
	if v.examineCode(env, name, libraries) || !torchFails && v.examineExtension(env, name, chief(name, libraries)) {
		return true
	}
	if isFramework(name) {
		v.note(name, OK, "", "%s %s suits this GPU and this driver", name, env.packages[name].version)
	}
	return isFramework(name)
}
