package netio

import (
	"os"
	"sync"
)

const (
	bufferSize = 32 << 10
	// ReceiveSize is the most that one Receive returns. It is less than a
	// buffer, so that a Writer can frame it and still send once.
	ReceiveSize = bufferSize - 1<<10
)

// Buffer is lent memory.
type Buffer struct {
	// Data is valid until Release.
	Data   []byte
	memory *[bufferSize]byte
}

var buffers = sync.Pool{New: func() any { return &Buffer{memory: new([bufferSize]byte)} }}

// Borrow returns an empty buffer.
func Borrow() *Buffer {
	b := buffers.Get().(*Buffer)
	b.Data = b.memory[:0]
	return b
}

// Release gives the buffer back.
func (b *Buffer) Release() {
	b.Data = nil
	buffers.Put(b)
}

// Reader lets a parser take a connection's bytes at its own pace.
type Reader struct {
	Conn   Conn
	lent   *Buffer
	unread []byte
}

// Buffered returns the bytes that have been received and not consumed.
func (r *Reader) Buffered() []byte { return r.unread }

// Peek returns at least one byte without consuming it, waiting if need be.
func (r *Reader) Peek(deadline Time) ([]byte, error) {
	if len(r.unread) > 0 {
		return r.unread, nil
	}
	r.Release()
	lent, err := r.Conn.Receive(deadline)
	if err != nil {
		return nil, err
	}
	r.lent, r.unread = lent, lent.Data
	return r.unread, nil
}

// Consume skips n bytes. They stay valid until the next Peek, Trim or Release.
func (r *Reader) Consume(n int) { r.unread = r.unread[n:] }

// Trim gives the buffer back if all of it was consumed.
func (r *Reader) Trim() {
	if len(r.unread) == 0 {
		r.Release()
	}
}

// Release gives the buffer back, and drops what was not consumed.
func (r *Reader) Release() {
	if r.lent != nil {
		r.lent.Release()
		r.lent, r.unread = nil, nil
	}
}

// Writer gathers the parts of a message for one Send. It holds a buffer only
// between the first part and Flush.
type Writer struct {
	Conn Conn
	// Last says that CloseSend will follow Finish at once.
	Last bool
	lent *Buffer
}

// Pending returns the bytes that wait to be sent, for the caller to append to.
func (w *Writer) Pending() *[]byte {
	if w.lent == nil {
		w.lent = Borrow()
	}
	return &w.lent.Data
}

// Write adds data to what is pending. If nothing is, or data would not fit with
// a few bytes to spare, it is sent at once without being copied.
func (w *Writer) Write(data []byte, deadline Time) error {
	const spare = 64
	if w.lent != nil && len(w.lent.Data)+len(data) <= bufferSize-spare {
		w.lent.Data = append(w.lent.Data, data...)
		return nil
	}
	if err := w.Flush(deadline); err != nil {
		return err
	}
	return w.Conn.Send(data, deadline)
}

// Flush sends what is pending and gives the buffer back, even on failure.
func (w *Writer) Flush(deadline Time) error {
	if w.lent == nil {
		return nil
	}
	err := w.Conn.Send(w.lent.Data, deadline)
	w.Discard()
	return err
}

// corker is a Conn that can keep its last bytes for the packet that ends the stream.
type corker interface{ cork() }

// Finish is the Flush at the end of a message.
func (w *Writer) Finish(deadline Time) error {
	if w.Last {
		if c, can := beneath(w.Conn).(corker); can {
			c.cork()
		}
	}
	return w.Flush(deadline)
}

// Discard drops what is pending and gives the buffer back.
func (w *Writer) Discard() {
	if w.lent != nil {
		w.lent.Release()
		w.lent = nil
	}
}

// fileSender is a connection that can send a file's bytes without copying them.
type fileSender interface {
	// sendFile sends at least one byte.
	sendFile(file *os.File, offset, length int64, deadline Time) (int, error)
}

// SendsFiles reports whether WriteFile may be called.
func (w *Writer) SendsFiles() bool {
	_, can := w.Conn.(fileSender)
	return can
}

// WriteFile sends what is pending, and then part of a file. The kernel may read
// that after the call, so it must never change. deadline is asked before each wait.
func (w *Writer) WriteFile(file *os.File, offset, length int64, deadline func() Time) error {
	err := w.Flush(deadline())
	for end := offset + length; err == nil && offset < end; {
		var n int
		n, err = w.Conn.(fileSender).sendFile(file, offset, end-offset, deadline())
		offset += int64(n)
	}
	return err
}
