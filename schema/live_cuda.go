package schema

import (
	"context"
	"errors"
	"strings"

	"github.com/gpusql/gpusql/cudasrc"
	"github.com/gpusql/gpusql/internal/lazy"
	"github.com/gpusql/gpusql/schema/internal/column"
	"github.com/gpusql/gpusql/schema/table"
)

// device is a CUDA device with the answers it has given in this reading.
type device struct {
	cudasrc.Device
	texts      lazy.Map[string, string]
	attributes lazy.Map[cudasrc.Attribute, int]
	links      lazy.Map[[2]int, int]
	access     lazy.Map[int, bool]
	memory     lazy.Value[int64]
	affinity   lazy.Value[bool]
	adapter    lazy.Value[adapter]
	context    lazy.Value[contextState]
}

type adapter struct {
	luid     [8]byte
	nodeMask uint32
}

type contextState struct {
	flags  cudasrc.ContextFlags
	active bool
}

func startCUDA() ([]*device, error) {
	driver, err := cudasrc.Load()
	if err != nil {
		return nil, err
	}
	found, err := driver.Devices()
	devices := make([]*device, len(found))
	for i, d := range found {
		devices[i] = &device{Device: d}
	}
	return devices, err
}

// notOffered holds for the errors by which CUDA says that it has no such value.
func notOffered(err error) bool {
	return errors.Is(err, cudasrc.ErrNotSupported) || errors.Is(err, cudasrc.ErrInvalidValue) || errors.Is(err, cudasrc.ErrMissingSymbol)
}

// deviceRow is what a row of a CUDA table is about.
type deviceRow struct {
	*device
	nvml nvmlView
}

func ordinalColumn[R interface{ Ordinal() int }]() column.Column[R] {
	return column.Integer("ordinal", "", "CUDA's number for the device; it follows CUDA_VISIBLE_DEVICES.",
		func(r R) (int, error) { return r.Ordinal(), nil }).With(table.Key)
}

// eachDevice makes a table's scan from a function that gives one device's rows.
// If a column in fromNVML is wanted, NVML starts while CUDA does.
func eachDevice(fromNVML table.ColumnSet, rowsOf func(d deviceRow, all []*device, request table.Request) ([]table.Row, error)) liveScan {
	return func(ctx context.Context, r *liveReading, request table.Request) ([]table.Row, error) {
		view := nvmlView{ctx, r}
		if request.Columns&fromNVML != 0 {
			go view.prepare()
		}
		return within(ctx, r, &r.cuda, func() ([]table.Row, error) {
			devices, err := r.devices()
			if err != nil {
				return nil, err
			}
			var rows []table.Row
			for _, d := range devices {
				if !column.Admits(request, 0, table.IntValue(int64(d.Ordinal()))) {
					continue
				}
				own, err := rowsOf(deviceRow{d, view}, devices, request)
				if err != nil {
					return nil, err
				}
				rows = append(rows, own...)
			}
			return rows, nil
		})
	}
}

// onePerDevice is eachDevice for a table with a row per device.
func onePerDevice(cs column.List[deviceRow], fromNVML table.ColumnSet) liveScan {
	return eachDevice(fromNVML, func(d deviceRow, _ []*device, request table.Request) ([]table.Row, error) {
		return cs.Rows([]deviceRow{d}, d.Ordinal(), request, notOffered)
	})
}

func (d *device) name() (string, error)       { return d.texts.At("name").Get(d.Name) }
func (d *device) pciAddress() (string, error) { return d.texts.At("pci").Get(d.PCIAddress) }
func (d *device) totalMemory() (int64, error) { return d.memory.Get(d.TotalMemory) }

func (d *device) attribute(a cudasrc.Attribute) (int, error) {
	return d.attributes.At(a).Get(func() (int, error) { return d.Attribute(a) })
}

func (d *device) luid() (adapter, error) {
	return d.adapter.Get(func() (a adapter, err error) {
		a.luid, a.nodeMask, err = d.LUID()
		return a, err
	})
}

func (d *device) primaryContext() (contextState, error) {
	return d.context.Get(func() (s contextState, err error) {
		s.flags, s.active, err = d.PrimaryContextState()
		return s, err
	})
}

// identity returns the device's UUID and the one that CUDA gives for its
// physical GPU, both without a prefix, and whether the device is a MIG slice.
func (d *device) identity() (own, physical string, slice bool, err error) {
	spell := func(key string, read func() (cudasrc.UUID, error)) (string, error) {
		return d.texts.At(key).Get(func() (string, error) {
			u, err := read()
			return u.String(), err
		})
	}
	if own, err = spell("uuid", d.UUID); err != nil {
		return "", "", false, err
	}
	if physical, err = spell("physical", d.PhysicalUUID); errors.Is(err, cudasrc.ErrMissingSymbol) {
		physical = own
	} else if err != nil {
		return "", "", false, err
	}
	// NVIDIA does not promise that the two differ on a slice, so its name counts too.
	name, err := d.name()
	return own, physical, own != physical || strings.Contains(name, " MIG "), err
}

func (d *device) uuid() (string, error) {
	own, _, slice, err := d.identity()
	if slice {
		return "MIG-" + own, err
	}
	return "GPU-" + own, err
}
