// gpu_specs has a row for each GPU model that gpusql knows, with its published peak
// rates. It is a list that gpusql carries, and needs no machine. A capability does not
// fix the tensor rate (an L40 has half an L40S's), so nothing is derived: a figure
// that was not found in print is NULL, and a model that is not listed has no row.
//
//	SELECT gpu_index, bf16_tflops, bandwidth_gb_s FROM gpus JOIN gpu_specs USING (name);
//	SELECT name, bf16_tflops / tdp_watts FROM gpu_specs WHERE memory_gb >= 80 ORDER BY 2 DESC;

package schema

import (
	"context"

	"github.com/gpusql/gpusql/schema/internal/column"
	"github.com/gpusql/gpusql/schema/internal/reference"
	"github.com/gpusql/gpusql/schema/table"
)

func specsTable() definition {
	type model = reference.Model
	text := func(name, description string, field func(model) string) column.Column[model] {
		return column.Text(name, description, column.Known(field))
	}
	count := func(name, unit, description string, field func(model) int) column.Column[model] {
		return column.Integer(name, unit, description, column.Known(field))
	}
	rate := func(name, description string, field func(model) float64) column.Column[model] {
		return column.Real(name, "TFLOPS", description, column.Known(field))
	}
	limit := func(name, unit, description string, field func(reference.Limits) int) column.Column[model] {
		return column.Integer(name, unit, description,
			column.Field(func(m model) int { return field(reference.AllLimits()[m.Capability]) }))
	}
	capabilityOf := column.Field(func(m model) capability { return capability{m.Major, m.Minor} })
	cs := column.List[model]{
		text("name", "The product name as the driver gives it, so that it joins gpus and devices.",
			func(m model) string { return m.Name }).With(table.Key),
		architectureColumn(capabilityOf),
		capabilityColumn(capabilityOf),
		smArchColumn(capabilityOf),
		count("multiprocessor_count", "multiprocessors", "Its multiprocessors.", func(m model) int {
			return m.Multiprocessors
		}),
		count("memory_gb", "GB", "Its memory as advertised.", func(m model) int { return m.MemoryGB }),
		count("bandwidth_gb_s", "GB/s", "Peak bandwidth of the memory.", func(m model) int { return m.BandwidthGBs }),
		count("tdp_watts", "W", "The most power that it is designed for.", func(m model) int { return m.Watts }),
		rate("fp64_tflops", "Peak FP64 rate without tensor cores.", func(m model) float64 { return m.FP64 }),
		rate("fp32_tflops", "Peak FP32 rate without tensor cores.", func(m model) float64 { return m.FP32 }),
		rate("tf32_tflops", "Peak tensor rate in TF32. All rates are dense, and accumulate in FP32.",
			func(m model) float64 { return m.TF32 }),
		rate("bf16_tflops", "Peak tensor rate in BF16.", func(m model) float64 { return m.BF16 }),
		rate("fp16_tflops", "Peak tensor rate in FP16.", func(m model) float64 { return m.FP16 }),
		rate("fp8_tflops", "Peak tensor rate in FP8.", func(m model) float64 { return m.FP8 }),
		column.Real("int8_tops", "TOPS", "Peak tensor rate in INT8.", column.Known(func(m model) float64 { return m.INT8 })),
		rate("fp4_tflops", "Peak tensor rate in FP4.", func(m model) float64 { return m.FP4 }),
		limit("max_threads_per_multi_processor", "threads",
			"Resident threads. This and the next six follow from the capability, and are named as in properties.",
			func(l reference.Limits) int { return l.Threads }),
		limit("max_blocks_per_multi_processor", "blocks", "Resident blocks.", func(l reference.Limits) int {
			return l.Blocks
		}),
		limit("regs_per_multiprocessor", "registers", "Registers of a multiprocessor.",
			func(l reference.Limits) int { return l.Registers }),
		limit("regs_per_block", "registers", "The most registers for a block.",
			func(l reference.Limits) int { return l.RegistersPerBlock }),
		limit("shared_mem_per_multiprocessor", "bytes", "Shared memory of a multiprocessor.",
			func(l reference.Limits) int { return l.Shared }),
		limit("shared_mem_per_block_optin", "bytes", "The most shared memory for a block that opts in.",
			func(l reference.Limits) int { return l.SharedPerBlockOptin }),
		limit("reserved_shared_mem_per_block", "bytes", "Shared memory that the driver takes for each block.",
			func(l reference.Limits) int { return l.SharedReserved }),
		text("source", "Where the figures are published: mostly a public copy of NVIDIA's datasheet.",
			func(m model) string { return m.Source }),
		text("source_grade", "A if two sources agree; B for one source, or gaps; C if no document of NVIDIA's is known.",
			func(m model) string { return m.Grade }),
		count("boost_clock_mhz", "MHz", "The clock that the FP32 rate is for.", func(m model) int { return m.BoostMHz }),
		rate("fp64_tensor_tflops", "Peak tensor rate in FP64.", func(m model) float64 { return m.FP64Tensor }),
		text("note", "What the name leaves unclear.", func(m model) string { return m.Note }),
	}
	t := cs.Table("gpu_specs", 0,
		"A row per GPU model, with its published peak rates and its limits. It needs no machine.")
	t.Constant = true
	return definition{Table: t, derived: func(_ context.Context, _ *reading, request table.Request) ([]table.Row, error) {
		return cs.Rows(reference.Models(), 0, request, nil), nil
	}}
}
