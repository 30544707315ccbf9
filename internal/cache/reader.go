package cache

import (
	"fmt"
	"os"
)

// Reader is one holder's way into a blob.
type Reader struct {
	Blob *Blob
	file *os.File
}

// Await returns a channel that is closed when there is more at an offset, or nil if nothing need be waited for.
func (r *Reader) Await(at int64) <-chan struct{} {
	b := r.Blob
	b.mu.Lock()
	defer b.mu.Unlock()
	if at < b.length || b.end != nil {
		return nil
	}
	if b.changed == nil {
		b.changed = make(chan struct{})
	}
	return b.changed
}

// Stretch is bytes in memory, or else Length of them at Offset in a file.
type Stretch struct {
	Memory         []byte
	File           *os.File
	Offset, Length int64
}

// Find returns up to most of the bytes at an offset. Past what has been written it returns what Finish was given.
func (r *Reader) Find(at, most int64) (_ Stretch, err error) {
	b := r.Blob
	b.mu.Lock()
	memory, n, end := b.memory, min(b.length-at, most), b.end
	b.mu.Unlock()
	switch {
	case n <= 0:
		return Stretch{}, end
	case memory != nil:
		return Stretch{Memory: memory[at : at+n], Length: n}, nil
	case r.file == nil:
		if r.file, err = os.Open(b.path); err != nil {
			return Stretch{}, r.fail(err)
		}
	}
	return Stretch{File: r.file, Offset: at, Length: n}, nil
}

// Read returns the start of a stretch, in buffer. It must be in a file.
func (r *Reader) Read(s Stretch, buffer []byte) ([]byte, error) {
	piece := buffer[:min(s.Length, int64(len(buffer)))]
	if _, err := s.File.ReadAt(piece, s.Offset); err != nil {
		return nil, r.fail(err)
	}
	return piece, nil
}

// fail has the blob forgotten.
func (r *Reader) fail(err error) error {
	r.Blob.unlist()
	return fmt.Errorf("reading the cache's disk: %w", err)
}

// Close releases the blob, if there is one.
func (r *Reader) Close() {
	if r.file != nil {
		r.file.Close()
	}
	r.Blob.Release()
	*r = Reader{}
}
