package main

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/gpusql/gpusql/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// command returns the built gpusql, in an environment if one is given.
func command(t testing.TB, env []string, args ...string) *exec.Cmd {
	c := exec.Command(testenv.Program(t, "gpusql"), args...)
	c.Env = env
	return c
}

// gpusql runs a command that must succeed.
func gpusql(t testing.TB, env []string, args ...string) string {
	t.Helper()
	return strings.TrimSpace(testenv.Output(t, command(t, env, args...)))
}

type outcome struct {
	stdout, stderr string
	code           int
}

func try(c *exec.Cmd) outcome {
	var stdout, stderr strings.Builder
	c.Stdout, c.Stderr = &stdout, &stderr
	_ = c.Run()
	return outcome{stdout.String(), stderr.String(), c.ProcessState.ExitCode()}
}

// start runs a command in the background until the test ends.
func start(t *testing.T, c *exec.Cmd) *exec.Cmd {
	t.Helper()
	testenv.Must(t, c.Start())
	t.Cleanup(func() { _, _ = c.Process.Kill(), c.Wait() })
	return c
}

func exitCode(c *exec.Cmd) int {
	_ = c.Wait()
	return c.ProcessState.ExitCode()
}
