// gpu_occupancy(ordinal, block_size, registers_per_thread, shared_memory_bytes)
// tells how many blocks of a launch fit on one multiprocessor. It works from the
// attributes table, so it answers for snapshots too.
//
//	SELECT active_blocks, limited_by FROM gpu_occupancy(0, 256, 64, 16384);
//	SELECT value, occupancy_percent FROM json_each('[128,256,512]'), gpu_occupancy(0, value, 96);

package schema

import (
	"context"
	"fmt"
	"math"
	"strings"

	"github.com/gpusql/gpusql/cudasrc"
	"github.com/gpusql/gpusql/schema/internal/column"
	"github.com/gpusql/gpusql/schema/table"
)

type launch struct{ blockSize, registers, sharedMemory int }

type occupancy struct {
	blocks, warps, maxWarps int
	limitedBy               string
	unknown                 error
}

func occupancyTable() definition {
	argument := func(name, unit, description string) column.Column[occupancy] {
		return column.Integer(name, unit,
			description, func(occupancy) (int, error) { return 0, column.ErrUnknown }).With(table.Argument)
	}
	cs := column.List[occupancy]{
		column.Integer("active_blocks", "blocks",
			"Blocks resident on one multiprocessor; 0 if the launch does not fit.",
			func(o occupancy) (int, error) { return o.blocks, o.unknown }),
		column.Integer("active_warps", "warps", "Their warps.",
			func(o occupancy) (int, error) { return o.warps, o.unknown }),
		column.Real("occupancy_percent", "percent", "Those warps as a share of the most that a multiprocessor holds.",
			func(o occupancy) (float64, error) { return 100 * float64(o.warps) / float64(o.maxWarps), o.unknown }),
		column.Text("limited_by",
			"What sets the limit, one or more of block_size, warps, registers, shared_memory and blocks.",
			func(o occupancy) (string, error) { return o.limitedBy, o.unknown }),
		argument("ordinal", "", "Argument 1: the CUDA device."),
		argument("block_size", "threads", "Argument 2: threads in a block."),
		argument("registers_per_thread", "registers", "Argument 3, optional: as nvcc --resource-usage prints it."),
		argument("shared_memory_bytes", "bytes", "Argument 4, optional: static plus dynamic, per block, taking the kernel to have opted in to it."),
	}
	t := cs.Table("gpu_occupancy", table.NeedsCUDA,
		"A table-valued function: how full a launch makes a multiprocessor. NULL outside capabilities 5.0 to 12.1.")
	first := t.Index("ordinal")
	scan := func(ctx context.Context, r *reading, request table.Request) ([]table.Row, error) {
		args, least := [4]int{-1, -1, 0, 0}, [4]int64{0, 1, 0, 0}
		for _, c := range request.Equal {
			if c.Value.Type() == table.Null {
				return nil, nil // as in any comparison with NULL
			}
			n, ok := wholeNumber(c.Value)
			if !ok || n < least[c.Column-first] {
				return nil, fmt.Errorf("gpu_occupancy: %s must be a whole number from %d up, not %.40q", cs[c.Column].Name, least[c.Column-first], c.Value)
			}
			args[c.Column-first] = int(min(n, math.MaxInt32))
		}
		if args[0] < 0 || args[1] < 0 {
			return nil, fmt.Errorf("%s needs ordinal and block_size, as in %[1]s(0, 256)", t.Name)
		}
		limits, err := r.limits.At(int64(args[0])).Get(func() (multiprocessorLimits, error) { return readLimits(ctx, r, int64(args[0])) })
		if err != nil {
			return nil, err
		}
		var id int64 // under OR, SQLite takes rows with one id for the same row
		for _, arg := range args {
			id = (id ^ int64(arg)) * 0x100000001b3
		}
		row := cs.Row(limits.fit(launch{args[1], args[2], args[3]}), id, request.Columns, nil)
		for _, c := range request.Equal {
			row.Values[c.Column] = c.Value
		}
		return []table.Row{row}, nil
	}
	return definition{Table: t, derived: scan}
}

