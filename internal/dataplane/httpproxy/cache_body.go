package httpproxy

import (
	"errors"
	"io"
	"math"
	"os"
	"sync"

	"turnout/internal/byterange"
	"turnout/internal/cache"
	"turnout/internal/http1"
	"turnout/internal/netio"
)

// keptBody reads some of an object: from memory, blob by blob, or straight
// from the origin where the cache has no room.
type keptBody struct {
	visit  *visit
	object *cache.Object
	rest   byterange.Span

	blob   cache.Reader
	ahead  *cache.Blob
	holds  byterange.Span // what blob has, or else fill; empty for a body in memory
	buffer *[blockSize]byte
	wait   *alarm

	// fill is the source if direct is set. Until then it writes blob, and may hand over.
	fill   *fill
	direct bool
}

const blockSize = 64 << 10

var blockBuffers = sync.Pool{New: func() any { return new([blockSize]byte) }}

// start waits for the first byte of a part that must be fetched, so that a failure can still be answered.
func (b *keptBody) start(v *visit, o *cache.Object, part byterange.Span) *failure {
	b.visit, b.object, b.rest = v, o, part
	if b.blob.Blob != nil {
		b.holds = byterange.Span{End: math.MaxInt64}
		return nil
	} else if o.Body.Piece == 0 {
		return nil
	}
	fail := b.advance()
	if fail == nil && !b.direct && (o.Body.Ranged || b.ready()) {
		_, fail = b.find()
	}
	return fail
}

// advance opens the blob of the next byte, and has the one after it fetched.
func (b *keptBody) advance() *failure {
	b.leave()
	o, at := b.object, b.rest.Start
	if b.blob.Blob, b.ahead = b.ahead, nil; b.blob.Blob == nil {
		b.blob.Blob = b.visit.openBlob(o, at)
	}
	if _, b.holds = o.Blob(at); b.holds.End < b.rest.End {
		b.ahead = b.visit.openBlob(o, b.holds.End)
	}
	if b.blob.Blob != nil {
		return nil
	} else if !o.Body.Ranged {
		return lost
	}
	b.holds = byterange.Span{Start: at, End: min(b.holds.End, b.rest.End)}
	b.fill, b.direct = b.visit.newFill(), true
	b.fill.part() // it has no pump
	o.AskForPart(&b.fill.header, b.holds)
	b.visit.x.client.watch(b.fill)
	return b.fill.fetchPart(o, b.holds)
}

func (b *keptBody) more() bool { return b.rest.Len() > 0 }

func (b *keptBody) ready() bool {
	switch {
	case b.holds.End == 0:
		return true
	case b.rest.Start == b.holds.End:
		return false
	case b.direct:
		return !b.fill.source.more() || b.fill.source.ready()
	}
	return b.blob.Await(b.rest.Start-b.holds.Start) == nil
}

var noTrailers http1.Header

// trailers are only ever for the client whose miss it was.
func (b *keptBody) trailers() *http1.Header {
	switch {
	case b.fill == nil:
		return &noTrailers
	case b.direct:
		return b.fill.source.trailers()
	}
	return &b.fill.trailers
}

func (b *keptBody) read(netio.Time) (piece []byte, fail *failure) {
	switch {
	case b.holds.End == 0:
		piece = b.object.Body.Inline[b.rest.Start:b.rest.End]
	case b.rest.Start == b.holds.End:
		fail = b.advance()
	case !b.direct:
		piece, fail = b.readBlob()
	case b.fill.source.more():
		piece, fail = b.fill.source.read(b.fill.x.deadline)
	default:
		fail = b.end()
	}
	if fail == lost {
		b.visit.store.Replace(string(b.visit.key), b.object, nil)
	}
	b.rest.Start += int64(len(piece))
	return piece, fail
}

// end is for a source that has no more.
func (b *keptBody) end() *failure {
	if b.object.Body.Size != unknownSize {
		return &failure{backendClosedEarly, io.ErrUnexpectedEOF}
	}
	b.rest.End = b.rest.Start
	return nil
}

func (b *keptBody) readBlob() ([]byte, *failure) {
	found, fail := b.find()
	if found.File == nil {
		return found.Memory, fail
	}
	if b.buffer == nil {
		b.buffer = blockBuffers.Get().(*[blockSize]byte)
	}
	piece, err := b.blob.Read(found, b.buffer[:])
	if err != nil {
		return nil, &failure{cacheFailed, err}
	}
	return piece, nil
}

func (b *keptBody) takeFile() (file *os.File, offset, length int64) {
	if b.blob.Blob == nil || b.direct || b.rest.Start == b.holds.End {
		return nil, 0, 0
	}
	found, _ := b.blob.Find(b.rest.Start-b.holds.Start, b.rest.Len()) // read tells of a failure
	if found.File != nil {
		b.rest.Start += found.Length
	}
	return found.File, found.Offset, found.Length
}

// find waits for the next bytes of the blob. It needs no deadline: the blob's writer has one.
func (b *keptBody) find() (found cache.Stretch, _ *failure) {
	at := b.rest.Start - b.holds.Start
	for changed := b.blob.Await(at); changed != nil; changed = b.blob.Await(at) {
		if b.wait == nil {
			b.wait = b.visit.x.newAlarm()
		}
		select {
		case <-changed:
		case <-b.wait.broken:
			return found, interrupted
		}
	}
	found, err := b.blob.Find(at, b.rest.Len())
	switch failed, isFailure := errors.AsType[fillFailure](err); {
	case err == nil:
		return found, nil
	case isFailure:
		return found, failed.failure
	case errors.Is(err, cache.ErrWhole):
		return found, b.end()
	case errors.Is(err, errHandedOver):
		b.direct = true
		b.visit.x.client.watch(b.fill)
		return cache.Stretch{Memory: b.fill.unwritten}, nil
	}
	b.visit.x.site.Counters.Fail(cacheFailed.logged())
	return found, lost
}

// leave lets go of the present blob or fill.
func (b *keptBody) leave() {
	if b.wait != nil || b.direct {
		b.visit.x.client.watch(nil)
	}
	if b.fill != nil {
		b.fill.part()
	}
	b.blob.Close()
	b.wait, b.fill, b.direct = nil, nil, false
}

func (b *keptBody) close() {
	b.leave()
	b.ahead.Release()
	if b.buffer != nil {
		blockBuffers.Put(b.buffer)
	}
	*b = keptBody{}
}
