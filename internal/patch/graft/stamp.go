package graft

import (
	"bytes"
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
	Renamed []Func `json:"renamed,omitempty"`
	// Added maps each new file to its [Digest].
	Added map[string]string `json:"added"`
}

// Copy describes a tree that is a patched copy of a module.
type Copy struct {
	// Source is the module@version or the directory that was copied.
	Source string `json:"source"`
	// Sums are the lines of go.sum for a module@version, which `go mod tidy` drops once it is replaced.
	Sums []string `json:"sums,omitempty"`
	// Files maps each file taken from the source, as patched, to its [Digest].
	Files map[string]string `json:"files"`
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
	var stamp Stamp
	err = json.Unmarshal(bytes.TrimPrefix(content.Data, []byte("\ufeff")), &stamp)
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
	for _, name := range paths {
		if !fs.ValidPath(name) {
			return fmt.Errorf("the path %q", name)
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

// Unedited returns an error if any of the [Stamp.Files] exists in tree with other content.
func (s *Stamp) Unedited(tree fs.FS) error {
	var edited []string
	for name, digest := range s.Files() {
		content, err := change.Read(tree, name)
		if err != nil {
			return err
		}
		if content.Exists && Digest(content.Data) != digest {
			edited = append(edited, name)
		}
	}
	if len(edited) > 0 {
		slices.Sort(edited)
		return fmt.Errorf("edited since everyshard wrote it: %s; restore or delete what was edited, then run everyshard patch", List(edited))
	}
	return nil
}

// Content returns the stamp as a file.
func (s *Stamp) Content() (change.Content, error) {
	data, err := json.MarshalIndent(s, "", "  ")
	return change.Text(append(data, '\n')), err
}
