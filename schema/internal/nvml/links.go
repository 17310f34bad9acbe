package nvml

import (
	"cmp"
	"errors"
	"strconv"
	"strings"

	gonvml "github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/gpusql/gpusql/schema/internal/plausible"
)

// Link is one NVLink of a GPU.
type Link struct {
	GPU    *GPU
	Index  int
	Active bool
}

// maxLinks is the most that any driver's header allows for.
const maxLinks = 36

// Links returns the NVLinks that the GPU has, in use or not. With an error it
// returns those that it could read, and there may be more.
func (g *GPU) Links() (links []Link, failure error) {
	for i := range maxLinks {
		active, err := asBool(askNumberWith(g, "nvmlDeviceGetNvLinkState", plausible.Small, gonvml.Device.GetNvLinkState, i))
		switch {
		case err == nil:
			links = append(links, Link{Index: i, Active: active, GPU: g})
		case SpeaksOfGPU(err):
			return links, err
		case !errors.Is(err, ErrNotOffered):
			failure = cmp.Or(failure, err)
		}
	}
	return links, failure
}

// Version returns NVLink's version, such as 4.0.
func (l Link) Version() (float64, error) {
	n, err := askNumberWith(l.GPU, "nvmlDeviceGetNvLinkVersion", plausible.Small, gonvml.Device.GetNvLinkVersion, l.Index)
	if err != nil {
		return 0, err
	}
	// Driver 570 defined this number as an enum. Before it, only 1 and 2 are certain.
	versions := []float64{0, 1, 2}
	if n > 2 {
		driver, err := l.GPU.driverVersion()
		if err != nil {
			return 0, err
		}
		major, _, _ := strings.Cut(driver, ".")
		if release, _ := strconv.Atoi(major); release >= 570 {
			versions = append(versions, 2.2, 3, 3.1, 4, 5, 6)
		}
	}
	if n < 1 || n >= int64(len(versions)) {
		return 0, ErrNotOffered
	}
	return versions[n], nil
}

// RemoteType returns what is at the far end: gpu, cpu or switch.
func (l Link) RemoteType() (string, error) {
	if !l.Active {
		return "", ErrNotOffered
	}
	const symbol = "nvmlDeviceGetNvLinkRemoteDeviceType"
	kind, err := askNumberWith(l.GPU, symbol, plausible.Small, gonvml.Device.GetNvLinkRemoteDeviceType, l.Index)
	return named(map[int64]string{0: "gpu", 1: "cpu", 2: "switch"}, kind, err)
}

// RemotePCIAddress returns the far end's address.
func (l Link) RemotePCIAddress() (string, error) {
	if !l.Active {
		return "", ErrNotOffered
	}
	q := question{symbol: "nvmlDeviceGetNvLinkRemotePciInfo_v2", a: l.Index}
	return l.GPU.address(q, func(d gonvml.Device) (gonvml.PciInfo, gonvml.Return) {
		return d.GetNvLinkRemotePciInfo(l.Index)
	})
}

// errorCount reads a counter as a field, which newer GPUs need, or else through the older calls.
func (l Link) errorCount(field int, counters ...gonvml.NvLinkErrorCounter) (int64, error) {
	return anyForm(func() (int64, error) {
		return l.count(field)
	}, func() (sum int64, err error) {
		for _, counter := range counters {
			q := question{symbol: "nvmlDeviceGetNvLinkErrorCounter", a: l.Index, b: int(counter)}
			n, err := number(l.GPU, q, summable, func(d gonvml.Device) (uint64, gonvml.Return) {
				return d.GetNvLinkErrorCounter(l.Index, counter)
			})
			if err != nil {
				return 0, err
			}
			sum += n
		}
		return sum, nil
	})
}

// summable is a count of which a few can be added without overflow.
var summable = plausible.Range{Most: 1 << 60}

// ReplayErrors counts packets that had to be sent again.
func (l Link) ReplayErrors() (int64, error) {
	return l.errorCount(gonvml.FI_DEV_NVLINK_ERROR_DL_REPLAY, gonvml.NVLINK_ERROR_DL_REPLAY)
}

// RecoveryErrors counts the times that the link had to be retrained.
func (l Link) RecoveryErrors() (int64, error) {
	return anyForm(func() (int64, error) {
		return l.errorCount(gonvml.FI_DEV_NVLINK_ERROR_DL_RECOVERY, gonvml.NVLINK_ERROR_DL_RECOVERY)
	}, func() (int64, error) { // from Blackwell on
		return l.count(gonvml.FI_DEV_NVLINK_COUNT_LINK_RECOVERY_EVENTS)
	}, func() (int64, error) {
		worked, workedErr := l.count(gonvml.FI_DEV_NVLINK_COUNT_LINK_RECOVERY_SUCCESSFUL_EVENTS)
		failed, failedErr := l.FailedRecoveries()
		return worked + failed, cmp.Or(workedErr, failedErr)
	})
}

func (l Link) count(field int) (int64, error) { return l.GPU.field(field, l.Index, summable) }

// FailedRecoveries counts the times that retraining did not work. This and the next four are offered from Blackwell on.
func (l Link) FailedRecoveries() (int64, error) {
	return l.count(gonvml.FI_DEV_NVLINK_COUNT_LINK_RECOVERY_FAILED_EVENTS)
}

// ReceiveErrors counts packets that arrived with an error.
func (l Link) ReceiveErrors() (int64, error) { return l.count(gonvml.FI_DEV_NVLINK_COUNT_RCV_ERRORS) }

// MalformedPackets counts packets that made no sense.
func (l Link) MalformedPackets() (int64, error) {
	return l.count(gonvml.FI_DEV_NVLINK_COUNT_MALFORMED_PACKET_ERRORS)
}

// IntegrityErrors counts the times that the link's own errors passed their threshold.
func (l Link) IntegrityErrors() (int64, error) {
	return l.count(gonvml.FI_DEV_NVLINK_COUNT_LOCAL_LINK_INTEGRITY_ERRORS)
}

// SymbolErrors counts symbols that error correction could not mend.
func (l Link) SymbolErrors() (int64, error) { return l.count(gonvml.FI_DEV_NVLINK_COUNT_SYMBOL_ERRORS) }

// CRCErrors counts packets that arrived damaged.
func (l Link) CRCErrors() (int64, error) {
	return l.errorCount(gonvml.FI_DEV_NVLINK_ERROR_DL_CRC, gonvml.NVLINK_ERROR_DL_CRC_FLIT,
		gonvml.NVLINK_ERROR_DL_CRC_DATA)
}

func (g *GPU) driverVersion() (string, error) {
	return g.text("nvmlSystemGetDriverVersion", func(gonvml.Device) (string, gonvml.Return) {
		return g.library.api.SystemGetDriverVersion()
	})
}
