// gpu_topology is the matrix of nvidia-smi topo -m, a row for each ordered pair of GPUs.
//
//	SELECT gpu_index, peer_gpu_index, link FROM gpu_topology WHERE nvlink_count = 0;

package schema

import (
	"context"

	"github.com/gpusql/gpusql/schema/internal/column"
	"github.com/gpusql/gpusql/schema/internal/nvml"
	"github.com/gpusql/gpusql/schema/table"
)

type gpuPair struct{ near, far *nvml.GPU }

func topologyTable() definition {
	cs := append(gpuKeys(table.Identity, func(p gpuPair) *nvml.GPU { return p.near }),
		column.Integer("peer_gpu_index", "", "The other GPU's number.",
			func(p gpuPair) (int, error) { return p.far.Index, nil }),
		column.Text("peer_gpu_uuid", "The other GPU's UUID.",
			func(p gpuPair) (string, error) { return p.far.UUID() }).With(table.Identity),
		column.Text("link", "NV and a count of NVLinks; or over PCIe, from near to far: PIX, PXB, PHB, NODE, SYS.",
			func(p gpuPair) (string, error) { return p.near.LinkTo(p.far) }),
		column.Integer("nvlink_count", "links", "NVLinks between the two, direct or through NVSwitches.",
			func(p gpuPair) (int64, error) { return p.near.NVLinksTo(p.far) }),
		column.Text("p2p_status", "ok if the GPU can read the other's memory, or else why not.",
			func(p gpuPair) (string, error) { return p.near.P2PStatus(p.far) }),
	)
	t := cs.Table("gpu_topology", "A row per ordered pair of GPUs: how they are connected.")
	wiring := table.Only(t.Index("link")) | table.Only(t.Index("nvlink_count"))
	scan := func(ctx context.Context, r *liveReading, request table.Request) ([]table.Row, error) {
		// Each GPU first answers by itself, so that a hang is laid on the right one.
		all, err := eachGPU(ctx, r, table.Request{}, func(g *nvml.GPU) ([]*nvml.GPU, error) {
			if g.Probe() == nil && request.Columns&wiring != 0 {
				_ = g.ProbeLinks()
			}
			return []*nvml.GPU{g}, nil
		})
		if err != nil {
			return nil, err
		}
		return manyPerGPU(cs, func(g *nvml.GPU) (pairs []gpuPair, err error) {
			for _, far := range all {
				if far != g && far.Failure() == nil {
					pairs = append(pairs, gpuPair{g, far})
				}
			}
			return pairs, nil
		})(ctx, r, request)
	}
	return definition{Table: t, live: scan}
}
