package nvml

import (
	"regexp"
	"strconv"
	"testing"

	gonvml "github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/gpusql/gpusql/internal/testenv"
)

func TestEveryCodeHasItsOwnWords(t *testing.T) {
	codes := regexp.MustCompile(`(NVML_ERROR_\w+) *= (\d+)`).FindAllStringSubmatch(testenv.Read(t,
		testenv.Toolkit(t)+"/include/nvml.h"), -1)
	used := map[string]bool{"": true}
	for _, match := range codes {
		code, _ := strconv.Atoi(match[2])
		meaning := explanations[gonvml.Return(code)].meaning
		if used[meaning] {
			t.Errorf("%s: %q", match[1], meaning)
		}
		used[meaning] = true
	}
	if len(codes) < 30 {
		t.Errorf("only %d codes", len(codes))
	}
}
