// peers has a row for each ordered pair of different CUDA devices. Access can
// work one way only.
//
//	SELECT ordinal, peer_ordinal, link FROM peers WHERE NOT can_access;

package schema

import (
	"github.com/gpusql/gpusql/cudasrc"
	"github.com/gpusql/gpusql/schema/internal/column"
	"github.com/gpusql/gpusql/schema/internal/nvml"
	"github.com/gpusql/gpusql/schema/table"
)

type peerRow struct {
	deviceRow
	peer *device
}

func peersTable() definition {
	flag := func(a cudasrc.P2PAttribute) func(peerRow) (bool, error) {
		return func(p peerRow) (bool, error) {
			n, err := p.p2p(a)
			return n != 0, err
		}
	}
	cs := column.List[peerRow]{
		ordinalColumn[peerRow]().With(table.Identity),
		column.Integer("peer_ordinal", "", "The other device.",
			func(p peerRow) (int, error) { return p.peer.Ordinal(), nil }).With(table.Key | table.Identity),
		column.Boolean("can_access", "The device can map the other's memory.", peerRow.canAccess),
		column.Integer("performance_rank", "", "CUDA's rank of the link's speed; lower is faster.",
			func(p peerRow) (int, error) { return p.p2p(cudasrc.P2PPerformanceRank) }),
		column.Boolean("native_atomics", "Every atomic operation works across the link.",
			flag(cudasrc.P2PNativeAtomics)),
		column.Boolean("partial_native_atomics", "Only some atomic operations do; NULL on older drivers.",
			flag(cudasrc.P2PPartialNativeAtomics)),
		column.Boolean("cuda_array_access", "CUDA arrays can be reached across the link.",
			flag(cudasrc.P2PArrayAccess)),
		column.Text("link", "gpu_topology's link between the two; NULL without NVML.", peerRow.link),
	}
	t := cs.Table("peers", "A row per ordered pair of different CUDA devices.")
	scan := eachDevice(table.Only(t.Index("link")), func(d deviceRow, all []*device, request table.Request) ([]table.Row, error) {
		var pairs []peerRow
		for _, peer := range all {
			if peer != d.device {
				pairs = append(pairs, peerRow{d, peer})
			}
		}
		return cs.Rows(pairs, d.Ordinal(), request, notOffered)
	})
	return definition{Table: t, live: scan}
}

func (p peerRow) p2p(a cudasrc.P2PAttribute) (int, error) {
	return p.links.At([2]int{p.peer.Ordinal(), int(a)}).Get(func() (int, error) { return p.P2PAttribute(a, p.peer.Device) })
}

func (p peerRow) canAccess() (bool, error) {
	return p.access.At(p.peer.Ordinal()).Get(func() (bool, error) { return p.CanAccessPeer(p.peer.Device) })
}

func (p peerRow) link() (string, error) {
	// The peer answers first and by itself, so that a hang there is not laid on this device.
	far, err := askNVML(p.nvml, p.peer, func(g *nvml.GPU) (*nvml.GPU, error) { return g, g.ProbeLinks() })
	if err != nil {
		return "", err
	}
	return askNVML(p.nvml, p.device, func(near *nvml.GPU) (string, error) {
		if near == far { // two MIG slices of one GPU
			return "", column.ErrUnknown
		}
		return near.LinkTo(far)
	})
}
