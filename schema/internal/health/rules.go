package health

import (
	"slices"
	"sync"

	"github.com/gpusql/gpusql/schema/internal/nvml"
	"github.com/gpusql/gpusql/schema/internal/verdict"
)

// Rule is one kind of problem. Severity and When are for the manual.
type Rule struct {
	Name, Severity, When string

	scope scope
	// vital is set if a GPU on which the rule cannot be tried must not be trusted with work.
	vital bool
	// check reports what it finds. Its error is why it could not look, or not at everything.
	check func(*subject) error
}

// scope says what a rule is tried on.
type scope int

const (
	soundGPU scope = 1 << iota
	anyGPU
	machine
)

// The values of Rule.vital.
const vital, optional = true, false

const either = "error or warning"

// Rules returns all the rules, in the order in which they are tried and shown.
var Rules = sync.OnceValue(func() []Rule {
	return slices.Concat(statusRules(), memoryRules(), clockRules(), linkRules(), hostRules())
})

func statusRules() []Rule {
	return []Rule{
		{"gpu_lost", "error", "The GPU's `status` is `lost`: it has fallen off the bus.",
			anyGPU, optional, hasStatus(verdict.Lost, Error)},
		{"gpu_timeout", "error", "Its status is `timeout`: a call on it hangs.",
			anyGPU, optional, hasStatus(verdict.Timeout, Error)},
		{"gpu_error", "error", "Its status is `error`, for another reason than a reset.",
			anyGPU, optional, hasStatus(verdict.Error, Error)},
		{"gpu_forbidden", "warning",
			"Its status is `forbidden`: this process may not open it, as in a job that has other GPUs.",
			anyGPU, optional, hasStatus(verdict.Forbidden, Warning)},
		{"recovery_needed", "error",
			"The driver asks for a reset, a reboot or a drain, or a call says that a reset is required.",
			anyGPU, optional, recoveryNeeded},
	}
}

func memoryRules() []Rule {
	return []Rule{
		{"ecc_uncorrected", "error", "There have been uncorrected memory errors since the driver was loaded.",
			soundGPU, vital, counted((*nvml.GPU).UncorrectedErrors, 1, Error,
				"%d uncorrected memory errors since the driver was loaded: reset the GPU")},
		{"row_remap_pending", "error", "A bad memory row waits for a reset to be replaced.",
			soundGPU, vital, flagged((*nvml.GPU).RemapPending, "a bad memory row waits to be replaced: reset the GPU")},
		{"row_remap_failed", "error", "A bad memory row could not be replaced.",
			soundGPU, vital, flagged((*nvml.GPU).RemapFailed, "a bad memory row could not be replaced: the GPU needs service")},
		{"row_remap_count", "warning", "512 or more rows have been replaced after uncorrected errors.",
			soundGPU, optional, counted((*nvml.GPU).UncorrectableRemaps, 512, Warning,
				"%d memory rows have been replaced after uncorrected errors: plan to service the GPU")},
		{"retired_pages_pending", "error", "On a GPU before Ampere, a bad memory page waits for a reset.",
			soundGPU, vital, flagged((*nvml.GPU).RetiredPagesPending, "a bad memory page waits to be retired: reset the GPU")},
		{"retired_pages_count", "error", "On such a GPU, 63 or more pages have been retired.",
			soundGPU, optional, counted((*nvml.GPU).RetiredPages, 63, Error,
				"%d memory pages have been retired, which is all that can be: the GPU needs service")},
		{"repair_pending", "error", "A memory channel or a group of multiprocessors waits for a reset to be replaced.",
			soundGPU, optional, flagged((*nvml.GPU).RepairPending, "a faulty part waits to be replaced: reset the GPU")},
		{"memory_unrepairable", "error", "The driver says that the memory has a fault which cannot be repaired.",
			soundGPU, optional, flagged((*nvml.GPU).MemoryUnrepairable,
				"the memory has a fault that cannot be repaired: the GPU needs service")},
		{"sram_threshold", "error", "The on-chip memory has had more uncorrectable errors than NVIDIA allows.",
			soundGPU, optional, flagged((*nvml.GPU).SRAMThresholdExceeded,
				"the on-chip memory has passed NVIDIA's limit of errors: the GPU needs service")},
	}
}

