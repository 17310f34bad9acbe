// Package series is for facts that exist only between two moments. A lone reading
// waits for its window, and says so to whoever keeps its deadline. The readings
// of a series each take the time since the one before. Both travel in the context.
package series

import (
	"context"
	"sync"
	"time"
)

// Series is a run of readings by one caller, and what its source keeps between them.
type Series struct {
	mu   sync.Mutex
	kept Kept
}

// Kept is what a source holds for as long as a series lasts.
type Kept interface {
	// Measuring reports whether the next reading would miss something without it.
	Measuring() bool
	End()
}

type (
	seriesKey struct{}
	waitKey   struct{}
)

// With returns a context whose scans belong to s, or to no series if that is nil.
func With(ctx context.Context, s *Series) context.Context {
	return context.WithValue(ctx, seriesKey{}, s)
}

// Keep returns what the context's series holds, which begin makes on the first call.
// It reports false outside a series.
func Keep[T Kept](ctx context.Context, begin func() T) (kept T, ok bool) {
	s, _ := ctx.Value(seriesKey{}).(*Series)
	if s == nil {
		return kept, false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.kept == nil {
		s.kept = begin()
	}
	kept, ok = s.kept.(T)
	return kept, ok
}

// Measuring reports whether the source is measuring for the next reading.
func (s *Series) Measuring() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.kept != nil && s.kept.Measuring()
}

// End lets go of what is kept. A further reading begins the series anew.
func (s *Series) End() {
	s.mu.Lock()
	kept := s.kept
	s.kept = nil
	s.mu.Unlock()
	if kept != nil {
		kept.End()
	}
}

// OnWait returns a context whose scans tell listener of time that they need beyond their deadline.
func OnWait(ctx context.Context, listener func(time.Duration)) context.Context {
	return context.WithValue(ctx, waitKey{}, listener)
}

// Announce tells the listener, if there is one.
func Announce(ctx context.Context, wait time.Duration) {
	if listener, ok := ctx.Value(waitKey{}).(func(time.Duration)); ok {
		listener(wait)
	}
}
