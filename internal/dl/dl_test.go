package dl_test

import (
	"strings"
	"testing"

	"github.com/gpusql/gpusql/internal/dl"
	"github.com/gpusql/gpusql/internal/testenv"
)

func TestLibraryOffTheLoadersPath(t *testing.T) {
	dir := t.TempDir()
	if _, err := dl.OpenWith("libonlyhere.so.1", dir); err == nil || !strings.Contains(err.Error(), dir) {
		t.Errorf("before it is there: %v", err)
	}
	testenv.CC(t, "-shared", "-fPIC", "-o", dir+"/libonlyhere.so.1",
		testenv.Write(t, dir+"/library.c", "void present(void) {}"))
	library, err := dl.OpenWith("libonlyhere.so.1", dir)
	testenv.Must(t, err)
	if library.Path != dir+"/libonlyhere.so.1" || library.Symbol("present") == nil || library.Symbol("absent") != nil {
		t.Error(library.Path)
	}
}
