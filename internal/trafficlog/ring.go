package trafficlog

import (
	"bytes"
	"sync"
)

const chunkSize = 64 << 10

// Ring holds the latest lines. A writer never waits for a reader: one that falls behind misses lines.
type Ring struct {
	mu      sync.Mutex
	chunks  []chunk // the oldest is first
	most    int
	next    uint64        // the number of the next line
	changed chan struct{} // nil unless a reader waits
}

type chunk struct {
	first uint64
	lines []byte
}

// add takes a line with its end, and reports whether that began a chunk.
func (r *Ring) add(line []byte) (began bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	last := len(r.chunks) - 1
	if began = last < 0 || len(r.chunks[last].lines)+len(line) > chunkSize; began {
		var memory []byte
		if len(r.chunks) < r.most {
			memory, last = make([]byte, 0, chunkSize), last+1
			r.chunks = append(r.chunks, chunk{})
		} else {
			memory = r.chunks[0].lines[:0]
			copy(r.chunks, r.chunks[1:])
		}
		r.chunks[last] = chunk{r.next, memory}
	}
	r.chunks[last].lines = append(r.chunks[last].lines, line...)
	if r.next++; r.changed != nil {
		close(r.changed)
		r.changed = nil
	}
	return began
}

// Bounds returns the number of the oldest line that is held, and of the next to come.
func (r *Ring) Bounds() (first, next uint64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.chunks) > 0 {
		first = r.chunks[0].first
	}
	return first, r.next
}

// Await returns a channel that is closed once there is a line with a number, or nil if there has been.
func (r *Ring) Await(number uint64) <-chan struct{} {
	r.mu.Lock()
	defer r.mu.Unlock()
	if number < r.next {
		return nil
	} else if r.changed == nil {
		r.changed = make(chan struct{})
	}
	return r.changed
}

// Read appends about most bytes of the lines from a number on. It returns their numbers, which start later if some are gone.
func (r *Ring) Read(dst []byte, from uint64, most int) (lines []byte, first, next uint64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.chunks) > 0 {
		from = max(from, r.chunks[0].first)
	}
	first, next = from, from
	for i, c := range r.chunks {
		end := r.next
		if i+1 < len(r.chunks) {
			end = r.chunks[i+1].first
		}
		if end <= next || len(dst) >= most {
			continue
		}
		for range next - c.first {
			c.lines = c.lines[bytes.IndexByte(c.lines, '\n')+1:]
		}
		dst, next = append(dst, c.lines...), end
	}
	return dst, first, next
}
