package nvml

import (
	"encoding/binary"
	"strconv"

	gonvml "github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/gpusql/gpusql/schema/internal/plausible"
)

const fieldValues = "nvmlDeviceGetFieldValues"

// field reads one whole-number field. Each has a result code and a type of its own.
func (g *GPU) field(id, scope int, r plausible.Range) (int64, error) {
	q := question{symbol: fieldValues, a: id, b: scope}
	f, err := ask(g, q, func(d gonvml.Device) (gonvml.FieldValue, gonvml.Return) {
		fields := []gonvml.FieldValue{{FieldId: uint32(id), ScopeId: uint32(scope)}}
		if code := d.GetFieldValues(fields); code != gonvml.SUCCESS {
			return fields[0], code
		}
		return fields[0], gonvml.Return(fields[0].NvmlReturn)
	})
	if err != nil {
		return 0, err
	}
	name, raw := "field "+strconv.Itoa(id), binary.NativeEndian.Uint64(f.Value[:])
	switch gonvml.ValueType(f.ValueType) {
	case gonvml.VALUE_TYPE_UNSIGNED_INT:
		return plausible.Number(name, uint32(raw), r)
	case gonvml.VALUE_TYPE_SIGNED_INT:
		return plausible.Number(name, int32(raw), r)
	case gonvml.VALUE_TYPE_UNSIGNED_SHORT:
		return plausible.Number(name, uint32(uint16(raw)), r)
	case gonvml.VALUE_TYPE_UNSIGNED_LONG, gonvml.VALUE_TYPE_UNSIGNED_LONG_LONG, gonvml.VALUE_TYPE_SIGNED_LONG_LONG:
		return plausible.Number(name, raw, r)
	default:
		return 0, g.library.result(fieldValues, gonvml.ERROR_NO_DATA)
	}
}
