package cache

import "sync/atomic"

// Flight is a fetch that other requests for its key wait for.
type Flight struct {
	store   *Store
	key     string
	landed  chan struct{}
	waiters atomic.Int32
	useless bool
}

// Board returns the flight of a key. If it is new the caller leads it, and must call Land.
func (s *Store) Board(key []byte) (f *Flight, leads bool) {
	s.flying.Lock()
	defer s.flying.Unlock()
	if f = s.flights[string(key)]; f != nil {
		return f, false
	}
	f = &Flight{store: s, key: string(key), landed: make(chan struct{})}
	s.flights[f.key] = f
	return f, true
}

// Land wakes the waiters. useful says that another look in the cache may spare them a fetch of their own.
func (f *Flight) Land(useful bool) {
	f.store.flying.Lock()
	delete(f.store.flights, f.key)
	f.store.flying.Unlock()
	f.useless = !useful
	close(f.landed)
}

// IsAwaited reports whether a request waits for a flight, which may be nil.
func (f *Flight) IsAwaited() bool { return f != nil && f.waiters.Load() > 0 }

// Wait returns what Land was told, or gone if cancel is closed first.
func (f *Flight) Wait(cancel <-chan struct{}) (useful, gone bool) {
	f.waiters.Add(1)
	defer f.waiters.Add(-1)
	select {
	case <-f.landed:
		return !f.useless, false
	case <-cancel:
		return false, true
	}
}
