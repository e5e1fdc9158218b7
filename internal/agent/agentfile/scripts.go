package agentfile

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/agent/secret"
	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/base/text"
	"github.com/plait-run/plait/internal/tool/kinds"
)

// Script is a local program that an agent's servers or hooks run, or a file that defines its tools.
type Script struct {
	// Path is relative to the project, or absolute when it is outside.
	Path   string `json:"path"`
	SHA256 string `json:"sha256"`
}

var (
	scriptExtensions = strings.Fields(".sh .bash .zsh .fish .ps1 .bat .cmd .exe .py .pyz .js .mjs .cjs .jsx .ts .mts .cts .tsx " +
		".rb .pl .php .lua .r .jl .go .java .jar .kts .dll .cs .exs .swift .awk .wasm")
	// dataExtensions matter on mounts where every file is executable.
	dataExtensions = strings.Fields(".json .jsonl .ndjson .yaml .yml .toml .xml .csv .tsv .txt .md .log .db .sqlite .sqlite3 .duckdb")
	interpreter    = regexp.MustCompile(`^(sh|bash|dash|zsh|python[\d.]*|node|ruby|perl|php)(\.exe)?$`)
	// shellWord splits the likes of sh -c "./a.sh > log" and --require=./a.js.
	shellWord = regexp.MustCompile(`(>\s*)?(?:"([^"]*)"|'([^']*)'|([^\s"'=;&|<>()]+))`)
)

// scripts hashes the programs that an agent names, in a fixed order.
func (f Finder) scripts(agent plait.Agent, workspace string) ([]Script, error) {
	var paths []string
	for _, source := range kinds.Sources(agent) {
		if source.Command != "" {
			paths = append(paths, f.programs(append([]string{source.Command}, source.Args...), under(f.Dir, f.expand(source.Cwd)))...)
		}
	}
	for _, hook := range Hooks(agent.Hooks) {
		paths = append(paths, f.programs(hook.Argv, workspace)...)
	}
	return f.hash(paths, agent)
}

// Cover adds the files that define its tools to the digest of an agent in code.
func (f Finder) Cover(coded *File) (*File, error) {
	file := *coded
	scripts, err := f.resolved().hash(nil, file.Agent)
	if err != nil {
		return nil, invalid("agent %q: %v", file.Agent.Name, err)
	} else if scripts != nil {
		file.Scripts, file.Digest = scripts, digest(file.Source, scripts)
	}
	return &file, nil
}

// maxDefinition bounds a file that defines tools.
const maxDefinition = 128 << 20

// Read returns a file that defines some of an agent's tools, and its hash, if it is the one that the digest covers.
func (f Finder) Read(file *File, name string) (data []byte, hash string, err error) {
	f = f.resolved()
	path := under(f.Dir, name)
	if data, err = os.ReadFile(path); err != nil {
		return nil, "", invalid("%v", err)
	}
	if hash = jsonx.SHA256(data); !slices.Contains(file.Scripts, f.script(path, hash)) {
		return nil, "", &plait.Error{Code: plait.CodeNotConfirmed, Message: text.Safe(name) + " changed while it was being read; try again"}
	}
	return data, hash, nil
}

func (f Finder) script(path, hash string) Script {
	return Script{Path: cmp.Or(relativeTo(f.Dir, path), path), SHA256: hash}
}

// hash hashes some programs, and then the files that define an agent's tools.
func (f Finder) hash(paths []string, agent plait.Agent) ([]Script, error) {
	for _, source := range kinds.Sources(agent) {
		for _, name := range source.Files {
			path := under(f.Dir, name)
			if info, err := os.Stat(path); err != nil {
				return nil, fmt.Errorf("%s %s: %w; give its path from the project's directory", source.Noun, source.Name, err)
			} else if !info.Mode().IsRegular() || info.Size() > maxDefinition {
				return nil, fmt.Errorf("%s %s: %s must be a file of at most %d MiB", source.Noun, source.Name, name, maxDefinition>>20)
			}
			paths = append(paths, path)
		}
	}
	var scripts []Script
	seen := map[string]bool{}
	for _, path := range paths {
		if seen[path] {
			continue
		}
		seen[path] = true
		hash, err := hashFile(path)
		if err != nil {
			return nil, fmt.Errorf("cannot check a file that it names: %w", err)
		}
		scripts = append(scripts, f.script(path, hash))
	}
	return scripts, nil
}

// expand leaves a value as it is if only a hook's shell can expand it.
func (f Finder) expand(value string) string {
	if expanded, err := secret.Expand(value, f.Lookup); err == nil {
		return expanded
	}
	return value
}

// programs finds the files that a command line would run from dir.
func (f Finder) programs(written []string, dir string) []string {
	var paths []string
	consider := func(name string, isRun bool) {
		for _, base := range []string{dir, f.Dir} {
			path := under(base, name)
			if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
				if isRun || looksLikeProgram(info) {
					paths = append(paths, path)
				}
				return
			}
		}
	}
	command := f.expand(written[0])
	if filepath.Base(command) != command { // a bare name comes from PATH
		consider(command, true)
	}
	scriptIsNext := interpreter.MatchString(filepath.Base(command))
	for i, arg := range written[1:] {
		arg = f.expand(arg)
		isFlag := strings.HasPrefix(arg, "-")
		consider(arg, scriptIsNext && !isFlag)
		scriptIsNext = scriptIsNext && isFlag
		for _, name := range namesWithin(arg, written[i]) {
			consider(name, false)
		}
	}
	return paths
}

// namesWithin lists the files that an argument may name in part, or as a Python module.
func namesWithin(arg, previous string) []string {
	if previous == "-m" {
		module := strings.ReplaceAll(arg, ".", "/")
		return []string{module + ".py", module + "/__main__.py"}
	}
	var names []string
	if _, value, isPair := strings.Cut(arg, "="); isPair {
		names = append(names, value)
	}
	for _, match := range shellWord.FindAllStringSubmatch(arg, -1) {
		if name, isOutput := match[2]+match[3]+match[4], match[1] != ""; !isOutput && name != arg {
			names = append(names, name)
		}
	}
	return names
}

func looksLikeProgram(info fs.FileInfo) bool {
	return hasExtension(info.Name(), scriptExtensions) || info.Mode()&0o111 != 0 && !hasExtension(info.Name(), dataExtensions)
}

func under(dir, path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}

// largeProgram is the size above which a hash is kept while the file's identity,
// size and time stay the same. Smaller files are read on every load.
const largeProgram = 1 << 20

type knownHash struct {
	info fs.FileInfo
	hash string
}

var largeHashes sync.Map // path to knownHash

func hashFile(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return "", err
	}
	if value, ok := largeHashes.Load(path); ok {
		known := value.(knownHash)
		if os.SameFile(known.info, info) && known.info.Size() == info.Size() && known.info.ModTime().Equal(info.ModTime()) {
			return known.hash, nil
		}
	}
	// A file written just now could change again within its clock's resolution.
	settled := time.Since(info.ModTime()) > 2*time.Second
	sum := sha256.New()
	if _, err := io.Copy(sum, file); err != nil {
		return "", err
	}
	hash := hex.EncodeToString(sum.Sum(nil))
	if info.Size() > largeProgram && settled {
		largeHashes.Store(path, knownHash{info, hash})
	}
	return hash, nil
}
