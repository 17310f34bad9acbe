package shell

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/gpusql/gpusql/internal/cure"
	"github.com/gpusql/gpusql/internal/snapshot"
	"github.com/gpusql/gpusql/schema/table"
)

// gaps follows what the source could not read.
type gaps struct {
	allowed bool
	storing bool        // the statement under way writes
	seen    bool        // by any statement since Count or Holds began
	refused []table.Gap // those that were met while none was allowed
	ofFile  bool        // some of them are a snapshot file's, which no choice of GPUs avoids
	// told is set while work is repeated, and holds the warnings that need no repeating.
	told map[string]bool
	// noDevice says why the last statement found CUDA's tables empty.
	noDevice string
}

// incomplete ends work whose gaps have been named already.
type incomplete struct {
	*table.IncompleteError
	ofFile bool
}

func (e incomplete) Error() string {
	if e.ofFile || !slices.ContainsFunc(e.Gaps, func(g table.Gap) bool { return g.Index != table.NoGPU }) {
		return "the answer is incomplete: accept it with --allow-gaps"
	}
	return "the answer is incomplete: ask only about sound GPUs, or accept it with --allow-gaps"
}

func (e incomplete) Unwrap() error { return e.IncompleteError }

// whole does work, and fails it if it has met a gap that was not allowed.
func (s *Shell) whole(work func() error) error {
	s.gaps.refused, s.gaps.ofFile = nil, false
	if err := work(); err != nil || s.gaps.refused == nil {
		return err
	}
	return incomplete{&table.IncompleteError{Gaps: s.gaps.refused}, s.gaps.ofFile}
}

// allowGaps is the SQL function.
func (s *Shell) allowGaps(args []table.Value) (table.Value, error) {
	if on := args[0].String(); on != "0" && on != "1" {
		return table.Value{}, errors.New("gpusql_allow_gaps takes 1 or 0")
	}
	s.gaps.allowed = args[0].String() == "1"
	return args[0], nil
}

// tellOfGaps names what the last statement could not read, after a prefix.
func (s *Shell) tellOfGaps(prefix string) {
	if s.gaps.noDevice != "" {
		s.tell(prefix + s.gaps.noDevice)
		s.gaps.noDevice = ""
	}
	found := s.conn.TakeGaps()
	for _, sentence := range table.Describe(found) {
		s.gaps.seen = true
		s.tell(prefix + sentence)
	}
	for _, g := range found {
		if !s.gaps.allowed && !slices.Contains(s.gaps.refused, g) {
			s.gaps.refused = append(s.gaps.refused, g)
		}
	}
}

// tell warns, but only once while work is repeated.
func (s *Shell) tell(sentence string) {
	if !s.gaps.told[sentence] || s.out.frame != nil {
		s.warn("gpusql: %s", sentence)
	}
	if s.gaps.told != nil {
		s.gaps.told[sentence] = true
	}
}

// exchangeable is a source that answers for one host after another, or for a series.
type exchangeable struct {
	table.Source
	shell *Shell
}

func (e *exchangeable) Read() table.Reading {
	if _, unnamed := e.shell.config.Source.(snapshot.Unnamed); unnamed && e.shell.session == nil {
		e.shell.file.readMachine = true
	}
	return strictReading{e.Source.Read(), e}
}

// strictReading is for gaps that no output would show.
type strictReading struct {
	table.Reading
	*exchangeable
}

func (r strictReading) Scan(ctx context.Context, request table.Request) ([]table.Row, error) {
	rows, err := r.Reading.Scan(ctx, request)
	if t, _ := r.Schema().Table(request.Table); t.Is(table.NeedsCUDA) && len(rows) == 0 && err == nil {
		r.explainNoDevice(ctx)
	}
	judging := r.shell.observe != nil
	if t, _ := r.Schema().Table(request.Table); err == nil && judging && t.Is(table.Roster) && t.Index("status") >= 0 {
		request.Columns &^= table.Only(t.Index("status")) | table.Only(t.Index("error")) // a verdict shows no status
		_, err = r.Reading.Scan(ctx, request)
	}
	gaps, _ := table.SplitGaps(err)
	return rows, cmp.Or(r.shell.refuseToStore(gaps), err)
}

// explainNoDevice notes why CUDA's tables are empty, if the machine has GPUs.
func (r strictReading) explainNoDevice(ctx context.Context) {
	driver, known := r.Schema().Table("gpu_driver")
	if !known || driver.Index("cuda_restriction") < 0 {
		return
	}
	if cuda, _ := driver.Records(ctx, r.Reading, "device_count"); len(cuda) != 1 ||
		cuda[0]["device_count"] != table.IntValue(0) {
		return
	}
	if nvml, _ := driver.Records(ctx, r.Reading, "gpu_count", "cuda_restriction"); len(nvml) == 1 &&
		nvml[0]["gpu_count"].Int() > 0 {
		fault, advice := cure.NoDevice(nvml[0]["gpu_count"].Int(), nvml[0]["cuda_restriction"].String())
		r.shell.gaps.noDevice = fault + ". " + advice
	}
}

// refuseToStore keeps a statement from writing a part, which would later pass for the whole.
func (s *Shell) refuseToStore(gaps []table.Gap) error {
	if s.gaps.storing && (s.observe != nil || !s.gaps.allowed) && slices.ContainsFunc(gaps, table.Gap.LacksRows) {
		return fmt.Errorf("nothing was stored: %w", table.Incomplete(gaps...))
	}
	return nil
}