// multiprocessorLimits is the zero value for a device that we cannot work out.
type multiprocessorLimits struct {
	capability
	warpSize, threadsPerBlock, threads, blocks          int
	registersPerBlock, registers                        int
	sharedPerBlock, sharedOptin, sharedReserved, shared int
}

func readLimits(ctx context.Context, r *reading, ordinal int64) (multiprocessorLimits, error) {
	var m multiprocessorLimits
	for _, a := range []struct {
		id    cudasrc.Attribute
		field *int
		least int64
	}{
		{attrComputeMajor, &m.major, 5}, {attrComputeMinor, &m.minor, 0},
		{attrWarpSize, &m.warpSize, 1}, {attrMaxThreadsPerBlock, &m.threadsPerBlock, 1},
		{attrThreadsPerSM, &m.threads, 1}, {attrBlocksPerSM, &m.blocks, 1},
		{attrRegistersPerBlock, &m.registersPerBlock, 1}, {attrRegistersPerSM, &m.registers, 1},
		{attrSharedPerBlock, &m.sharedPerBlock, 1}, {attrSharedPerBlockOptin, &m.sharedOptin, 0},
		{attrReservedSharedPerBlock, &m.sharedReserved, 0}, {attrSharedPerSM, &m.shared, 1},
	} {
		v, err := r.attribute(ctx, ordinal, a.id)
		if err != nil || v.Type() != table.Integer || v.Int() < a.least || v.Int() > math.MaxInt32 {
			return multiprocessorLimits{}, err
		}
		*a.field = int(v.Int())
	}
	return m, nil
}

func roundUp(n, step int) int { return (n + step - 1) / step * step }

func (m multiprocessorLimits) fit(l launch) occupancy {
	if _, err := m.generation(); err != nil {
		return occupancy{unknown: err}
	}
	warps, maxWarps := roundUp(l.blockSize, m.warpSize)/m.warpSize, m.threads/m.warpSize
	if l.blockSize > m.threadsPerBlock {
		return occupancy{maxWarps: maxWarps, limitedBy: "block_size"}
	}
	byWarps, byRegisters, byShared := maxWarps/warps, m.blocksByRegisters(warps, l.registers), m.blocksByShared(l.sharedMemory)
	blocks := min(byWarps, byRegisters, byShared, m.blocks)
	var causes []string
	for i, limit := range []int{byWarps, byRegisters, byShared, m.blocks} {
		if limit == blocks {
			causes = append(causes, []string{"warps", "registers", "shared_memory", "blocks"}[i])
		}
	}
	return occupancy{blocks: blocks, warps: blocks * warps, maxWarps: maxWarps, limitedBy: strings.Join(causes, ",")}
}

// blocksByRegisters counts whole warps in each part of the register file, which
// is in four parts (two on 6.0) and is dealt out 256 registers at a time.
func (m multiprocessorLimits) blocksByRegisters(warps, perThread int) int {
	if perThread == 0 {
		return math.MaxInt
	}
	most := 256
	if m.major < 7 {
		most = 255
	}
	perWarp := roundUp(perThread*m.warpSize, 256)
	if perThread > most || perWarp*roundUp(warps, 4) > m.registersPerBlock {
		return 0
	}
	inParts := func(parts int) int { return m.registers / parts / perWarp * parts / warps }
	// 6.0 refuses a launch that would not fit the other Pascal GPUs.
	if m.capability == (capability{6, 0}) && inParts(4) > 0 {
		return inParts(2)
	}
	return inParts(4)
}

func (m multiprocessorLimits) blocksByShared(bytes int) int {
	step := 128
	if m.major < 8 {
		step = 256
	}
	switch perBlock := roundUp(bytes+m.sharedReserved, step); {
	case perBlock == 0:
		return math.MaxInt
	case perBlock > max(m.sharedPerBlock, m.sharedOptin)+m.sharedReserved:
		return 0
	default:
		return m.shared / perBlock
	}
}
