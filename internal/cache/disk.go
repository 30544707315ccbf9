package cache

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	"golang.org/x/sys/unix"
)

// keptFree is left on the disk for the store of the configuration, and for everyone else.
const keptFree = 1 << 30

// leastRoom is what the smallest blob counts for, which bounds the number of files.
const leastRoom = 64 << 10

// ErrNoRoom reports that a body can't be kept.
var ErrNoRoom = errors.New("the cache has no room")

// BlobKey names a piece of an object's body.
type BlobKey struct {
	Serial uint64
	Index  int64
}

// disk has a file for each blob. A file is never written twice, since a socket
// may still hold its pages, and it counts until its last reader is done.
//
// Each process has a folder of its own, which it keeps locked, so that two can overlap in an upgrade.
type disk struct {
	parent string
	limit  int64

	mu     sync.Mutex
	folder *os.File // nil until it is needed
	used   int64
	files  uint64 // that have ever been made
	blobs  *simplelru.LRU[BlobKey, *Blob]
	doomed []string // unlock removes them
}

const folderPrefix = "turnout-cache-"

func (d *disk) init(parent string, limit int64) {
	d.parent, d.limit = parent, limit
	d.blobs, _ = simplelru.NewLRU(math.MaxInt, func(_ BlobKey, b *Blob) { d.releaseLocked(b) }) // the size is valid
}

// Sweep removes what processes that were killed have left on the disk.
func (s *Store) Sweep() error {
	left, _ := fs.Glob(os.DirFS(s.disk.parent), folderPrefix+"*/"+lockName)
	for _, path := range left {
		lock, err := lockFolder(filepath.Join(s.disk.parent, filepath.Dir(path)))
		if err != nil {
			continue
		}
		err = os.RemoveAll(lock.Name())
		if lock.Close(); err != nil {
			return err
		}
	}
	return nil
}

// lockName is a file that shows its folder to have been locked.
const lockName = "locked"

func lockFolder(path string) (*os.File, error) {
	folder, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(folder.Fd()), unix.LOCK_EX|unix.LOCK_NB); err != nil {
		folder.Close()
		return nil, err
	}
	return folder, nil
}

func (d *disk) prepareLocked() error {
	if d.folder != nil {
		return nil
	}
	path, err := os.MkdirTemp(d.parent, folderPrefix)
	if err != nil {
		return err
	}
	if d.folder, err = lockFolder(path); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return os.WriteFile(filepath.Join(path, lockName), nil, 0o600)
}

// extendLocked gives a blob room for size bytes, at the cost of the least recently used.
func (d *disk) extendLocked(b *Blob, size int64) error {
	size = max(size, leastRoom)
	more := size - b.onDisk
	if size > d.limit {
		return ErrNoRoom
	} else if err := d.prepareLocked(); err != nil {
		return err
	}
	var system unix.Statfs_t
	if err := unix.Fstatfs(int(d.folder.Fd()), &system); err != nil {
		return fmt.Errorf("measuring the cache's disk: %w", err)
	}
	bytes := func(blocks uint64) int64 { return int64(blocks * uint64(system.Bsize)) }
	limit := min(d.limit, d.used+bytes(system.Bavail)-min(keptFree, bytes(system.Blocks)/10))
	for d.used+more > limit {
		if _, _, evicted := d.blobs.RemoveOldest(); !evicted {
			return ErrNoRoom
		}
	}
	if b.path == "" {
		d.files++
		b.path = filepath.Join(d.folder.Name(), strconv.FormatUint(d.files, 10))
	}
	d.used, b.onDisk = d.used+more, size
	return nil
}

func (d *disk) releaseLocked(b *Blob) {
	if b.holders--; b.holders > 0 {
		return
	}
	b.store.passing.Add(-b.reserved)
	if d.used -= b.onDisk; b.path != "" {
		d.doomed = append(d.doomed, b.path)
	}
}

func (d *disk) unlock() {
	doomed := d.doomed
	d.doomed = nil
	d.mu.Unlock()
	for _, path := range doomed {
		_ = os.Remove(path) // it may never have been made
	}
}

func (d *disk) usage() int64 {
	d.mu.Lock()
	defer d.unlock()
	return d.used
}

func (d *disk) close() {
	if d.folder != nil {
		_ = os.RemoveAll(d.folder.Name()) // the next start sweeps what is left
		d.folder.Close()
	}
}
