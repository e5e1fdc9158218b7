package agentfile

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"github.com/plait-run/plait"
)

const (
	agentsDir   = "agents"
	defaultName = "default"
)

var (
	nameExtensions = []string{".yaml", ".yml"} // the first one found wins
	pathExtensions = []string{".yaml", ".yml", ".json"}
)

// Finder looks for agents in a project, then in the user's configuration.
type Finder struct {
	// Dir is the project's directory.
	Dir string
	// ConfigDir is the user's configuration directory, or empty for none.
	ConfigDir string
	// Lookup reads variables. Nil means the process's environment.
	Lookup func(string) (string, bool)
}

// DefaultConfigDir is PLAIT_CONFIG, or else plait in the system's directory for
// configuration. It is empty when the environment names neither.
func DefaultConfigDir(getenv func(string) string) string {
	if dir := getenv("PLAIT_CONFIG"); dir != "" {
		return dir
	}
	base, within := getenv("HOME"), ".config"
	switch xdg := getenv("XDG_CONFIG_HOME"); {
	case runtime.GOOS == "windows":
		base, within = getenv("APPDATA"), "" // as os.Environ spells it
	case runtime.GOOS == "darwin":
		within = "Library/Application Support"
	case filepath.IsAbs(xdg):
		base, within = xdg, ""
	}
	if base == "" {
		return ""
	}
	return filepath.Join(base, within, "plait")
}

// location is where an agent's bytes are.
type location struct {
	name, origin string
	path         string // as in File
	target       string // to open
}

// Load reads and validates the agent with the given name, or at the given path
// in the project. Hook scripts are looked for in workspace, an absolute
// directory that defaults to the project's. Errors are [*plait.Error].
func (f Finder) Load(nameOrPath, workspace string) (*File, error) {
	f = f.resolved()
	at, err := f.locate(cmp.Or(nameOrPath, defaultName))
	if err != nil {
		return nil, err
	}
	file, err := f.read(at)
	if err != nil {
		return nil, err
	}
	scripts, failure := f.scripts(file.Agent, cmp.Or(workspace, f.Dir))
	if failure != nil {
		return nil, invalid("%s: %v", at.path, failure)
	}
	file.Scripts, file.Digest = scripts, digest(file.Source, scripts)
	return file, nil
}

func (f Finder) resolved() Finder {
	if dir, err := filepath.Abs(f.Dir); err == nil {
		f.Dir = dir
	}
	if dir, err := filepath.Abs(f.ConfigDir); err == nil && f.ConfigDir != "" {
		f.ConfigDir = dir
	}
	if f.Lookup == nil {
		f.Lookup = os.LookupEnv
	}
	return f
}

// read returns what it could make of an invalid file along with the error.
func (f Finder) read(at location) (*File, *plait.Error) {
	file := &File{Path: at.path, Origin: at.origin, Source: []byte(defaultAgent)}
	if at.origin != OriginBuiltin {
		var err error
		if file.Source, err = readLimited(at.target); err != nil {
			return file, invalid("%s: cannot be read: %v", at.path, cause(err))
		}
	}
	parsed := parseCached(file.Source)
	file.Agent = parsed.named(at.name)
	if problems := parsed.check(f.Lookup, true); len(problems) > 0 {
		return file, invalid("%s", report(at.path, problems))
	}
	return file, nil
}

func (f Finder) locate(nameOrPath string) (location, *plait.Error) {
	if strings.ContainsAny(nameOrPath, `/\`) || hasExtension(nameOrPath, pathExtensions) {
		return f.locatePath(nameOrPath)
	}
	if err := ValidName(nameOrPath); err != nil {
		return location{}, notFound("%v", err)
	}
	for _, origin := range f.origins() {
		for _, extension := range nameExtensions {
			path := filepath.Join(f.dirOf(origin), nameOrPath+extension)
			if _, err := os.Lstat(path); !absent(err) {
				return f.at(origin, path)
			}
		}
	}
	if nameOrPath == defaultName {
		return location{name: defaultName, origin: OriginBuiltin}, nil
	}
	return location{}, notFound("no agent is named %q; %s", nameOrPath, f.suggest(nameOrPath))
}

func (f Finder) locatePath(given string) (location, *plait.Error) {
	if !hasExtension(given, pathExtensions) {
		return location{}, notFound("%s is not an agent file; give an agent's name, or a path that ends in .yaml, .yml or .json", quote(given))
	}
	path := filepath.Clean(given)
	if !filepath.IsAbs(path) {
		path = filepath.Join(f.Dir, path)
	}
	if _, err := os.Lstat(path); absent(err) && relativeTo(f.Dir, path) != "" {
		return location{}, notFound("the project has no file %s; %s", quote(given), f.suggest(stem(path)))
	}
	return f.at(OriginProject, path)
}

// at keeps a project's agents inside the project. The user's own may link
// anywhere, as dotfile managers make them do.
func (f Finder) at(origin, path string) (location, *plait.Error) {
	at := location{name: stem(path), origin: origin, path: path, target: path}
	if origin == OriginUser {
		return at, nil
	}
	at.path = relativeTo(f.Dir, path)
	target, err := filepath.EvalSymlinks(path)
	if err != nil && at.path != "" {
		return at, invalid("%s: cannot be read: %v", at.path, cause(err))
	}
	root, _ := filepath.EvalSymlinks(f.Dir)
	inside := relativeTo(root, target)
	if inside == "" {
		return at, notFound("%s leads outside the project; copy the file into %s/", quote(cmp.Or(at.path, path)), agentsDir)
	}
	at.path, at.target = cmp.Or(at.path, inside), target
	return at, nil
}

func (f Finder) origins() []string {
	if f.ConfigDir == "" {
		return []string{OriginProject}
	}
	return []string{OriginProject, OriginUser}
}

func (f Finder) dirOf(origin string) string {
	if origin == OriginUser {
		return filepath.Join(f.ConfigDir, agentsDir)
	}
	return filepath.Join(f.Dir, agentsDir)
}

// readLimited reads one byte past the limit, so that parsing can refuse the file.
func readLimited(path string) ([]byte, error) {
	// Checked before opening, which would wait forever on a pipe.
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, errors.New("not a regular file")
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, plait.MaxTextBytes+1))
}

// relativeTo is path from dir with forward slashes, or "" when it is outside.
func relativeTo(dir, path string) string {
	relative, err := filepath.Rel(dir, path)
	if err != nil || !filepath.IsLocal(relative) {
		return ""
	}
	return filepath.ToSlash(relative)
}

func stem(path string) string { return strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)) }

func hasExtension(path string, extensions []string) bool {
	return slices.Contains(extensions, strings.ToLower(filepath.Ext(path)))
}

func absent(err error) bool { return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) }

// cause drops the absolute path that a file error repeats.
func cause(err error) error {
	if pathError, ok := errors.AsType[*fs.PathError](err); ok {
		return pathError.Err
	}
	return err
}
