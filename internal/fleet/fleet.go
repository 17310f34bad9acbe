// Package fleet is the seam between the shell, which runs a statement once for each
// host, and whatever gets those hosts' snapshots: ssh, or a file.
package fleet

import (
	"context"
	"fmt"

	"github.com/gpusql/gpusql/internal/snapshot"
	"github.com/gpusql/gpusql/schema/table"
)

// Need is what a statement reads of each host.
type Need struct {
	Tables []string
	// Secrets is set if it reads the processes' command lines.
	Secrets bool
}

// Answer is a host's snapshot, or the reason for having none.
type Answer struct {
	Host     string
	Snapshot *snapshot.Snapshot
	Err      error
}

// Fleet calls visit for each of its hosts in turn, and stops at visit's first error.
type Fleet func(ctx context.Context, need Need, visit func(Answer) error) error

// Unanswered returns the error that ends a command for which some hosts gave no answer.
func Unanswered(silent, all int) error {
	if silent == 0 {
		return nil
	}
	return &table.DriverError{Err: fmt.Errorf("%d of %d hosts gave no answer", silent, all)}
}
