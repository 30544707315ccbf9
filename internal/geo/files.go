package geo

import (
	"fmt"
	"log/slog"
	"os"
	"sync"

	"github.com/oschwald/maxminddb-golang/v2"
)

// largestFile is several times the size of MaxMind's largest.
const largestFile = 1 << 30

// Files keeps an atlas in step with some files. Its methods are safe for concurrent use.
type Files struct {
	Atlas Atlas
	Log   *slog.Logger

	mu    sync.Mutex
	files []*file
}

type file struct {
	path     string
	seen     os.FileInfo       // when it was last read, well or not
	database *maxminddb.Reader // the last that was good
	trouble  string            // the last that was logged
}

// Use names the files, the best first, and reads those that are new.
func (f *Files) Use(paths []string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	known := map[string]*file{}
	for _, old := range f.files {
		known[old.path] = old
	}
	f.files = nil
	for _, path := range paths {
		if known[path] == nil {
			known[path] = &file{path: path}
			known[path].refresh(f.Log)
		}
		f.files = append(f.files, known[path])
	}
	f.publishLocked()
}

// Refresh reads the files that have changed. One that is now missing or broken keeps its last contents.
func (f *Files) Refresh() {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, each := range f.files {
		if each.refresh(f.Log) {
			f.publishLocked()
		}
	}
}

func (f *Files) publishLocked() {
	var databases []*maxminddb.Reader
	for _, each := range f.files {
		if each.database != nil {
			databases = append(databases, each.database)
		}
	}
	f.Atlas.databases.Store(&databases)
}

func (f *file) refresh(log *slog.Logger) (changed bool) {
	now, err := os.Stat(f.path)
	if err == nil && f.seen != nil && os.SameFile(now, f.seen) && now.ModTime().Equal(f.seen.ModTime()) && now.Size() == f.seen.Size() && now.Mode() == f.seen.Mode() {
		return false
	}
	if f.seen = now; err == nil {
		err = f.read()
	}
	switch {
	case err == nil:
		f.trouble = ""
		log.Info("read a geo database", "path", f.path, "type", f.database.Metadata.DatabaseType)
	case err.Error() != f.trouble:
		f.trouble = err.Error()
		log.Error("a geo database can't be read", "path", f.path, "error", err, "keeps_last", f.database != nil)
	}
	return err == nil
}

// read copies the file, since a mapping of one that is overwritten in place would end the process.
func (f *file) read() error {
	if !f.seen.Mode().IsRegular() || f.seen.Size() > largestFile {
		return fmt.Errorf("it is not a plain file of at most %d MiB", largestFile>>20)
	}
	content, err := os.ReadFile(f.path)
	if err != nil {
		f.seen = nil // its owner may yet change
		return err
	}
	database, err := maxminddb.OpenBytes(content)
	if err != nil {
		return fmt.Errorf("it is not a whole .mmdb file; unpack it if it is an archive: %w", err)
	}
	f.database = database
	return nil
}