func clockRules() []Rule {
	return []Rule{
		{"memory_temperature", "warning", "The memory is hotter than its limit, or than 95 °C if the GPU tells none.",
			soundGPU, optional, memoryTemperature},
		{"gpu_temperature", "warning", "The die is hotter than it is meant to work at.",
			soundGPU, optional, dieTemperature},
		{"thermal_slowdown", either, "The hardware (an error) or the driver (a warning) holds the clocks down for heat.",
			soundGPU, optional, thermalSlowdown},
		{"power_brake", "error", "The system has put on the power brake.",
			soundGPU, optional, powerBrake},
		{"hardware_slowdown", "warning", "The hardware has cut its clocks without saying why.",
			soundGPU, optional, hardwareSlowdown},
		{"power_limit", "warning", "The power limit is below both the GPU's default and the usual one among like GPUs.",
			soundGPU, optional, powerLimit},
	}
}

func linkRules() []Rule {
	return []Rule{
		{"pcie_width", "warning", "The GPU's PCIe link is narrower than the GPU and its slot allow, and is not saving power.",
			soundGPU, optional, pcieWidth},
		{"pcie_generation", "warning",
			"The GPU is at least half busy, and its link runs at a lower generation than it could.",
			soundGPU, optional, pcieGeneration},
		{"pcie_upstream", "warning", "A link between the GPU's slot and the CPU is narrower than both its ends allow, " +
			"and the GPU is not saving power. A virtual machine's links are not judged.",
			soundGPU, optional, pcieUpstream},
		{"pcie_replays", "warning",
			"More packets have been sent again than 0.06 × GT/s × lanes for each minute since the boot.",
			soundGPU, optional, pcieReplays},
		{"nvlink_errors", either, "A link has been retrained, or from Blackwell on has failed to be (an error). " +
			"It has damaged or repeated packets, or from Blackwell on has been retrained with success (a warning).",
			soundGPU, optional, nvlinkErrors},
		{"nvlink_down", either, "Fewer links are up than on a like GPU. That is an error if they lead to switches, and a " +
			"warning if to other GPUs. It is also an error if the machine has switches and none of the GPU's links is up.",
			soundGPU, optional, nvlinkDown},
		{"fabric_registration", "error", "Registration with the NVSwitch fabric is unfinished or has failed.",
			soundGPU, optional, fabricRegistration},
		{"fabric_health", "error",
			"The fabric reports degraded bandwidth, a bad or recovering route, or a wrong configuration.",
			soundGPU, optional, fabricHealth},
	}
}

func hostRules() []Rule {
	return []Rule{
		{"vbios_mismatch", "warning", "Another VBIOS is at least as common among like GPUs.",
			soundGPU, optional, vbiosMismatch},
		{"xid", either, "The kernel's log has a fault of the GPU since the driver was loaded; see [Xids](#xids).",
			anyGPU | machine, optional, loggedFaults},
		{"sxid", either, "It has a fault of an NVSwitch, which is an error if it is fatal.",
			machine, optional, switchFaults},
		{"no_driver", "warning", "A GPU on the bus is bound to no driver, or to nouveau or nova.",
			machine, optional, noDriver},
		{"inforom_corrupt", "warning", "Any call says that the infoROM is corrupt.",
			soundGPU, optional, corruptInfoROM},
		{"unreadable", either, "A call that a rule needs has failed, or the processes cannot be listed. It is an error if " +
			"the GPU cannot tell of its uncorrected errors or bad rows, or if any call hangs or finds it lost.",
			soundGPU, optional, unreadable},
	}
}
