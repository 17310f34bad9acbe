package doctor

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/kballard/go-shellquote"
)

// FindPython returns the interpreter that was given, as itself or as its environment's folder, or else the active one.
// It is empty if there is none.
func FindPython(path string, given bool) (string, error) {
	candidates := []string{"python3", "python"}
	if given {
		candidates = []string{filepath.Join(path, "bin/python"), filepath.Join(path, "bin/python3"), path}
	} else if active := os.Getenv("VIRTUAL_ENV"); active != "" {
		candidates = slices.Insert(candidates, 0, filepath.Join(active, "bin/python"))
	}
	for _, candidate := range candidates {
		if found, err := exec.LookPath(candidate); err == nil && (path != "" || !given) {
			return found, nil
		}
	}
	if given {
		return "", fmt.Errorf("%q is neither an interpreter nor the folder of an environment", path)
	}
	return "", nil
}

// environment is what an interpreter would import.
type environment struct {
	python, version string
	// folders are those of sys.path that are not Python's own, and the sources of editable installs.
	folders []string
	// packages has the first of each name on that path.
	packages map[string]installed
	torch    torch
	// hiddenTorch is the folder of a second PyTorch, later on the path.
	hiddenTorch string
	// exported has the symbols of each library that has been read.
	exported map[string][]string
}

// installed is a package. record is its dist-info folder.
type installed struct{ version, folder, record string }

// torch is what torch/version.py says. Its folder is empty if there is no PyTorch.
type torch struct {
	folder, version string
	cuda            version
	rocm            bool
}

func output(ctx context.Context, program string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	c := exec.CommandContext(ctx, program, args...)
	c.WaitDelay = time.Second
	out, err := c.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && len(exit.Stderr) > 0 {
		lines := strings.Split(strings.TrimSpace(string(exit.Stderr)), "\n")
		err = fmt.Errorf("%w: %.300s", err, lines[len(lines)-1])
	}
	return string(out), err
}

// askPath imports only what Python has loaded before it runs any program.
const askPath = `import os, sys
own = os.path.dirname(os.__file__)
path = [p for p in sys.path if p not in ("", own) and not p.endswith("lib-dynload")]
os.write(1, b"\0".join(map(os.fsencode, ["", "gpusql", sys.version.split()[0], *path, ""])))`

func readEnvironment(ctx context.Context, python string) (*environment, error) {
	out, err := output(ctx, python, "-c", askPath)
	_, answer, _ := strings.Cut(out, "\x00gpusql\x00") // a wrapper or a .pth file may print too
	fields := strings.Split(answer, "\x00")
	if err != nil || len(fields) < 2 {
		return nil, cmp.Or(err, errors.New("it does not answer as Python 3 does"))
	}
	env := &environment{python: python, version: fields[0], packages: map[string]installed{},
		exported: map[string][]string{}}
	folders := fields[1 : len(fields)-1]
	for i := 0; i < len(folders); i++ {
		if entries, err := os.ReadDir(folders[i]); err == nil && !slices.Contains(env.folders, folders[i]) {
			env.folders = append(env.folders, folders[i])
			folders = append(folders, env.addPackages(folders[i], entries)...)
		}
	}
	return env, nil
}

// addPackages returns the sources of those that are installed as editable.
func (env *environment) addPackages(folder string, entries []os.DirEntry) (sources []string) {
	for _, e := range entries {
		stem, isRecord := strings.CutSuffix(e.Name(), ".dist-info")
		name, version, _ := strings.Cut(stem, "-")
		name = strings.ToLower(strings.NewReplacer("_", "-", ".", "-").Replace(name))
		if _, earlier := env.packages[name]; isRecord && !earlier {
			env.packages[name] = installed{version, folder, filepath.Join(folder, e.Name())}
			if source := editableSource(filepath.Join(folder, e.Name())); source != "" {
				sources = append(sources, source)
			}
		}
	}
	text, err := os.ReadFile(filepath.Join(folder, "torch/version.py"))
	if err == nil && env.torch.folder == "" {
		assigned := func(name string) string {
			return captured(`(?m)^`+name+`\b[^=\n]*= *['"]([^'"]*)`, string(text))
		}
		env.torch = torch{folder, assigned("__version__"), parseVersion(assigned("cuda")), assigned("hip") != ""}
	} else if err == nil {
		env.hiddenTorch = folder
	}
	return sources
}

func editableSource(record string) string {
	var origin struct {
		URL     string
		DirInfo struct{ Editable bool } `json:"dir_info"`
	}
	text, _ := os.ReadFile(filepath.Join(record, "direct_url.json"))
	if json.Unmarshal(text, &origin) != nil || !origin.DirInfo.Editable {
		return ""
	}
	if address, err := url.Parse(origin.URL); err == nil {
		return address.Path
	}
	return ""
}

// madeFor returns the release of Python, such as 3.12, for which a virtual environment was made. Its interpreter is
// only a link, which an upgrade of the system or a copy to another machine can leave at another.
func (env *environment) madeFor() string {
	text, _ := os.ReadFile(filepath.Join(env.python, "../../pyvenv.cfg"))
	return captured(`(?m)^version(?:_info)? *= *(\d+\.\d+)`, string(text))
}

// pip returns a command for this environment, with any variables set for pip itself.
func (env *environment) pip(words string, variables ...string) string {
	python := shellquote.Join(env.python)
	command := strings.Join(append(variables, python, "-m pip", words), " ")
	if _, has := env.packages["pip"]; !has && env.version != "" { // as in an environment from uv
		return python + " -m ensurepip && " + command
	}
	return command
}

// examinePython returns the environment, which is empty if there is none.
func (v *Visit) examinePython(ctx context.Context) (*environment, error) {
	none := &environment{python: "python3"}
	if v.Python == "" {
		v.note("Python", Warning, "Activate an environment, or give --python",
			"There is none on the PATH, so no package was checked")
		return none, nil
	}
	env, err := readEnvironment(ctx, v.Python)
	if err != nil {
		v.note("Python", Error, "Make the environment again, or give --python", "%s does not start: %v", v.Python, err)
		return none, nil
	}
	if made := env.madeFor(); made != "" && !strings.HasPrefix(env.version, made+".") {
		v.note("Python", Error, "Make the environment again, and install its packages again",
			"%s is now Python %s, but its environment was made for %s, whose packages it cannot see", env.python,
			env.version, made)
		return none, nil
	}
	v.note("Python", OK, "", "%s is Python %s", env.python, env.version)
	packages, err := v.findCode(ctx, env)
	if err != nil {
		return env, err
	}
	v.examinePackages(ctx, env, packages)
	v.examineMajors(env, packages)
	v.examineLibraryPath(env)
	return env, nil
}
