// mig_devices has a row for each MIG slice that this process may see.
//
//	SELECT gpu_index, profile, mig_uuid, format_bytes(free_memory_bytes) FROM mig_devices;

package schema

import (
	"github.com/gpusql/gpusql/schema/internal/nvml"
	"github.com/gpusql/gpusql/schema/table"
)

func migTable() definition {
	cs := append(gpuKeys(table.Identity, (*nvml.GPU).Parent),
		text("mig_uuid", "The slice's UUID, which is devices.uuid.", (*nvml.GPU).UUID).with(table.Identity),
		text("profile", "Its profile, such as 1g.10gb.", (*nvml.GPU).Profile),
		integer("gpu_instance_id", "", "Its GPU instance.", (*nvml.GPU).GPUInstanceID),
		integer("compute_instance_id", "", "Its compute instance within that.", (*nvml.GPU).ComputeInstanceID),
		integer("multiprocessor_count", "multiprocessors", "Its multiprocessors.", (*nvml.GPU).Multiprocessors),
		totalBytesColumn((*nvml.GPU).Memory),
		usedBytesColumn((*nvml.GPU).Memory),
		freeBytesColumn((*nvml.GPU).Memory),
	)
	return definition{Table: cs.table("mig_devices", "A row per MIG slice."), live: manyPerGPU(cs, (*nvml.GPU).Slices)}
}
