package interval

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

func TestEveryDoesNotDrift(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began, work := time.Now(), []time.Duration{300, 900, 2500, 100, 0}
		var starts []time.Duration
		err := Every(t.Context(), time.Second, func() (bool, error) {
			starts = append(starts, time.Since(began)/time.Millisecond)
			time.Sleep(work[len(starts)-1] * time.Millisecond)
			return len(starts) < len(work), nil
		})
		if err != nil || !slices.Equal(starts, []time.Duration{0, 1000, 2000, 5000, 6000}) {
			t.Error(starts, err)
		}
	})
}

func TestDuration(t *testing.T) {
	for text, want := range map[string]string{"30": "30s", "0.5": "500ms", "2M": "2m0s", "": "", "-1s": "", "soon": ""} {
		var d Duration
		if err := d.Set(text); (err != nil) != (want == "") || err == nil && d.String() != want {
			t.Errorf("%q: %v, %v", text, &d, err)
		}
	}
}
