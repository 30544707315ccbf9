// Package cache keeps responses: what may be kept and for how long, under which
// key, and where. It has no socket, and fetches nothing itself.
//
// Heads and small bodies are in memory. Larger bodies are blobs on disk, which
// come and go apart from their heads.
package cache

import (
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/maypok86/otter/v2"
)

// Options bound a store. The zero value keeps nothing.
type Options struct {
	Memory, Disk int64 // in bytes
	Directory    string
	// Place names the cache in a response's fields.
	Place string
}

// Defaults are the sizes of a node that is given none.
var Defaults = Options{Memory: 256 << 20, Disk: 4 << 30}

// Store is a node's cache. It is safe for concurrent use.
type Store struct {
	Options
	objects *otter.Cache[string, *Object] // nil without memory
	disk    disk
	// passing is the memory of the blobs, which may reach a quarter of the rest's.
	passing atomic.Int64
	serial  atomic.Uint64

	flying  sync.Mutex
	flights map[string]*Flight

	// invalidating is read-held from the check of a Put to its end.
	invalidating  sync.RWMutex
	invalidations uint64
	recent        []*Invalidation // the latest is last
}

// New returns an empty store, which makes no file until it needs one.
func New(options Options) *Store {
	s := &Store{Options: options, flights: map[string]*Flight{}}
	s.disk.init(options.Directory, options.Disk)
	if options.Memory > 0 {
		s.objects = otter.Must(&otter.Options[string, *Object]{
			MaximumWeight: uint64(options.Memory),
			Weigher:       func(key string, o *Object) uint32 { return uint32(len(key) + o.weight()) },
		})
	}
	return s
}

// IsOn reports whether the store can keep anything.
func (s *Store) IsOn() bool { return s != nil && s.objects != nil }

// Get returns nil if there is no such object.
func (s *Store) Get(key []byte) *Object {
	o, _ := s.objects.GetIfPresent(unsafe.String(unsafe.SliceData(key), len(key))) // a look-up doesn't keep its key
	return o
}

// Epoch marks the start of a fetch, for Put.
type Epoch uint64

// Epoch returns the present one.
func (s *Store) Epoch() Epoch {
	s.invalidating.RLock()
	defer s.invalidating.RUnlock()
	return Epoch(s.invalidations)
}

// Put stores an object, unless an invalidation has covered it since its fetch began.
func (s *Store) Put(key string, o *Object, since Epoch) {
	s.invalidating.RLock()
	defer s.invalidating.RUnlock()
	if !s.invalidatedLocked(o, since) {
		s.objects.Set(key, o)
	}
}

// Replace puts next, which may be nil, in the place of an object that is still there.
func (s *Store) Replace(key string, old, next *Object) {
	s.invalidating.RLock()
	defer s.invalidating.RUnlock()
	s.objects.ComputeIfPresent(key, func(present *Object) (*Object, otter.ComputeOp) {
		switch {
		case present != old:
			return present, otter.CancelOp
		case next == nil:
			return nil, otter.InvalidateOp
		}
		return next, otter.WriteOp
	})
}

// Delete removes what is under a key, with all its variants.
func (s *Store) Delete(key string) { s.objects.Invalidate(key) }

// Usage is what a store holds.
type Usage struct{ Objects, Memory, Disk int64 }

// Usage counts the memory of objects that are still arriving too.
func (s *Store) Usage() Usage {
	if !s.IsOn() {
		return Usage{}
	}
	return Usage{int64(s.objects.EstimatedSize()), int64(s.objects.WeightedSize()) + s.passing.Load(), s.disk.usage()}
}

// Close frees the disk. Every blob must have been released.
func (s *Store) Close() {
	if s != nil {
		s.disk.close()
	}
}
