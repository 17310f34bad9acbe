// nvlinks has a row for each NVLink of each GPU, in use or not.
//
//	SELECT gpu_index, sum(active) FROM nvlinks GROUP BY 1;
//	SELECT gpu_index, link_index, crc_errors FROM nvlinks WHERE crc_errors > 0;

package schema

import (
	"github.com/gpusql/gpusql/schema/internal/nvml"
	"github.com/gpusql/gpusql/schema/table"
)

func nvlinksTable() definition {
	cs := append(gpuKeys(table.Identity, func(l nvml.Link) *nvml.GPU { return l.GPU }),
		integer("link_index", "", "The link's number on its GPU.", func(l nvml.Link) (int, error) { return l.Index, nil }).with(table.Identity),
		boolean("active", "The link is up.", func(l nvml.Link) (bool, error) { return l.Active, nil }),
		decimal("version", "", "NVLink's version, such as 4.0. Above 2.0 it is NULL before driver 570, which defined the numbering.", nvml.Link.Version),
		text("remote_type", "What is at the far end: gpu, switch or cpu.", nvml.Link.RemoteType),
		text("remote_pci_address", "The far end's PCI address, if the host can see it.", nvml.Link.RemotePCIAddress),
		integer("replay_errors", "", "Packets that had to be sent again.", nvml.Link.ReplayErrors).with(table.Volatile),
		integer("recovery_errors", "", "Times that the link had to be retrained.", nvml.Link.RecoveryErrors).with(table.Volatile),
		integer("crc_errors", "", "Packets that arrived damaged.", nvml.Link.CRCErrors).with(table.Volatile),
	)
	return definition{Table: cs.table("nvlinks", "A row per NVLink of each GPU."), live: manyPerGPU(cs, (*nvml.GPU).Links)}
}
