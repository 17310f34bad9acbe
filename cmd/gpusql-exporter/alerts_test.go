package main

import (
	"testing"

	"github.com/gpusql/gpusql/internal/testenv"
)

func TestAlertRules(t *testing.T) {
	t.Parallel()
	testenv.Read(t, testenv.Path("docs/examples/alerts.yml")) // so that go test's cache sees a change
	testenv.Read(t, "testdata/alerts_test.yml")
	testenv.Run(t, testenv.Need(t, "promtool"), "test", "rules", "testdata/alerts_test.yml")
}
