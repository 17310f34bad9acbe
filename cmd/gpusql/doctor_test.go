package main

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/gpusql/gpusql/internal/testenv"
)

// site is a real virtual environment, whose packages crash if they are imported.
type site struct {
	*testing.T
	root, folder string
	env          []string
}

func (s *site) install(name, version string, libraries ...string) {
	var record string
	for i := 0; i < len(libraries); i += 2 {
		record += libraries[i] + ",,\n"
		testenv.GPULibrary(s, s.folder+"/"+libraries[i], libraries[i+1])
	}
	testenv.Write(s, s.folder+"/"+name+"-"+version+".dist-info/RECORD", record)
	testenv.Write(s, s.folder+"/"+name+"/__init__.py", "import os; os.abort()")
}

func (s *site) torch(cuda, parts string) {
	s.install("torch", "2.11.0", "torch/lib/libtorch_cuda.so", parts)
	testenv.Write(s, s.folder+"/torch/version.py",
		"__version__ = '2.11.0'\ncuda: Optional[str] = "+cuda+"\nhip: Optional[str] = None\n")
	testenv.GPULibrary(s, s.folder+"/torch/lib/libc10.so", "sm_90", "-Wl,--defsym=_ZN3c104goodEv=0")
}

// extension is linked with PyTorch, and with a CUDA runtime that it does not bring along.
func (s *site) extension(parts, symbol, runtime string) {
	s.install("flash_attn", "2.8.3", "flash_attn_2_cuda.so", parts)
	away := s.TempDir()
	testenv.GPULibrary(s, away+"/"+runtime, "sm_90")
	testenv.GPULibrary(s, s.folder+"/flash_attn_2_cuda.so", parts, testenv.Write(s, away+"/use.s",
		".section .note.GNU-stack,\"\"\n.data\n.quad "+symbol+"\n"), "-Wl,--no-as-needed",
		"-L"+away, "-l:"+runtime, "-L"+s.folder+"/torch/lib", "-lc10")
}

// hide installs one version of a library, and puts another on LD_LIBRARY_PATH.
func (s *site) hide(pack, name, installed, other string) {
	s.install(pack, installed)
	testenv.Write(s, s.folder+"/nvidia/cu13/lib/"+name, "pip's")
	stem, _, _ := strings.Cut(name, ".so.")
	testenv.Must(s, os.Symlink(testenv.Write(s, s.root+"/cuda/"+stem+".so."+other, "the other"), s.root+"/cuda/"+name))
	s.env = append(s.env, "LD_LIBRARY_PATH="+s.root+"/cuda")
}

func (s *site) nvcc(release, targets string) {
	testenv.Write(s, s.root+"/bin/nvcc", "#!/bin/sh\necho 'Cuda compilation tools, release "+release+", V1' "+targets)
}

