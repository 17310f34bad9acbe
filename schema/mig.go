// mig_devices has a row for each MIG slice that this process may see.
//
//	SELECT gpu_index, profile, mig_uuid, format_bytes(free_memory_bytes) FROM mig_devices;

package schema

import (
	"github.com/gpusql/gpusql/schema/internal/column"
	"github.com/gpusql/gpusql/schema/internal/nvml"
	"github.com/gpusql/gpusql/schema/table"
)

func migTable() definition {
	cs := append(gpuKeys(table.Identity, (*nvml.GPU).Parent),
		column.Text("mig_uuid", "The slice's UUID, which is devices.uuid.", (*nvml.GPU).UUID).With(table.Identity),
		column.Text("profile", "Its profile, such as 1g.10gb.", (*nvml.GPU).Profile),
		column.Integer("gpu_instance_id", "", "Its GPU instance.", (*nvml.GPU).GPUInstanceID),
		column.Integer("compute_instance_id", "", "Its compute instance within that.", (*nvml.GPU).ComputeInstanceID),
		column.Integer("multiprocessor_count", "multiprocessors", "Its multiprocessors.", (*nvml.GPU).Multiprocessors),
		totalBytesColumn[*nvml.GPU](),
		usedBytesColumn[*nvml.GPU](),
		freeBytesColumn[*nvml.GPU](),
		claimedColumn((*nvml.GPU).UUID),
	)
	t := cs.Table("mig_devices", table.NeedsNVML|table.Recorded|table.Compared, "A row per MIG slice.")
	return manyPerGPU(t, cs, func(_ *liveReading, g *nvml.GPU) ([]*nvml.GPU, error) { return g.Slices() })
}
