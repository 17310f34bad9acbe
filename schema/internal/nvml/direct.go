package nvml

/*
static int call_with(void *f, void *device, void *out) { return ((int (*)(void *, void *))f)(device, out); }

static int call_for_list(void *f, void *device, unsigned *count, void *out) {
  return ((int (*)(void *, unsigned *, void *))f)(device, count, out);
}
*/
import "C"

import (
	"reflect"
	"unsafe"

	gonvml "github.com/NVIDIA/go-nvml/pkg/nvml"
)

// These make the calls that go-nvml lacks, or makes in a way that is not safe.

// rawHandle returns the driver's pointer in one of go-nvml's devices or samples.
func rawHandle(wrapper any) unsafe.Pointer {
	return reflect.ValueOf(wrapper).FieldByName("Handle").UnsafePointer()
}

// structVersion is NVML_STRUCT_VERSION: what the first field of a versioned struct must hold.
func structVersion[S any](version uint32) uint32 {
	return uint32(reflect.TypeFor[S]().Size()) | version<<24
}

// fill asks a question whose answer is a struct, which starts out as given.
func fill[S any](g *GPU, symbol string, answer S) (S, error) {
	return ask(g, question{symbol: symbol, a: int(unsafe.Sizeof(answer))}, func(d gonvml.Device) (S, gonvml.Return) {
		code := C.call_with(g.library.object.Symbol(symbol), rawHandle(d), unsafe.Pointer(&answer))
		return answer, gonvml.Return(code)
	})
}

// callForList has a call write up to room entries, and returns how many there are.
func (l *Library) callForList(symbol string, d gonvml.Device, room int, out []byte) (int, gonvml.Return) {
	count := C.uint(room)
	code := C.call_for_list(l.object.Symbol(symbol), rawHandle(d), &count, unsafe.Pointer(&out[0]))
	return int(count), gonvml.Return(code)
}