func TestDoctorInAnEnvironment(t *testing.T) {
	t.Parallel()
	about := strings.Fields(testenv.Run(t, testenv.Interpreter(t), "-c",
		"import os, sys; print(os.path.realpath(sys.executable), '%d.%d' % sys.version_info[:2])"))
	python, release, older := about[0], about[1], t.TempDir()+"/older.db"
	gpusql(t, testenv.NewMachine(t, "h100", "cuDriverGetVersion = 12040").Env(), "snapshot", older)
	const wide = "9*sm_75 sm_80 sm_86 sm_90 sm_100 sm_120;sm_90a"
	for name, c := range map[string]struct {
		from string
		make func(*site)
		want string // the one line that is not ok
	}{
		"made for another Python": {"demo:h100", func(s *site) {
			testenv.Write(s, s.root+"/pyvenv.cfg", "home = "+filepath.Dir(python)+"\nversion_info = 3.1.5.final.0\n")
		}, `Python\|error\|.* was made for 3.1, whose packages`},
		"sound on an RTX 4090": {"demo:rtx4090", func(s *site) {
			s.torch("'13.1'", wide)
			s.extension("sm_80", "_ZN3c104goodEv", "libcudart.so.13")
			s.install("vllm", "1.0", "vllm/_C.so", wide, "vllm/_fa3.so", "99*sm_90a", "vllm/tests/t.so", "sm_50")
			s.install("nvidia_cusparselt_cu13", "0.8", "nvidia/lt/libcusparseLt.so.0", "sm_90a")
			s.hide("nvidia_nvjitlink", "libnvJitLink.so.13", "13.0.88", "13.1.2")
			s.nvcc("13.0", "sm_89")
		}, ""},
		"CPU build": {"demo:h100", func(s *site) { s.torch("None", wide) },
			`torch\|error\|PyTorch 2.11.0 is a build for the CPU.\|.* -m pip install .*whl/cu130`},
		"newer major": {older, func(s *site) { s.torch("'13.0'", wide) },
			`torch\|error\|.* CUDA 13.0, and the driver supports only 12.4.\|.*whl/cu126`},
		"no code": {"demo:t4", func(s *site) { s.torch("'13.0'", "sm_80 sm_90") },
			`torch\|error\|.*no code for sm_75. libtorch_cuda.so is compiled for sm_80 sm_90`},
		"code in one part": {"demo:h100", func(s *site) { s.torch("'13.0'", "456*sm_86;sm_86 sm_90a") },
			`torch\|error\|.*456 of its 457 parts have no code for sm_90`},
		"PTX": {"demo:h100", func(s *site) { s.install("ext", "1", "ext/_C.so", "compute_80@9.0") },
			`ext\|warning\|.*the driver must compile its PTX`},
		"newer PTX": {older, func(s *site) { s.install("ext", "1", "ext/_C.so", "compute_80@8.7") },
			`ext\|error\|.*needs a driver for CUDA 12.8, and this one supports 12.4`},
		"extension for another GPU": {"demo:h100", func(s *site) {
			s.torch("'13.0'", wide)
			s.extension("sm_80", "_ZN3c104goodEv", "libcudart.so.13")
		}, `flash-attn\|error\|flash-attn 2.8.3 cannot run here: it has no code for sm_90.*ensurepip && TORCH_CUDA_ARCH_LIST=9.0 \S+ -m pip .* flash-attn`},
		"extension for another PyTorch": {"demo:h100", func(s *site) {
			s.torch("'13.0'", wide)
			s.extension("sm_90", "_ZN3c104goneEv", "libcudart.so.13")
		}, `flash-attn\|error\|.*built for another PyTorch than 2.11.0, which lacks its c10::gone`},
		"extension for another major": {"demo:h100", func(s *site) {
			s.torch("'13.0'", wide)
			s.extension("sm_90", "_ZN3c104goodEv", "libcudart.so.10")
		}, `flash-attn\|error\|.*two CUDA majors: it needs libcudart.so.10`},
		"two majors": {"demo:h100", func(s *site) {
			s.torch("'13.0'", wide)
			s.install("nvidia_cudnn_cu12", "9.1")
		}, `CUDA libraries\|warning\|.*12 \(nvidia-cudnn-cu12\) and 13 \(torch\)`},
		"cuDNN without code": {"demo:t4", func(s *site) { s.install("nvidia_cudnn_cu13", "9.1", "nvidia/libcudnn_ops.so.9", "sm_80") },
			`nvidia-cudnn-cu13\|error\|.*no code for sm_75`},
		"JAX for the CPU": {"demo:h100", func(s *site) { s.install("jax", "0.11") }, `jax\|warning\|JAX has no CUDA plugin.*jax\[cuda13\]`},
		"JAX of a newer major": {older, func(s *site) {
			s.install("jax_cuda13_pjrt", "0.11", "jax_plugins/xla.so", wide)
			s.install("jax_cuda13_plugin", "0.11", "jax_cuda13_plugin/_linalg.so", wide)
		}, `jax-cuda13-pjrt\|error\|.*CUDA 13, and the driver supports only 12.4.*jax\[cuda12\]`},
		"CuPy of a newer major": {older, func(s *site) { s.install("cupy_cuda13x", "14.2") },
			`cupy-cuda13x\|error\|.*install cupy-cuda12x`},
		"hidden nvJitLink": {"demo:h100", func(s *site) { s.hide("nvidia_nvjitlink", "libnvJitLink.so.13", "13.1.80", "13.0.88") },
			`LD_LIBRARY_PATH\|error\|.*/cuda hides pip's libnvJitLink 13.1 with version 13.0`},
		"hidden cuDNN": {"demo:h100", func(s *site) { s.hide("nvidia_cudnn_cu13", "libcudnn.so.9", "9.10.2", "9.12.0") },
			`LD_LIBRARY_PATH\|warning\|.*hides pip's libcudnn 9.10 with version 9.12`},
		"nvcc of another major": {"demo:h100", func(s *site) { s.torch("'13.0'", wide); s.nvcc("12.4", "sm_90") },
			`nvcc\|warning\|.*cannot build PyTorch's extensions`},
		"nvcc too old": {"demo:h100", func(s *site) { s.nvcc("11.5", "sm_86") }, `nvcc\|warning\|.*cannot compile for sm_90`},
		"nvcc too new": {older, func(s *site) { s.nvcc("13.0", "sm_90") }, `nvcc\|warning\|.*will not run`},
		"missing cuDNN": {"demo:h100", func(s *site) {
			s.torch("'13.0'", wide)
			testenv.GPULibrary(s, s.root+"/libcudnn.so.7", "sm_90")
			testenv.GPULibrary(s, s.folder+"/torch/lib/libtorch_cuda.so", wide, "-Wl,--no-as-needed", "-L"+s.root, "-l:libcudnn.so.7")
		}, `torch\|error\|PyTorch needs libcudnn.so.7, which is nowhere`},
		"conda's MAGMA without code": {"demo:h100", func(s *site) {
			s.torch("'13.0'", wide)
			testenv.GPULibrary(s, s.root+"/lib/libmagma.so", "sm_80")
			testenv.GPULibrary(s, s.folder+"/torch/lib/libtorch_cuda.so", wide, "-Wl,--no-as-needed", "-L"+s.root+"/lib", "-lmagma")
		}, `torch\|warning\|What PyTorch does with libmagma.so will fail`},
		"half of JAX's plugin": {"demo:h100", func(s *site) { s.install("jax", "0.11"); s.install("jax_cuda13_plugin", "0.11") },
			`jax\|error\|JAX needs jax-cuda13-pjrt .* and has none`},
		"core beside a bundled library": {"demo:h100", func(s *site) {
			s.install("ext", "1", "ext/_C.so", "sm_75", "ext/helper.so", "sm_90", "ext.libs/libcublas-1.so", "sm_90")
		}, `ext\|error\|.*_C.so is compiled for sm_75`},
		"torchvision for the CPU": {"demo:h100", func(s *site) { s.torch("'13.0'", wide); s.install("torchvision", "0.26.0+cpu") },
			`torchvision\|warning\|.*a build for the CPU`},
		"torchvision for another CUDA": {"demo:h100", func(s *site) { s.torch("'13.0'", wide); s.install("torchvision", "0.26.0+cu128") },
			`torchvision\|warning\|.*for another CUDA than PyTorch's 13.0`},
		"module for another Python": {"demo:h100", func(s *site) { s.install("ext", "1", "ext.cpython-35-x86_64-linux-gnu.so", "sm_90") },
			`ext\|error\|ext 1 is built for another Python`},
		"module for two Pythons": {"demo:h100", func(s *site) {
			s.install("ext", "1", "ext.cpython-35-x.so", "sm_90", "ext.cpython-"+strings.ReplaceAll(release, ".", "")+"-x.so", "sm_90")
		}, ""},
		"library for another major": {"demo:h100", func(s *site) {
			s.torch("'13.0'", wide)
			s.install("ext", "1", "ext/_C.so", "sm_90")
			testenv.GPULibrary(s, s.root+"/away/libcudart.so.10", "sm_90")
			testenv.GPULibrary(s, s.folder+"/ext/_C.so", "sm_90", "-Wl,--no-as-needed", "-L"+s.root+"/away", "-l:libcudart.so.10")
		}, `ext\|error\|.*it needs libcudart.so.10`},
		"PyTorch behind PYTHONPATH": {"demo:h100", func(s *site) {
			s.torch("'13.0'", wide)
			s.folder, s.env = s.root+"/first", append(s.env, "PYTHONPATH="+s.root+"/first/")
			s.torch("'13.0'", wide)
		}, `PYTHONPATH\|warning\|The PyTorch in .*/first hides the one in .*site-packages`},
		"cut library": {"demo:h100", func(s *site) {
			s.torch("'13.0'", wide)
			testenv.Must(s, os.Truncate(s.folder+"/torch/lib/libtorch_cuda.so", 999))
		}, `torch\|error\|.*libtorch_cuda.so: the file is cut short`},
	} {
		t.Run(name, func(t *testing.T) {
			root := t.TempDir()
			s := &site{t, root, root + "/lib/python" + release + "/site-packages", []string{"CUDA_HOME=" + root, "VIRTUAL_ENV=" + root}}
			testenv.Write(t, root+"/pyvenv.cfg", "include-system-site-packages = false\nhome = "+filepath.Dir(python)+
				"\nversion = "+release+".0\n")
			testenv.Write(t, root+"/bin/activate", "")
			testenv.Must(t, os.Symlink(python, root+"/bin/python"))
			c.make(s)
			out, err := command(t, s.env, "doctor", "--from", c.from).Output()
			bad := strings.Join(regexp.MustCompile(`.*\|(warning|error)\|.*`).FindAllString(string(out), -1), "\n")
			if !regexp.MustCompile(`^`+c.want+`.*$`).MatchString(bad) || (bad == "") != (c.want == "") ||
				(err != nil) != strings.Contains(c.want, `\|error`) {
				t.Errorf("%v\n%s", err, out)
			}
		})
	}
}

func TestWithoutADriverATerminalIsToldWhatToDo(t *testing.T) {
	t.Parallel()
	env := append(testenv.NewMachine(t, "h100", "without = libcuda.so.1 libnvidia-ml.so.1").Variables(), "GPUSQL_FROM=live")
	openTerminal(t, 80, env).await("gpusql doctor tells what is missing, and gpusql --demo needs no GPU.")
	doctor := openTerminal(t, 80, env, "doctor")
	doctor.await("✗ card  No NVIDIA card is on the PCI bus.\r\n        → Check that")
	doctor.await("Mend the first ✗")
}
