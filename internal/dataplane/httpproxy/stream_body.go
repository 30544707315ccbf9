package httpproxy

import (
	"errors"
	"io"

	"turnout/internal/http1"
	"turnout/internal/netio"
)

// stream is one request and its response on a connection that carries many,
// from either end. As a Conn it carries their bodies.
type stream interface {
	netio.Conn
	// Finish ends what is sent, with trailers if there are any.
	Finish(trailers *http1.Header, deadline netio.Time) error
	// Arrived reports whether the peer's body is all here.
	Arrived() bool
	// Trailers returns the peer's after its body, or nil.
	Trailers() *http1.Header
}

// streamBody is a body that arrives on a stream.
type streamBody struct {
	stream      stream
	in          netio.Reader
	blame       func(error) *failure
	whole, done bool
	taken       int64
	noTrailers  http1.Header
}

func (b *streamBody) start(s stream) {
	b.stream, b.in.Conn, b.whole, b.done, b.taken = s, s, false, false, 0
}

func (b *streamBody) release() {
	b.in.Release()
	b.stream, b.in.Conn = nil, nil
}

func (b *streamBody) more() bool {
	b.in.Trim()
	return !b.done
}

func (b *streamBody) ready() bool   { return len(b.in.Buffered()) > 0 || !b.stream.Quiet(false) }
func (b *streamBody) arrived() bool { return b.whole }
func (b *streamBody) interrupt()    { b.stream.Interrupt() }
func (b *streamBody) resume()       { b.stream.Resume() }

func (b *streamBody) trailers() *http1.Header {
	if trailers := b.stream.Trailers(); trailers != nil {
		return trailers
	}
	return &b.noTrailers
}

func (b *streamBody) read(deadline netio.Time) ([]byte, *failure) {
	piece, err := peekBefore(&b.in, deadline)
	if b.done = errors.Is(err, io.EOF); err != nil && !b.done {
		return nil, b.blame(err)
	}
	b.in.Consume(len(piece))
	b.taken += int64(len(piece))
	return piece, nil
}

// streamedLength is how HTTP/1.1 would frame a stream's body. Only chunks can carry trailers.
func streamedLength(stated http1.Length, header *http1.Header) http1.Length {
	if stated == http1.Unstated || header.Has(http1.Trailer) {
		return http1.Chunked
	}
	return stated
}

// sendOnStream sends a body and its trailers. It returns the failure of the
// source, or the error of the destination.
func sendOnStream(out stream, source body, from, to limit, sent *int64) (*failure, error) {
	for source.more() {
		piece, fail := source.read(from.next())
		if fail != nil {
			return fail, nil
		}
		if err := out.Send(piece, to.next()); err != nil {
			return nil, err
		}
		*sent += int64(len(piece))
	}
	return nil, out.Finish(source.trailers(), to.next())
}
