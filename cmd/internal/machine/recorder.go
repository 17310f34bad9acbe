package machine

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/kballard/go-shellquote"

	"github.com/gpusql/gpusql/internal/snapshot"
)

const (
	// mostBacklog is the memory that snapshots may take while they wait for their file.
	mostBacklog = 64 << 20
	// briefLock is as long as another recorder's write may take. Not even Ctrl-C gives up on a lock sooner.
	briefLock = 2 * time.Second
)

// Recorder adds snapshots to a file in the background, so that a locked or slow file delays no
// reading. What cannot wait for a lock any longer goes into a spare file beside it.
type Recorder struct {
	Path string
	// Keep, if it is not 0, deletes each host's snapshots that are this much older than its newest.
	Keep time.Duration
	Mode fs.FileMode
	// Warn is called from other goroutines too.
	Warn func(format string, args ...any)

	wake   chan struct{}
	giveUp context.CancelFunc
	done   chan struct{}

	mu              sync.Mutex
	backlog         []*snapshot.Snapshot
	bytes           int
	added, spared   int
	closed, blocked bool // the second by a lock, at the last try
	err             error
}

// Open opens or creates the file.
func (r *Recorder) Open(ctx context.Context) error {
	file, err := CreateSnapshots(ctx, r.Path, r.Mode)
	if err != nil {
		return err
	}
	r.wake, r.done = make(chan struct{}, 1), make(chan struct{})
	ctx, r.giveUp = context.WithCancel(context.WithoutCancel(ctx))
	go func() {
		defer close(r.done)
		defer file.Close()
		err := r.drain(ctx, file)
		r.mu.Lock()
		defer r.mu.Unlock()
		r.err = err
	}()
	return nil
}

func (r *Recorder) drain(ctx context.Context, file *Output) error {
	for closed := false; !closed; {
		<-r.wake
		began, told := time.Now(), false
		err := Patiently(context.WithoutCancel(ctx), func() error {
			if !told && time.Since(began) > briefLock {
				told = true
				r.Warn("gpusql: %s: %v; snapshots wait in memory", r.Path, ErrLocked)
			}
			r.mu.Lock()
			full := r.bytes > mostBacklog
			closed = r.closed
			r.mu.Unlock()
			err := r.flush(file, &r.added)
			switch {
			case locked(err) && told && ctx.Err() != nil:
				return ctx.Err()
			case locked(err) && full:
				return r.spare()
			default:
				return err
			}
		})
		if errors.Is(err, context.Canceled) {
			return r.spare()
		} else if err != nil {
			return fmt.Errorf("%s: %w", r.Path, err)
		}
		if !closed { // a reader gets in only between two writes
			time.Sleep(min(time.Since(began)/2, 30*time.Millisecond))
		}
	}
	return nil
}

// flush writes the backlog, and adds its length to a count.
func (r *Recorder) flush(file *Output, count *int) error {
	r.mu.Lock()
	batch, bytes := r.backlog, r.bytes
	r.mu.Unlock()
	if len(batch) == 0 {
		return nil
	}
	err := file.Append(context.Background(), r.Keep, batch...)
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.blocked = locked(err); err == nil {
		r.backlog, r.bytes, *count = slices.Clone(r.backlog[len(batch):]), r.bytes-bytes, *count+len(batch)
	}
	return err
}

func (r *Recorder) sparePath() string { return fmt.Sprintf("%s.%d.db", r.Path, os.Getpid()) }

func (r *Recorder) spare() error {
	file, err := CreateSnapshots(context.Background(), r.sparePath(), r.Mode&ModeOf(r.Path))
	if err != nil {
		return fmt.Errorf("%s: %w, and %w", r.Path, ErrLocked, err)
	}
	if r.spared == 0 {
		r.Warn("gpusql: %s is still locked, so snapshots go to %s", r.Path, r.sparePath())
	}
	return errors.Join(r.flush(file, &r.spared), file.Close())
}

func (r *Recorder) nudge() {
	select {
	case r.wake <- struct{}{}:
	default:
	}
}

// Add queues a snapshot, and returns an error once the file has failed. It waits for a file that is merely slow.
func (r *Recorder) Add(s *snapshot.Snapshot) error {
	const fewWaiting = 8
	r.mu.Lock()
	defer r.mu.Unlock()
	for r.err == nil && (len(r.backlog) >= fewWaiting && !r.blocked || r.bytes > mostBacklog) {
		r.mu.Unlock()
		time.Sleep(5 * time.Millisecond)
		r.mu.Lock()
	}
	if r.err == nil {
		r.backlog, r.bytes = append(r.backlog, s), r.bytes+s.Size()
		r.nudge()
	}
	return r.err
}

// Close waits for a locked file: for LockPatience, or once ctx has ended only until the lock has lasted briefLock.
// It returns how many snapshots were added in all, and an error if any are not in the file.
func (r *Recorder) Close(ctx context.Context) (added int, err error) {
	r.mu.Lock()
	r.closed = true
	r.mu.Unlock()
	r.nudge()
	defer time.AfterFunc(LockPatience, r.giveUp).Stop()
	defer context.AfterFunc(ctx, r.giveUp)()
	<-r.done
	switch {
	case r.err != nil:
		return r.added, fmt.Errorf("%w; the snapshots after the first %d were lost", r.err, r.added+r.spared)
	case r.spared > 0:
		return r.added, fmt.Errorf(
			"%s was locked, so another file has %d of the snapshots. To join the two, run: gpusql merge %s",
			r.Path, r.spared, shellquote.Join(r.Path, r.sparePath()))
	default:
		return r.added, nil
	}
}
