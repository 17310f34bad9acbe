package fatbin

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"regexp"
	"strconv"
	"sync"

	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
)

const (
	// leastPTXBytes lies between what a source file without kernels becomes, and one with a kernel that does nothing.
	leastPTXBytes = 80
	// Machine code has no such line, since it notes the linker's arguments. Up to this size it is looked into.
	mostBlankBytes = 8 << 10
)

var zstdDecoder = sync.OnceValue(func() *zstd.Decoder {
	// Only its options can be wrong.
	d, _ := zstd.NewReader(nil, zstd.WithDecoderMaxMemory(1<<20), zstd.WithDecodeAllCapLimit(true))
	return d
})

// linker is how the linker signs the part that it adds.
var linker = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`nvlink\x00Cuda compilation tools, release (\d\d)\.`)
})

// lookInto reports whether an entry, whose payload has this place and size, is known to hold no kernel.
// linkedBy is the CUDA major of the linker that made it, or 0.
func (w *walker) lookInto(e entry, header []byte, at, size uint64) (blank bool, linkedBy int) {
	const lz4Flag, zstdFlag = 0x2000, 0x8000
	le := binary.LittleEndian
	packed, flags := uint64(le.Uint32(header[16:])), le.Uint64(header[40:])
	unpacked := cmp.Or(le.Uint64(header[56:]), size) // the field is 0 unless it is compressed
	if e.PTX || max(unpacked, size) > mostBlankBytes {
		return e.PTX && unpacked < leastPTXBytes, 0
	}
	cubin, err := w.table(at, size)
	if content := cubin[:min(packed, uint64(len(cubin)))]; err == nil && flags&zstdFlag != 0 {
		cubin, err = zstdDecoder().DecodeAll(content, make([]byte, 0, unpacked))
	} else if err == nil && flags&lz4Flag != 0 {
		cubin = make([]byte, unpacked)
		_, err = lz4.UncompressBlock(content, cubin)
	}
	if signed := linker().FindSubmatch(cubin); signed != nil {
		linkedBy, _ = strconv.Atoi(string(signed[1]))
	}
	return err == nil && bytes.HasPrefix(cubin, []byte("\x7fELF")) && !bytes.Contains(cubin, []byte(".text.")), linkedBy
}
