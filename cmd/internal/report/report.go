// Package report tells what happened in a run or a period. Its figures, findings
// and samples are built-in queries; this package only lays them out.
package report

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/gpusql/gpusql/internal/sqlite"
	"github.com/gpusql/gpusql/schema"
	"github.com/gpusql/gpusql/schema/table"
	"github.com/gpusql/gpusql/shell"
)

// Choice picks from a snapshot file. Each field may be empty.
type Choice struct {
	Runs               []string
	Host, Since, Until string
}

// Run is a run of exec or measure(), or without a name the snapshots that belong to none.
type Run struct {
	Name            string
	Began, Ended    time.Time
	Hosts           []string
	GPUs            []table.Record // rows of report-gpus
	Findings        []table.Record // rows of report-findings
	Kernels, Stalls []table.Record // rows of kernels, and the first of stalls

	histories map[place]*history
}

// Report is the runs in the order in which they were chosen, or else in which they began.
type Report []*Run

// file is a snapshot file and what is wanted of it.
type file struct {
	path string
	Choice
}

// Read works out a report, and if charted is set, its charts.
func Read(ctx context.Context, path string, choice Choice, charted bool) (Report, error) {
	f := file{path, choice}
	var r Report
	var findings, kernels, stalls []table.Record
	both, ctx := errgroup.WithContext(ctx)
	both.Go(func() error {
		return f.records(ctx, "report-findings", func(row table.Record) { findings = append(findings, row) })
	})
	both.Go(func() error {
		if err := f.records(ctx, "report-gpus", func(row table.Record) { r.run(row).add(row) }); err != nil || !charted {
			return err
		}
		return r.chart(ctx, f)
	})
	for query, rows := range map[string]*[]table.Record{"kernels": &kernels, "stalls": &stalls} {
		both.Go(func() error { return f.records(ctx, query, func(row table.Record) { *rows = append(*rows, row) }) })
	}
	if err := both.Wait(); err != nil {
		return nil, err
	}
	for _, row := range findings {
		run := r.run(row)
		run.Findings = append(run.Findings, row)
		if run.Began.IsZero() { // it has no GPU to tell the time by
			run.Began, _ = time.Parse(time.RFC3339, row["at"].String())
		}
	}
	if choice.Runs == nil {
		slices.SortStableFunc(r, func(a, b *Run) int { return a.Began.Compare(b.Began) })
	}
	for _, row := range kernels {
		run := r.run(row)
		run.Kernels = append(run.Kernels, row)
	}
	for _, row := range stalls {
		if run := r.run(row); len(run.Stalls) < mostStalls {
			run.Stalls = append(run.Stalls, row)
		}
	}
	return r, nil
}

// run returns the run that a row is about, which it adds if need be.
func (r *Report) run(row table.Record) *Run {
	name := row["run"].String()
	if at := slices.IndexFunc(*r, func(run *Run) bool { return run.Name == name }); at >= 0 {
		return (*r)[at]
	}
	*r = append(*r, &Run{Name: name})
	return (*r)[len(*r)-1]
}

func (r *Run) add(gpu table.Record) {
	began, ended := span(gpu)
	if r.GPUs == nil || began.Before(r.Began) {
		r.Began = began
	}
	if ended.After(r.Ended) {
		r.Ended = ended
	}
	r.GPUs, r.Hosts = append(r.GPUs, gpu), slices.Compact(append(r.Hosts, gpu["host"].String()))
}

func span(gpu table.Record) (began, ended time.Time) {
	began, _ = time.Parse(time.RFC3339, gpu["began"].String())
	ended, _ = time.Parse(time.RFC3339, gpu["ended"].String())
	return began, ended
}

func (f file) records(ctx context.Context, query string, visit func(table.Record)) error {
	return f.each(ctx, query, func(columns []string, row []table.Value) {
		record := table.Record{}
		for i, name := range columns {
			record[name] = row[i]
		}
		visit(record)
	})
}

// each runs a built-in query for each chosen run, on a connection of its own.
func (f file) each(ctx context.Context, query string, visit func(columns []string, row []table.Value)) error {
	conn, err := sqlite.Open(f.path, true)
	if err != nil {
		return err
	}
	defer conn.Close()
	source := schema.Live() // for its functions, and the list of Xids
	q, err := shell.FindQuery(query, nil)
	if err = cmp.Or(err, conn.AddTables(source)); err != nil {
		return err
	}
	conn.FillIn(ctx, source.Schema())
	for i := range max(len(f.Runs), 1) {
		params := shell.Params{"host": table.TextValue(f.Host), "since": table.TextValue(f.Since),
			"until": table.TextValue(f.Until)}
		if f.Runs != nil {
			params["run"] = table.TextValue(f.Runs[i])
		}
		maps.DeleteFunc(params, func(_ string, v table.Value) bool { return v.String() == "" })
		stmt, _, err := conn.Prepare(q.Statement(params))
		if err != nil {
			return err
		}
		columns := stmt.Columns()
		err = stmt.Run(ctx, func(row []table.Value) error {
			visit(columns, row)
			return nil
		})
		if stmt.Close(); err != nil {
			return err
		}
	}
	return nil
}
