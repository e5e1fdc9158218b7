package workspace

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"runtime"
	"strings"
	"syscall"
)

// tempPrefix starts the name of a file that is still being written.
const tempPrefix = ".plait-tmp-"

// Errors that [Root.Read] wraps.
var (
	ErrDirectory = errors.New("is a directory, not a file")
	ErrTooLarge  = errors.New("is too large")
)

// File is the state of a path. The zero File is one that does not exist.
type File struct {
	Exists  bool
	Content []byte
	Mode    fs.FileMode // permission bits
}

// Read returns a regular file of at most limit bytes, or the zero File if
// there is nothing by that name.
func (r *Root) Read(name string, limit int64) (File, error) {
	info, err := r.root.Lstat(name)
	if errors.Is(err, fs.ErrNotExist) {
		return File{}, nil
	} else if err != nil {
		return File{}, failed("read", name, err)
	}
	// Opening a device can have effects, so the kind is checked first too.
	if err := checkRegular(name, info, limit); err != nil {
		return File{}, err
	}
	file, err := r.open(name)
	if err != nil {
		return File{}, failed("read", name, err)
	}
	defer file.Close()
	if info, err = file.Stat(); err != nil {
		return File{}, failed("read", name, err)
	}
	if err := checkRegular(name, info, limit); err != nil {
		return File{}, err
	}
	content, err := io.ReadAll(io.LimitReader(file, limit+1))
	if err != nil {
		return File{}, failed("read", name, err)
	} else if int64(len(content)) > limit {
		return File{}, tooLarge(name, limit)
	}
	return File{Exists: true, Content: content, Mode: info.Mode().Perm()}, nil
}

// open does not block, even if name has just become a FIFO.
func (r *Root) open(name string) (*os.File, error) {
	return r.root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
}

func checkRegular(name string, info fs.FileInfo, limit int64) error {
	switch {
	case info.IsDir():
		return fmt.Errorf("%s %w", quote(name), ErrDirectory)
	case !info.Mode().IsRegular():
		return fmt.Errorf("%s is a pipe, socket or device, not a regular file", quote(name))
	case info.Size() > limit:
		return tooLarge(name, limit)
	}
	return nil
}

func tooLarge(name string, limit int64) error {
	return fmt.Errorf("%s %w (over %d MiB)", quote(name), ErrTooLarge, limit>>20)
}

// Write replaces a file atomically and durably, creating its directories. A
// nil mode means what the umask leaves. It returns the mode that the file got.
func (r *Root) Write(name string, content []byte, mode *fs.FileMode) (fs.FileMode, error) {
	created := r.MissingDirs(name)
	if err := r.root.MkdirAll(path.Dir(name), 0o777); err != nil {
		return 0, failed("write", name, err)
	}
	temp := path.Join(path.Dir(name), tempPrefix+rand.Text())
	got, err := r.create(temp, content, mode)
	if err == nil {
		err = r.root.Rename(temp, name)
	}
	if err != nil {
		_ = r.root.Remove(temp)
		return 0, failed("write", name, err)
	}
	for _, entry := range append(created, name) {
		r.syncDir(path.Dir(entry))
	}
	return got, nil
}

func (r *Root) create(name string, content []byte, mode *fs.FileMode) (fs.FileMode, error) {
	initial := fs.FileMode(0o666)
	if mode != nil {
		initial = 0o600 // private until it has its own mode
	}
	file, err := r.root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, initial)
	if err != nil {
		return 0, err
	}
	_, err = file.Write(content)
	if err == nil && mode != nil {
		err = file.Chmod(*mode)
	}
	info, statErr := file.Stat()
	if err := errors.Join(err, statErr, file.Sync(), file.Close()); err != nil {
		return 0, err
	}
	return info.Mode().Perm(), nil
}

// Remove deletes a file or an empty directory.
func (r *Root) Remove(name string) error {
	if err := r.root.Remove(name); err != nil {
		return failed("delete", name, err)
	}
	r.syncDir(path.Dir(name))
	return nil
}

// MissingDirs lists the directories that writing name would create.
func (r *Root) MissingDirs(name string) []string {
	var missing []string
	for dir := path.Dir(name); dir != path.Dir(dir); dir = path.Dir(dir) {
		if _, err := r.root.Lstat(dir); !errors.Is(err, fs.ErrNotExist) {
			break
		}
		missing = append(missing, dir)
	}
	return missing
}

// Children names all that a directory holds, protected files included, but not
// the leftovers that [Root.Sweep] removes.
func (r *Root) Children(dir string) ([]string, error) {
	entries, err := r.readDir(dir)
	if err != nil {
		return nil, failed("list", dir, err)
	}
	var names []string
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), tempPrefix) {
			names = append(names, path.Join(dir, entry.Name()))
		}
	}
	return names, nil
}

// Sweep removes what it can of the files that interrupted writes left in a
// directory. No write may be under way there.
func (r *Root) Sweep(dir string) {
	entries, _ := r.readDir(dir)
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), tempPrefix) {
			_ = r.root.Remove(path.Join(dir, entry.Name()))
		}
	}
}

func (r *Root) readDir(dir string) ([]fs.DirEntry, error) {
	if info, err := r.root.Lstat(dir); err != nil {
		return nil, err
	} else if !info.IsDir() {
		return nil, syscall.ENOTDIR
	}
	file, err := r.open(dir)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return file.ReadDir(-1)
}

// syncDir reports no error: the change has been made, and some file systems
// cannot sync a directory.
func (r *Root) syncDir(dir string) {
	if runtime.GOOS == "windows" {
		return
	}
	if file, err := r.open(dir); err == nil {
		_ = file.Sync()
		_ = file.Close()
	}
}

func failed(verb, name string, err error) error {
	return fmt.Errorf("cannot %s %s: %w", verb, quote(name), Cause(err))
}
