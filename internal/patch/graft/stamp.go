package graft

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"slices"

	"github.com/everyshard/everyshard/internal/patch/change"
)

// StampFile is the name of the stamp, at the root of a patched tree.
const StampFile = "everyshard.stamp.json"

const stampFormat = 1

// A Stamp says what a patched tree was made from, and how to take the patch back.
type Stamp struct {
	Format     int    `json:"format"`
	Everyshard string `json:"everyshard"`
	Target     string `json:"target"`
	// Copy is set where everyshard made the whole tree, and not only the patch.
	Copy *Copy `json:"copy,omitempty"`
	Record
}

// Record lists the edits made to a tree.
type Record struct {
	Renamed     []Func         `json:"renamed,omitempty"`
	Substituted []Substitution `json:"substituted,omitempty"`
	// Added maps each new file to its [Digest].
	Added map[string]string `json:"added"`
}

// Substitution is a piece of text that took the place of another.
type Substitution struct {
	File string `json:"file"`
	From string `json:"from"`
	To   string `json:"to"`
}

// Copy describes a tree that is a patched copy of a module.
type Copy struct {
	// Source is the module@version or the directory that was copied.
	Source string `json:"source"`
	// Displaced maps go.mod or go.work to the directives in it that ours took the place of.
	Displaced map[string][]Replace `json:"displaced,omitempty"`
	// Files maps each file taken from the source, as patched, to its [Digest].
	Files map[string]string `json:"files"`
}

// Replace is a replace directive for the patched module.
type Replace struct {
	// For is the only version that it replaces, if it names one.
	For     string `json:"for,omitempty"`
	Path    string `json:"path"`
	Version string `json:"version,omitempty"`
}

// Digest identifies the content of a file, whatever its line endings.
func Digest(data []byte) string {
	sum := sha256.Sum256(change.LF(data))
	return hex.EncodeToString(sum[:])
}

// ReadStamp returns the stamp of a tree, or nil if it has none.
func ReadStamp(tree fs.FS) (*Stamp, error) {
	content, err := change.Read(tree, StampFile)
	if err != nil || !content.Exists {
		return nil, err
	}
	return parseStamp(content.Data)
}

func parseStamp(data []byte) (*Stamp, error) {
	var stamp Stamp
	err := json.Unmarshal(data, &stamp)
	if stamp.Format > stampFormat {
		return nil, fmt.Errorf("%s has format %d, and this everyshard reads format %d; install a newer one", StampFile, stamp.Format, stampFormat)
	}
	if err == nil {
		err = stamp.validate()
	}
	if err != nil {
		return nil, fmt.Errorf("%s is damaged (%w); restore it from version control", StampFile, err)
	}
	return &stamp, nil
}

// validate keeps a stamp from naming anything outside its tree.
func (s *Stamp) validate() error {
	if s.Format != stampFormat {
		return fmt.Errorf("format %d", s.Format)
	}
	paths := slices.Collect(maps.Keys(s.Files()))
	for _, f := range s.Renamed {
		if f.Name == "" {
			return fmt.Errorf("a declaration in %q has no name", f.Dir)
		}
		paths = append(paths, f.Dir)
	}
	for _, substitution := range s.Substituted {
		paths = append(paths, substitution.File)
	}
	for _, path := range paths {
		if !fs.ValidPath(path) {
			return fmt.Errorf("the path %q", path)
		}
	}
	return nil
}

// Files maps every file that everyshard wrote whole, but for the stamp, to its digest.
func (s *Stamp) Files() map[string]string {
	files := map[string]string{}
	maps.Copy(files, s.Added)
	if s.Copy != nil {
		maps.Copy(files, s.Copy.Files)
	}
	return files
}

// Edited lists the [Stamp.Files] that exist in tree with other content.
func (s *Stamp) Edited(tree fs.FS) ([]string, error) {
	var edited []string
	for path, digest := range s.Files() {
		content, err := change.Read(tree, path)
		if err != nil {
			return nil, err
		}
		if content.Exists && Digest(content.Data) != digest {
			edited = append(edited, path)
		}
	}
	slices.Sort(edited)
	return edited, nil
}

// Content returns the stamp as a file.
func (s *Stamp) Content() (change.Content, error) {
	data, err := json.MarshalIndent(s, "", "  ")
	return change.Text(append(data, '\n')), err
}
