// Package python runs the Python package's own tests, on the fake driver.
package python

import (
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/gpusql/gpusql/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func TestPackage(t *testing.T) {
	files, _ := filepath.Glob(testenv.Path("python/tests/*.py"))
	for _, file := range files {
		testenv.Read(t, file) // so that go test's cache sees a change
	}
	pytest := exec.Command(testenv.Need(t, "pytest"), "-q", "-p", "no:cacheprovider", "-W", "error::ResourceWarning",
		testenv.Path("python/tests"))
	pytest.Env = testenv.NewMachine(t, "node").Env("PYTHONPATH="+testenv.Package(t), "PYTHONDONTWRITEBYTECODE=1")
	out, err := pytest.CombinedOutput()
	t.Logf("%s", out)
	if err != nil {
		t.Error(err)
	}
}
