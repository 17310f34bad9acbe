package nvml

import (
	"errors"
	"slices"
	"strconv"

	gonvml "github.com/NVIDIA/go-nvml/pkg/nvml"
)

// wiring counts the active links that end at the given address and at switches.
func (g *GPU) wiring(address string) (direct, switched int64, err error) {
	links, err := g.Links()
	for _, link := range links {
		if !link.Active {
			continue
		}
		kind, kindErr := link.RemoteType()
		if kind == "switch" {
			switched++
			continue
		}
		remote, remoteErr := link.RemotePCIAddress()
		isRemote := func(other *GPU) bool {
			own, _ := other.PCIAddress()
			return own == remote
		}
		switch {
		case kind == "cpu":
		case remoteErr != nil:
			return 0, 0, remoteErr
		case remote == address:
			direct++
		case kindErr != nil && !slices.ContainsFunc(g.machine, isRemote): // it could be a switch, and so reach the peer
			return 0, 0, kindErr
		}
	}
	return direct, switched, err
}

// ProbeLinks asks now all that any GPU's NVLinksTo and LinkTo will need of this
// GPU, and returns Failure.
func (g *GPU) ProbeLinks() error {
	_, _ = g.PCIAddress()
	links, _ := g.Links()
	for _, link := range links {
		if kind, _ := link.RemoteType(); kind != "switch" {
			_, _ = link.RemotePCIAddress()
		}
	}
	return g.Failure()
}

// NVLinksTo counts the links that reach peer, directly or through NVSwitches.
func (g *GPU) NVLinksTo(peer *GPU) (int64, error) {
	here, hereErr := g.PCIAddress()
	there, thereErr := peer.PCIAddress()
	if err := errors.Join(hereErr, thereErr); err != nil {
		return 0, err
	}
	direct, switched, err := g.wiring(there)
	if err != nil || switched == 0 {
		return direct, err
	}
	_, peerSwitched, err := peer.wiring(here)
	return direct + min(switched, peerSwitched), err
}

func (g *GPU) toward(peer *GPU, symbol string, read func(a, b gonvml.Device) (int, gonvml.Return)) (int64, error) {
	return g.numbers.At(question{symbol: symbol, a: peer.Index}).Get(func() (int64, error) {
		other, err := peer.handle()
		if err != nil {
			return 0, err
		}
		n, err := invoke(g, symbol, func(d gonvml.Device) (int, gonvml.Return) { return read(d, other) })
		return int64(n), err
	})
}

// LinkTo returns the cell of nvidia-smi topo -m for the pair.
func (g *GPU) LinkTo(peer *GPU) (string, error) {
	if count, err := g.NVLinksTo(peer); err != nil || count > 0 {
		return "NV" + strconv.FormatInt(count, 10), err
	}
	level, err := g.toward(peer, "nvmlDeviceGetTopologyCommonAncestor", func(a, b gonvml.Device) (int, gonvml.Return) {
		level, code := a.GetTopologyCommonAncestor(b)
		return int(level), code
	})
	return named(map[int64]string{0: "PIX", 10: "PIX", 20: "PXB", 30: "PHB", 40: "NODE", 50: "SYS"}, level, err)
}

// P2PStatus says whether g can read peer's memory, or why not.
func (g *GPU) P2PStatus(peer *GPU) (string, error) {
	status, err := g.toward(peer, "nvmlDeviceGetP2PStatus", func(a, b gonvml.Device) (int, gonvml.Return) {
		status, code := a.GetP2PStatus(b, gonvml.P2P_CAPS_INDEX_READ)
		return int(status), code
	})
	return named(map[int64]string{
		0: "ok", 1: "chipset_not_supported", 2: "gpu_not_supported", 3: "topology_not_supported", 4: "disabled", 5: "not_supported",
	}, status, err)
}
