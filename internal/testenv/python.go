package testenv

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// Python returns a command that runs one of testdata/python with an extension.
// The system's own Python is preferred, as the one that users most often have.
func Python(t testing.TB, script, extension string, args ...string) *exec.Cmd {
	t.Helper()
	Read(t, Path("testdata/python/"+script))
	return exec.Command(Interpreter(t), append([]string{"-B", Path("testdata/python/" + script), extension}, args...)...)
}

// Interpreter returns a Python that can load SQLite extensions.
func Interpreter(t testing.TB) string {
	t.Helper()
	for _, python := range []string{"/usr/bin/python3", "python3"} {
		if exec.Command(python, "-c", "import sqlite3; sqlite3.Connection.enable_load_extension").Run() == nil {
			return python
		}
	}
	Missing(t, "a Python that loads SQLite extensions")
	return ""
}

// InterpreterWithClients returns the Python of the pytest on the PATH, which must have pandas and SQLAlchemy too.
func InterpreterWithClients(t testing.TB) string {
	t.Helper()
	python := PytestsInterpreter(t)
	if exec.Command(python, "-c",
		"from importlib.util import find_spec as f; assert f('pandas') and f('sqlalchemy')").Run() != nil {
		Missing(t, "pandas or SQLAlchemy")
	}
	return python
}

// PytestsInterpreter returns the Python beside the pytest on the PATH.
func PytestsInterpreter(t testing.TB) string {
	t.Helper()
	pytest, err := filepath.EvalSymlinks(Need(t, "pytest"))
	Must(t, err)
	return Need(t, filepath.Join(filepath.Dir(pytest), "python3"))
}

// Package returns a folder for PYTHONPATH that has the package, laid out as in its wheel.
func Package(t testing.TB) string {
	t.Helper()
	return folder(t, "python-package", func(dir string) {
		files, _ := filepath.Glob(Path("python/src/gpusql/*.py"))
		for _, file := range files {
			Write(t, filepath.Join(dir, "gpusql", filepath.Base(file)), Read(t, file))
		}
		for _, built := range []string{Program(t, "gpusql"), Extension(t)} {
			Must(t, os.Symlink(built, filepath.Join(dir, "gpusql", filepath.Base(built))))
		}
	})
}
