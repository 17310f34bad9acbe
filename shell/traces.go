package shell

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/gpusql/gpusql/internal/claim"
	"github.com/gpusql/gpusql/internal/snapshot"
	"github.com/gpusql/gpusql/internal/sqlite"
	"github.com/gpusql/gpusql/schema/table"
)

// tracesOf returns a statement that gives the rows of parts/traces.sql for one database, which may be attached.
func tracesOf(db sqlite.Database, choice Params) string {
	var own []string
	for _, name := range []string{"snapshots", "snapshot_tables", "gpu_kernel_times", "gpu_traces"} {
		own = append(own, fmt.Sprintf("%s AS NOT MATERIALIZED (SELECT * FROM %s.%[1]s)", name, db))
	}
	traces := Query{SQL: readQuery("queries/parts/runs.sql") + readQuery("queries/parts/traces.sql")}
	return fmt.Sprintf("WITH %s SELECT * FROM (%s SELECT * FROM traces)", strings.Join(own, ", "),
		traces.Statement(choice))
}

// traceGaps returns what the traces in a snapshot file lack. choice may pick some of them. A trace without its
// end is still going on, unless its run is silent, or is of this machine and has no recorder any more.
func (s *Shell) traceGaps(ctx context.Context, db sqlite.Database, choice Params) (gaps []table.Gap, err error) {
	const name = "gpu_kernels"
	rows, err := s.conn.Query(ctx, tracesOf(db, choice))
	if err == nil && rows == nil {
		return []table.Gap{{Table: name, Index: table.NoGPU, Reason: "no such run was traced (exec --trace)"}}, nil
	}
	here, _ := os.Hostname()
	for _, row := range rows {
		whose, local, startedAt := name+" of "+row[0].String(), row[1].String() == here, row[2].String()
		silent, ended, lacking := row[4].Int() == 1, row[5].Type() != table.Null, row[5].Int()-row[6].Int()
		own, err := snapshot.ReadGaps(whose, row[3])
		if err != nil {
			return nil, err
		}
		gap := table.Gap{Table: whose, Index: table.NoGPU}
		switch {
		case !ended && (silent || local && !claim.TraceHeld(startedAt)):
			gap.Reason = "its trace has no end, as when the disk was full, the recorder was killed or the machine went down"
			own = append(own, gap)
		case ended && lacking > 0:
			gap.Reason = fmt.Sprintf("%d of its %d records are not in this file", lacking, row[5].Int())
			own = append(own, gap)
		}
		gaps = append(gaps, own...)
	}
	return gaps, err
}
