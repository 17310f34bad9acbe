// Package fatbin tells which GPUs a library or a program has code for. It reads little but headers, and loads nothing.
// NVIDIA does not document their layout, so tests hold this reader against nvcc's output and against cuobjdump.
package fatbin

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
)

// Target is what a piece of code has been compiled for.
type Target struct {
	PTX bool
	// Arch is ten times a compute capability.
	Arch int
	// Suffix is "a" for exactly that capability, "f" for its family, or empty.
	Suffix string
}

// String spells the target as nvcc does.
func (t Target) String() string {
	if t.PTX {
		return fmt.Sprint("compute_", t.Arch, t.Suffix)
	}
	return fmt.Sprint("sm_", t.Arch, t.Suffix)
}

// entry is one compilation of a part.
type entry struct {
	Target
	// needs is the oldest CUDA whose driver knows its format, as far as the header tells.
	needs Release
}

// part is what one source file has become: a container, from which the driver takes the one entry that suits the GPU.
type part struct {
	entries []entry
	// blank says that it holds no kernel. nvcc adds one such to all that it links.
	blank bool
	// unlinked says that it has an entry which no driver takes, such as the input of link-time optimization.
	unlinked bool
}

// Code is the GPU code of a file.
type Code struct {
	// The relocatable parts are those of separate compilation, which the driver can link anew.
	parts, relocatable []part
	// CUDAMajor is that of the toolkit that built it, or 0 if the file does not tell.
	CUDAMajor int
}

// mostHeaders is some fifty times what the largest real libraries have.
const mostHeaders = 1 << 20

// Read returns nil for a file that is not a 64-bit ELF file with GPU code.
func Read(r io.ReaderAt, size int64) (*Code, error) {
	f, err := openELF(r, size)
	if f == nil {
		return nil, err
	}
	c, w := new(Code), walker{elfFile: f}
	if c.parts, err = w.parts(".nv_fatbin"); err != nil {
		return nil, err
	}
	if c.relocatable, err = w.parts("__nv_relfatbin"); err != nil || len(c.parts)+len(c.relocatable) == 0 {
		return nil, err
	}
	for _, p := range slices.Concat(c.parts, c.relocatable) {
		for _, e := range p.entries {
			c.CUDAMajor = max(c.CUDAMajor, e.needs.Major)
		}
	}
	needed, err := f.needed()
	for _, name := range needed {
		if version, ok := strings.CutPrefix(name, "libcudart.so."); ok {
			major, _, _ := strings.Cut(version, ".")
			c.CUDAMajor, _ = strconv.Atoi(major)
		}
	}
	return c, err
}

// walker reads the containers of a file.
type walker struct {
	*elfFile
	headers int
}

var errDamaged = errors.New("its GPU code is damaged, or in a format that is newer than this gpusql")

func (w *walker) header(buffer []byte, at, end uint64) error {
	if w.headers++; w.headers > mostHeaders {
		return fmt.Errorf("it has more than %d pieces of GPU code", mostHeaders)
	}
	if end-at < uint64(len(buffer)) {
		return errDamaged
	}
	return w.read(buffer, at)
}

func (w *walker) parts(name string) (parts []part, err error) {
	const magic, alignment = 0xBA55ED50, 8
	at, end, err := w.span(name)
	var h [16]byte
	for err == nil && at < end && end-at >= uint64(len(h)) {
		if err = w.header(h[:], at, end); err != nil {
			break
		}
		headerSize, size := uint64(binary.LittleEndian.Uint16(h[6:])), binary.LittleEndian.Uint64(h[8:])
		switch first := binary.LittleEndian.Uint32(h[:]); {
		case first == 0:
			at += alignment - at%alignment
		case first != magic || headerSize < uint64(len(h)) || headerSize > end-at || size > end-at-headerSize:
			err = errDamaged
		default:
			var p part
			p, err = w.part(at+headerSize, at+headerSize+size)
			parts, at = append(parts, p), at+headerSize+size
		}
	}
	return parts, err
}

func (w *walker) part(at, end uint64) (p part, err error) {
	const (
		ptx, cubin            = 1, 2
		exactFlag, familyFlag = 0x100000, 0x200000
	)
	var h [64]byte
	le := binary.LittleEndian
	for at < end {
		if err := w.header(h[:], at, end); err != nil {
			return p, err
		}
		kind, headerSize, size := le.Uint16(h[:]), uint64(le.Uint32(h[4:])), le.Uint64(h[8:])
		if headerSize < uint64(len(h)) || headerSize > end-at || size > end-at-headerSize {
			return p, errDamaged
		}
		payload := at + headerSize
		if at = payload + size; kind != ptx && kind != cubin {
			p.unlinked = true
			continue
		}
		e := entry{Target: Target{PTX: kind == ptx, Arch: int(le.Uint32(h[28:]))}}
		if e.Arch < 10 || e.Arch > 999 {
			return p, errDamaged
		}
		if flags := le.Uint64(h[40:]); flags&exactFlag != 0 {
			e.Suffix = "a"
		} else if flags&familyFlag != 0 {
			e.Suffix = "f"
		}
		if major, minor := int(le.Uint16(h[26:])), int(le.Uint16(h[24:])); e.PTX {
			e.needs = releaseOfPTX(major, minor)
		} else if major == 1 && minor >= 8 && e.Arch < 100 { // CUDA 12 wrote this version only for Blackwell
			e.needs = Release{Major: 13}
		}
		if len(p.entries) == 0 {
			var linkedBy int
			p.blank, linkedBy = w.lookInto(e, h[:], payload, size)
			e.needs.Major = max(e.needs.Major, linkedBy)
		}
		p.entries = append(p.entries, e)
	}
	return p, nil
}

func targetsOf(parts ...part) (targets []Target) {
	seen := map[Target]bool{}
	for _, p := range parts {
		for _, e := range p.entries {
			if !seen[e.Target] {
				seen[e.Target], targets = true, append(targets, e.Target)
			}
		}
	}
	slices.SortFunc(targets, func(a, b Target) int {
		if a.PTX != b.PTX {
			return -strings.Compare(a.String(), b.String())
		}
		return cmp.Or(a.Arch-b.Arch, strings.Compare(a.Suffix, b.Suffix))
	})
	return targets
}

func spell(targets []Target) string { return strings.Trim(fmt.Sprint(targets), "[]") }

// Targets lists all that any part has been compiled for, the machine code first.
func (c *Code) Targets() string { return spell(targetsOf(slices.Concat(c.parts, c.relocatable)...)) }
