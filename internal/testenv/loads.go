package testenv

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"testing"
)

// NeedTorch skips a test without a real GPU, and returns a Python that has PyTorch.
func NeedTorch(t testing.TB) string {
	t.Helper()
	NeedGPU(t)
	if exec.Command("python3", "-c", "import importlib.util as u; assert u.find_spec('torch')").Run() != nil {
		Missing(t, "PyTorch")
	}
	return Need(t, "python3")
}

// Loads is testdata/python/loads.py on a real GPU.
type Loads struct {
	t      testing.TB
	input  io.Writer
	output *bufio.Scanner
}

// StartLoads starts it until the test ends.
func StartLoads(t testing.TB) Loads {
	c := exec.Command(NeedTorch(t), "-B", Path("testdata/python/loads.py"))
	c.Stderr = os.Stderr
	input, err := c.StdinPipe()
	Must(t, err)
	output, err := c.StdoutPipe()
	Must(t, err)
	Must(t, c.Start())
	t.Cleanup(func() { _, _ = c.Process.Kill(), c.Wait() })
	return Loads{t, input, bufio.NewScanner(output)}
}

// Run runs a load, calls meanwhile once it is warm, and returns the rate that the load measured itself.
func (l Loads) Run(name string, seconds float64, meanwhile func()) float64 {
	fmt.Fprintln(l.input, name, seconds)
	l.output.Scan()
	meanwhile()
	l.output.Scan()
	rate, err := strconv.ParseFloat(l.output.Text(), 64)
	Must(l.t, err)
	return rate
}
