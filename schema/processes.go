// gpu_processes has a row for each process on each GPU. In a container the
// driver may hide processes, so no rows does not prove that a GPU is idle.
//
//	SELECT user_name, format_bytes(sum(used_memory_bytes)) FROM gpu_processes GROUP BY 1;
//	SELECT gpu_index, pid, command FROM gpu_processes WHERE slurm_job_id IS NULL;

package schema

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/gpusql/gpusql/internal/lazy"
	"github.com/gpusql/gpusql/schema/internal/column"
	"github.com/gpusql/gpusql/schema/internal/nvml"
	"github.com/gpusql/gpusql/schema/internal/proc"
	"github.com/gpusql/gpusql/schema/table"
)

type processRow struct {
	nvml.Process
	on      *nvml.GPU
	reading *liveReading
}

// local returns a reader of one fact from /proc.
func local[V comparable](field func(proc.Process) V) func(processRow) (V, error) {
	return func(p processRow) (V, error) {
		process, _ := p.reading.processes.At(p.PID).Get(func() (proc.Process, error) { return proc.Lookup(p.reading.procRoot, p.PID), nil })
		return column.OrNull(field(process))
	}
}

func processesTable() definition {
	cs := append(gpuKeys(0, func(p processRow) *nvml.GPU { return p.on }),
		column.Integer("pid", "", "The process id; in a container it may be the host's.",
			func(p processRow) (int, error) { return p.PID, nil }),
		column.Text("type", "compute, graphics or mps; with commas between if several.",
			func(p processRow) (string, error) { return strings.Join(p.Types, ","), nil }),
		column.Integer("used_memory_bytes", "bytes", "GPU memory that it holds; NULL under WSL2.",
			processRow.UsedMemory),
		column.Text("name",
			"The kernel's short name for it. This and the next six are NULL if it cannot be seen from here.",
			local(func(p proc.Process) string { return p.Name })),
		column.Text("user_name", "Its user, or the user's number if that has no name here.", processRow.userName),
		column.Text("command", "Its command line. Snapshots leave it out unless asked.",
			local(func(p proc.Process) string { return p.Command })).With(table.Secret),
		column.Time("started_at", "When it started, to about a second.",
			local(func(p proc.Process) time.Time { return p.Started })),
		column.Text("container_id", "Its Docker, containerd, CRI-O or Podman container.",
			local(func(p proc.Process) string { return p.ContainerID })),
		column.Text("pod_uid", "Its Kubernetes pod.", local(func(p proc.Process) string { return p.PodUID })),
		column.Integer("slurm_job_id", "", "Its Slurm job.", local(func(p proc.Process) int64 { return p.SlurmJobID })),
		column.Text("mig_uuid", "The MIG slice that it runs on.", processRow.sliceUUID),
	)
	scan := func(ctx context.Context, r *liveReading, request table.Request) ([]table.Row, error) {
		lists, err := eachSoundGPU(ctx, r, request, func(g *nvml.GPU) ([][]processRow, error) {
			processes, err := g.Processes()
			list := make([]processRow, len(processes))
			for i, p := range processes {
				list[i] = processRow{p, g, r}
				_, _ = list[i].sliceUUID() // now, while the GPU's deadline holds
			}
			return [][]processRow{list}, err
		})
		if err != nil {
			return nil, err
		}
		// /proc can block on a stuck process, which is no fault of its GPU.
		rows, err := lazy.Await(ctx, func() (rows []table.Row, err error) {
			for _, list := range lists {
				if len(list) == 0 {
					continue
				}
				own, err := cs.Rows(list, list[0].on.Index, request, nvml.Withheld)
				if err != nil {
					return nil, err
				}
				rows = append(rows, own...)
			}
			return rows, nil
		})
		if errors.Is(err, context.DeadlineExceeded) {
			err = errors.New("/proc did not answer in time: a GPU process is stuck; pid, type and used_memory_bytes do not need /proc")
		}
		return rows, err
	}
	return definition{Table: cs.Table("gpu_processes", "A row per process and GPU: who uses it, from which container or job."), live: scan}
}

func (p processRow) userName() (string, error) { return local(p.reading.userName)(p) }

func (p processRow) sliceUUID() (string, error) {
	if p.Slice == nil {
		return "", column.ErrUnknown
	}
	return p.Slice.UUID()
}
