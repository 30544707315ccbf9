package cache

import (
	"errors"
	"os"
	"slices"
	"sync"
)

// ErrWhole is the end of a blob that has all of its bytes.
var ErrWhole = errors.New("the end of the content")

// Blob is bytes that one goroutine writes while others read them. Each holder calls Release.
type Blob struct {
	store *Store

	// These are written under the disk's lock, which is taken after the blob's.
	key     BlobKey
	holders int
	onDisk  int64
	path    string

	// These are the writer's own.
	file     *os.File
	written  int64
	reserved int64 // of the store's passing memory

	mu      sync.Mutex
	memory  []byte // nil once it is in a file
	length  int64  // that readers see
	end     error  // nil while it is being written
	changed chan struct{}
}

// Open returns a blob that is on disk or on its way there, or nil.
func (s *Store) Open(key BlobKey) *Blob {
	s.disk.mu.Lock()
	defer s.disk.unlock()
	return s.openLocked(key)
}

func (s *Store) openLocked(key BlobKey) *Blob {
	b, _ := s.disk.blobs.Get(key)
	if b != nil {
		b.holders++
	}
	return b
}

// Claim is Open, but it makes room for a blob that is missing. The caller must then write and finish it.
func (s *Store) Claim(key BlobKey, size int64) (b *Blob, isNew bool, err error) {
	s.disk.mu.Lock()
	defer s.disk.unlock()
	if b = s.openLocked(key); b != nil {
		return b, false, nil
	}
	b = &Blob{store: s, holders: 1}
	if err = s.disk.extendLocked(b, size); err == nil {
		err = b.create()
	}
	if err != nil {
		s.disk.releaseLocked(b)
		return nil, false, err
	}
	b.listLocked(key)
	return b, true, nil
}

func (b *Blob) create() (err error) {
	b.file, err = os.OpenFile(b.path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	return err
}

func (b *Blob) listLocked(key BlobKey) {
	b.key = key
	b.holders++
	b.store.disk.blobs.Add(key, b)
}

func (b *Blob) unlist() {
	d := &b.store.disk
	d.mu.Lock()
	defer d.unlock()
	if listed, _ := d.blobs.Peek(b.key); listed == b {
		d.blobs.Remove(b.key)
	}
}

// Scratch returns a blob that no key leads to, with memory for size bytes. Past LargestInline it moves to the disk.
func (s *Store) Scratch(size int64) (*Blob, error) {
	b := &Blob{store: s, holders: 1}
	return b, b.reserve(size)
}

func (b *Blob) reserve(size int64) error {
	more := size - b.reserved
	if b.store.passing.Add(more) > b.store.Memory/4 {
		b.store.passing.Add(-more)
		return ErrNoRoom
	}
	b.reserved = size
	b.setMemory(append(make([]byte, 0, size), b.memory...))
	return nil
}

func (b *Blob) setMemory(memory []byte) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.memory = memory
}

// Write adds a piece. Readers see it after Show, or once the blob is whole. After an error only Finish may follow.
func (b *Blob) Write(piece []byte) error {
	size := b.written + int64(len(piece))
	if err := b.makeRoom(size); err != nil {
		return err
	}
	if b.memory != nil {
		b.setMemory(append(b.memory, piece...))
	} else if _, err := b.file.Write(piece); err != nil {
		return err
	}
	b.written = size
	return nil
}

func (b *Blob) makeRoom(size int64) error {
	switch {
	case size <= max(b.reserved, b.onDisk):
		return nil
	case size > LargestWhole:
		return ErrNoRoom
	case size <= LargestInline:
		return b.reserve(min(max(size, 2*b.reserved), LargestInline))
	}
	d := &b.store.disk
	d.mu.Lock()
	err := d.extendLocked(b, (size/LargestInline+1)*LargestInline)
	if d.unlock(); err != nil || b.memory == nil {
		return err
	}
	if err = b.create(); err == nil {
		_, err = b.file.Write(b.memory)
	}
	if err == nil {
		b.setMemory(nil)
		b.store.passing.Add(-b.reserved)
		b.reserved = 0
	}
	return err
}

// Show lets readers have what has been written.
func (b *Blob) Show() { b.change(b.written, nil) }

func (b *Blob) change(length int64, end error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.length, b.end = length, end; b.changed != nil {
		close(b.changed)
		b.changed = nil
	}
}

// Finish ends the blob. After any error but ErrWhole, nobody opens it again.
func (b *Blob) Finish(end error) {
	if b.file != nil {
		b.file.Close()
	}
	if errors.Is(end, ErrWhole) {
		b.change(b.written, end)
		return
	}
	b.unlist()
	b.change(b.length, end)
}

// Keep makes a scratch blob, which has been written in full, the body of an object.
func (b *Blob) Keep(serial uint64) Body {
	if inline := b.memory; inline != nil {
		if cap(inline) > len(inline) {
			inline = slices.Clone(inline)
		}
		return Body{Size: b.written, Inline: inline}
	}
	b.store.disk.mu.Lock()
	defer b.store.disk.unlock()
	b.listLocked(BlobKey{Serial: serial})
	return Body{Size: b.written, Piece: b.written}
}

// Hold adds a holder.
func (b *Blob) Hold() *Blob {
	b.store.disk.mu.Lock()
	defer b.store.disk.unlock()
	b.holders++
	return b
}

// Release may be called on nil.
func (b *Blob) Release() {
	if b != nil {
		b.store.disk.mu.Lock()
		defer b.store.disk.unlock()
		b.store.disk.releaseLocked(b)
	}
}
