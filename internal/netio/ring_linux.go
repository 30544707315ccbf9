package netio

import (
	"errors"
	"os"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"
)

// ringSize is the most calls of one batch.
const ringSize = 256

// The kernel's numbers, from linux/io_uring.h.
const (
	opSend = 26
	opRecv = 27

	setupSubmitAll = 1 << 7
	offsetEntries  = 0x10000000
)

// ringParameters is struct io_uring_params.
type ringParameters struct {
	submissions, completions, flags uint32
	_                               [2]uint32
	features                        uint32
	_                               [4]uint32
	submit                          struct {
		head, tail, mask, _, _, _, array uint32
		_                                [3]uint32
	}
	complete struct {
		head, tail, mask, _, _, entries uint32
		_                               [4]uint32
	}
}

// submission is struct io_uring_sqe.
type submission struct {
	op      uint8
	_       [3]uint8
	fd      int32
	_       uint64
	address uint64
	length  uint32
	flags   uint32
	tag     uint64
	_       [3]uint64
}

// completion is struct io_uring_cqe.
type completion struct {
	tag    uint64
	result int32
	_      uint32
}

// call is a send or a receive that doesn't wait.
type call struct {
	op    uint8
	fd    int
	data  []byte
	n     int
	errno unix.Errno
}

// make does without a ring.
func (c *call) make() {
	number := uintptr(unix.SYS_RECVFROM)
	if c.op == opSend {
		number = unix.SYS_SENDTO
	}
	c.n, c.errno = transfer(number, c.fd, c.data, unix.MSG_NOSIGNAL)
}

// ring is an io_uring that makes many calls with one entry into the kernel. None
// of them outlasts that entry, so it doesn't matter which thread makes it, and
// nothing ever needs cancelling. One goroutine uses it at a time.
type ring struct {
	fd                     int
	rings, entries         []byte
	submitHead, submitTail *atomic.Uint32
	doneHead, doneTail     *atomic.Uint32
	submissions            *[ringSize]submission
	completions            *[2 * ringSize]completion
}

func newRing() (*ring, error) {
	p := ringParameters{flags: setupSubmitAll}
	fd, _, errno := unix.Syscall(unix.SYS_IO_URING_SETUP, ringSize, uintptr(unsafe.Pointer(&p)), 0)
	if errno != 0 {
		return nil, os.NewSyscallError("io_uring_setup", errno)
	}
	r := &ring{fd: int(fd)}
	const access, shared = unix.PROT_READ | unix.PROT_WRITE, unix.MAP_SHARED | unix.MAP_POPULATE
	size := max(p.submit.array+ringSize*4, p.complete.entries+uint32(unsafe.Sizeof(*r.completions)))
	var ringsErr, entriesErr error
	r.rings, ringsErr = unix.Mmap(r.fd, 0, int(size), access, shared)
	r.entries, entriesErr = unix.Mmap(r.fd, offsetEntries, int(unsafe.Sizeof(*r.submissions)), access, shared)
	if err := errors.Join(ringsErr, entriesErr); err != nil {
		r.close()
		return nil, os.NewSyscallError("mmap", err)
	}
	at := func(offset uint32) unsafe.Pointer { return unsafe.Pointer(&r.rings[offset]) }
	r.submitHead, r.submitTail = (*atomic.Uint32)(at(p.submit.head)), (*atomic.Uint32)(at(p.submit.tail))
	r.doneHead, r.doneTail = (*atomic.Uint32)(at(p.complete.head)), (*atomic.Uint32)(at(p.complete.tail))
	r.submissions, r.completions = (*[ringSize]submission)(unsafe.Pointer(&r.entries[0])), (*[2 * ringSize]completion)(at(p.complete.entries))
	for i, order := uint32(0), (*[ringSize]uint32)(at(p.submit.array)); i < ringSize; i++ {
		order[i] = i
	}
	if err := r.try(); err != nil {
		r.close()
		return nil, err
	}
	return r, nil
}

// trial is never written. It isn't on a stack, which could move.
var trial [1]byte

// try makes sure that the ring works, and that a call which would wait fails instead.
func (r *ring) try() error {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return os.NewSyscallError("socketpair", err)
	}
	defer func() { _, _ = unix.Close(pair[0]), unix.Close(pair[1]) }()
	c := &call{op: opRecv, fd: pair[0], data: trial[:]}
	if _, errno := r.submit([]*call{c}); errno != 0 {
		return os.NewSyscallError("io_uring_enter", errno)
	} else if r.collect([]*call{c}) != 1 {
		return errors.New("its calls wait")
	}
	return nil
}

// run makes at most ringSize calls. What the kernel doesn't take is called directly.
func (r *ring) run(calls []*call) {
	const getEvents = 1
	taken := 0
	if len(calls) > 1 {
		taken, _ = r.submit(calls)
	}
	// None should be left, but the kernel must be done with their memory.
	for left := taken - r.collect(calls); left > 0; left -= r.collect(calls) {
		_, _, _ = unix.Syscall6(unix.SYS_IO_URING_ENTER, uintptr(r.fd), 0, 1, getEvents, 0, 0)
	}
	for _, c := range calls[taken:] {
		c.make()
	}
}

// submit returns how many of the calls the kernel took, and withdraws the rest.
func (r *ring) submit(calls []*call) (int, unix.Errno) {
	first := r.submitHead.Load()
	for i, c := range calls {
		r.submissions[(first+uint32(i))%ringSize] = submission{
			op: c.op, fd: int32(c.fd), flags: unix.MSG_DONTWAIT | unix.MSG_NOSIGNAL, tag: uint64(i),
			address: uint64(uintptr(unsafe.Pointer(unsafe.SliceData(c.data)))), length: uint32(len(c.data)),
		}
	}
	r.submitTail.Store(first + uint32(len(calls)))
	_, _, errno := unix.RawSyscall6(unix.SYS_IO_URING_ENTER, uintptr(r.fd), uintptr(len(calls)), 0, 0, 0, 0)
	next := r.submitHead.Load()
	r.submitTail.Store(next)
	return int(next - first), errno
}

// collect gives calls their results, and counts them.
func (r *ring) collect(calls []*call) int {
	first, end := r.doneHead.Load(), r.doneTail.Load()
	for at := first; at != end; at++ {
		done := &r.completions[at%(2*ringSize)]
		c := calls[done.tag]
		c.n, c.errno = int(max(done.result, 0)), unix.Errno(max(-done.result, 0))
	}
	r.doneHead.Store(end)
	return int(end - first)
}

func (r *ring) close() {
	_ = unix.Munmap(r.rings)
	_ = unix.Munmap(r.entries)
	_ = unix.Close(r.fd)
}
