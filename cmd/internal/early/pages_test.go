package early_test

import (
	"fmt"
	"testing"

	"github.com/gpusql/gpusql/internal/testenv"
)

func TestFetchingPagesChangesNoByte(t *testing.T) {
	dir := t.TempDir()
	source := func(name string) string { // read here, so that a change to it ends the cached result
		return testenv.Write(t, dir+"/"+name, testenv.Read(t, "testdata/"+name))
	}
	testenv.CC(t, "-O2", "-I.", "-o", dir+"/count", source("count.c"), "pages.c", "-ldl", "-lpthread")
	for size, want := range map[int]string{
		512 << 10: "0 wrong, 12% there", // only what the program wrote
		14 << 20:  "0 wrong, 100% there",
		64 << 20:  "0 wrong, 0% there",
	} {
		library := fmt.Sprint(dir, "/", size, ".so")
		testenv.CC(t, "-shared", "-fPIC", fmt.Sprint("-DSIZE=", size), "-o", library, source("library.c"))
		if got := testenv.Run(t, dir+"/count", library, fmt.Sprint(size)); got != want {
			t.Errorf("%d bytes: got %q, want %q", size, got, want)
		}
	}
}
