package cudasrc

import (
	"fmt"
	"strconv"
	"strings"
	"sync"
)

// Attribute is the id of a device attribute: a value of CUdevice_attribute.
type Attribute int32

const (
	warpSize            Attribute = 10
	multiprocessorCount Attribute = 16
	computeMajor        Attribute = 75
	computeMinor        Attribute = 76
)

// AttributeInfo describes an attribute.
type AttributeInfo struct {
	Name        string // such as "warp_size"
	Unit        string // empty for a plain count, an id or an enum
	Category    string
	Description string
}

type entry struct {
	name, unit, category, description string
	spellings                         string // others that CUDA's runtime and its bindings use
}

const driverPrefix = "CU_DEVICE_ATTRIBUTE_"

// Attributes returns the attributes in the catalogue, in order of id. A newer
// driver may answer for later ids.
func Attributes() []Attribute {
	all := make([]Attribute, len(catalog)-1)
	for i := range all {
		all[i] = Attribute(i + 1)
	}
	return all
}

// Info describes the attribute, and reports whether the catalogue has it.
func (a Attribute) Info() (AttributeInfo, bool) {
	if a < 1 || int(a) >= len(catalog) {
		return AttributeInfo{}, false
	}
	e := &catalog[a]
	return AttributeInfo{Name: e.name, Unit: e.unit, Category: e.category, Description: e.description}, true
}

// String returns the attribute's name, or attribute_ID if the catalogue lacks it.
func (a Attribute) String() string {
	if info, ok := a.Info(); ok {
		return info.Name
	}
	return "attribute_" + strconv.Itoa(int(a))
}

// CUDAName returns the attribute's constant in cuda.h, or "" if the catalogue lacks it.
func (a Attribute) CUDAName() string {
	if info, ok := a.Info(); ok {
		return driverPrefix + strings.ToUpper(info.Name)
	}
	return ""
}

var bySpelling = sync.OnceValue(func() map[string]Attribute {
	index := map[string]Attribute{}
	for _, a := range Attributes() {
		for _, spelling := range append(strings.Fields(catalog[a].spellings), a.String(), a.CUDAName()) {
			index[strings.ToLower(spelling)] = a
		}
	}
	return index
})

// LookupAttribute finds an attribute by its name here (warp_size), in the
// driver (CU_DEVICE_ATTRIBUTE_WARP_SIZE), in the runtime (cudaDevAttrWarpSize)
// or in bindings (WarpSize), in any letter case.
func LookupAttribute(name string) (Attribute, bool) {
	name = strings.ToLower(name)
	if digits, ok := strings.CutPrefix(name, "attribute_"); ok {
		id, err := strconv.ParseInt(digits, 10, 32)
		return Attribute(id), err == nil && id > 0
	}
	a, ok := bySpelling()[name]
	return a, ok
}

// Meaning puts a value of an enum or a bit mask into words. It returns "" for
// other attributes, and for an enum value that it does not know.
func (a Attribute) Meaning(value int) string {
	switch a.String() {
	case "compute_mode":
		return map[int]string{0: "default", 1: "exclusive_thread", 2: "prohibited", 3: "exclusive_process"}[value]
	case "gpu_direct_rdma_writes_ordering":
		return map[int]string{0: "none", 100: "owner", 200: "all_devices"}[value]
	case "numa_config":
		return map[int]string{0: "none", 1: "numa_node"}[value]
	case "numa_id", "host_numa_id":
		return map[int]string{-1: "none"}[value]
	case "gpu_direct_rdma_flush_writes_options":
		return bitNames(value, "host", "memops")
	case "mempool_supported_handle_types":
		return bitNames(value, "posix_file_descriptor", "win32", "win32_kmt", "fabric")
	case "mem_decompress_algorithm_mask":
		return bitNames(value, "deflate", "snappy", "lz4")
	case "gpu_pci_device_id", "gpu_pci_subsystem_id":
		return fmt.Sprintf("%04x:%04x", uint16(value), uint16(value>>16))
	default:
		return ""
	}
}

func bitNames(mask int, names ...string) string {
	var set []string
	for bit := range 32 {
		switch {
		case mask&(1<<bit) == 0:
		case bit < len(names):
			set = append(set, names[bit])
		default:
			set = append(set, "bit_"+strconv.Itoa(bit))
		}
	}
	if set == nil {
		return "none"
	}
	return strings.Join(set, ",")
}
