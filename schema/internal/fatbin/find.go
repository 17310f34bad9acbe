package fatbin

import (
	"cmp"
	"context"
	"debug/elf"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sync/errgroup"
)

// File is one that has GPU code, or a file or a folder that could not be read.
type File struct {
	Path, Package string
	// Code is nil if there is an error.
	Code *Code
	Err  error
}

// ErrLoop is for a link whose files are listed anyway, or are not under the path.
var ErrLoop = errors.New("the link leads back to itself or to a folder above it, so it was not followed")

// MostFiles is the most files and folders that one search looks at.
const MostFiles = 2_000_000

// isSource spares the search from opening nine in ten of a Python environment's files.
func isSource(name string) bool {
	switch filepath.Ext(name) {
	case ".py", ".pyc", ".pyi", ".pxd", ".h", ".hpp", ".cuh", ".c", ".cc", ".cpp", ".cu", ".cmake", ".json", ".txt", ".md":
		return true
	default:
		return false
	}
}

// place is a path as the user would write it, and with its links resolved.
type place struct{ path, real string }

type search struct {
	ctx     context.Context
	visited map[string]bool // by real path
	looked  int
	links   []place // whose last name is not resolved yet
	files   []File
}

// Find returns the files at or under a path, by name. One that links also lead to is returned once.
func Find(ctx context.Context, path string) ([]File, error) {
	absolute, absErr := filepath.Abs(path)
	info, err := os.Stat(path)
	if err = cmp.Or(err, absErr); err != nil {
		return nil, err
	}
	s := search{ctx: ctx, visited: map[string]bool{}, links: []place{{path: path, real: absolute}}}
	for i := 0; i < len(s.links) && err == nil; i++ { // links come last, so that a file is found by its own name
		err = s.follow(s.links[i], i == 0)
	}
	if err != nil {
		return nil, err
	}
	var readers errgroup.Group
	readers.SetLimit(8)
	for i := range s.files {
		readers.Go(func() error {
			if f := &s.files[i]; f.Err == nil && ctx.Err() == nil {
				f.Code, f.Err = readFile(f.Path)
			}
			return ctx.Err()
		})
	}
	if err := readers.Wait(); err != nil {
		return nil, err
	}
	if info.Mode().IsRegular() && !isELF(path) {
		return nil, fmt.Errorf("%s is no library or program, and an archive must be unpacked first", path)
	}
	files, known := slices.DeleteFunc(s.files, func(f File) bool { return f.Code == nil && f.Err == nil }), owners{}
	for i, f := range files {
		if e, ok := errors.AsType[*fs.PathError](f.Err); ok {
			files[i].Err = fmt.Errorf("it cannot be read: %w", e.Err)
		}
		files[i].Package = known.of(f.Path)
	}
	slices.SortFunc(files, func(a, b File) int { return cmp.Compare(a.Path, b.Path) })
	return files, nil
}

func (s *search) follow(link place, isRoot bool) error {
	info, err := os.Stat(link.real)
	var target string
	if err == nil {
		target, err = filepath.EvalSymlinks(link.real)
	}
	switch {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ENOTDIR): // it leads to nothing that could be loaded
		return nil
	case errors.Is(err, syscall.ELOOP),
		err == nil && !isRoot && strings.HasPrefix(link.real, strings.TrimSuffix(target, "/")+"/"):
		err = ErrLoop
	case err == nil:
		return s.visit(place{link.path, target}, info.Mode().Type())
	}
	s.files = append(s.files, File{Path: link.path, Err: err})
	return nil
}

func (s *search) visit(p place, kind fs.FileMode) error {
	if s.visited[p.real] {
		return nil
	}
	s.visited[p.real] = true
	if kind.IsRegular() {
		s.files = append(s.files, File{Path: p.path})
	}
	if !kind.IsDir() {
		return nil
	}
	entries, err := os.ReadDir(p.real)
	if err != nil {
		s.files = append(s.files, File{Path: p.path, Err: err})
	}
	if s.looked += len(entries); s.looked > MostFiles {
		return fmt.Errorf("there are more than %d files under %s: name a folder below it", MostFiles, s.links[0].path)
	}
	for _, e := range entries {
		inner := place{filepath.Join(p.path, e.Name()), filepath.Join(p.real, e.Name())}
		switch {
		case !e.IsDir() && isSource(e.Name()):
		case inner.real == "/proc" || inner.real == "/sys" || inner.real == "/dev": // a read there may wait for ever
		case e.Type() == fs.ModeSymlink:
			s.links = append(s.links, inner)
		default:
			if err := s.visit(inner, e.Type()); err != nil {
				return err
			}
		}
	}
	return s.ctx.Err()
}

func readFile(path string) (*Code, error) {
	if strings.HasSuffix(path, ".whl") && !strings.HasSuffix(path, "-any.whl") { // which has no compiled code
		return nil, errors.New("a wheel must be unpacked first")
	}
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	code, err := Read(f, info.Size())
	if err != nil {
		return nil, err
	}
	return code, nil
}

// isELF is false only for a file that is sure to be no ELF file for a CPU.
func isELF(path string) bool {
	f, err := os.Open(path)
	if err != nil {
		return true
	}
	defer f.Close()
	var start [20]byte
	_, _ = f.ReadAt(start[:], 0) // a short file is none
	return string(start[:4]) == elf.ELFMAG && elf.Machine(start[18]) != elf.EM_CUDA
}
