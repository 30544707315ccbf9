package netio

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"os"
	"sync"
	"syscall"
	"time"

	"turnout/internal/handover"
)

// Portable returns a transport on Go's own poller, for any Unix.
func Portable() Transport { return portableTransport{} }

type portableTransport struct{}

func (portableTransport) Name() string { return "Go's poller" }
func (portableTransport) Close()       {}

func (portableTransport) Listen(address netip.AddrPort) (Listener, error) {
	config := net.ListenConfig{KeepAliveConfig: keepAlive}
	l, err := config.Listen(context.Background(), "tcp"+familyOf(address), net.TCPAddrFromAddrPort(address).String())
	if err != nil {
		return nil, err
	}
	return portableListener{l.(*net.TCPListener)}, nil
}

func (portableTransport) Adopt(file *os.File) (Listener, error) {
	l, err := net.FileListener(file)
	if err != nil {
		return nil, err
	}
	return portableListener{l.(*net.TCPListener)}, nil
}

func (portableTransport) Dial(ctx context.Context, address netip.AddrPort, deadline Time) (Conn, error) {
	dialer := net.Dialer{Deadline: deadline.wall(), KeepAliveConfig: keepAlive}
	tcp, err := dialer.DialTCP(ctx, "tcp", netip.AddrPort{}, address)
	switch {
	case err == nil:
		return newPortableConn(tcp)
	case ctx.Err() != nil:
		return nil, ErrInterrupted
	case errors.Is(err, context.DeadlineExceeded):
		return nil, ErrTimeout
	default:
		return nil, err
	}
}

type portableListener struct{ tcp *net.TCPListener }

func (l portableListener) Accept() (Conn, error) {
	tcp, err := l.tcp.AcceptTCP()
	if err != nil {
		return nil, err
	}
	return newPortableConn(tcp)
}

func (l portableListener) Share(sockets handover.Sockets, name string) error {
	return sockets.Add(name, l.tcp)
}

func (l portableListener) Addr() netip.AddrPort { return fromNetAddr(l.tcp.Addr()) }
func (l portableListener) Close()               { _ = l.tcp.Close() }

// portableConn interrupts by moving the deadlines of a net.TCPConn.
type portableConn struct {
	tcp  *net.TCPConn
	raw  syscall.RawConn
	lost lostError

	mu                  sync.Mutex // orders a call's deadline with an interrupt's
	interrupted, broken bool
}

func newPortableConn(tcp *net.TCPConn) (Conn, error) {
	raw, err := tcp.SyscallConn()
	if err != nil {
		_ = tcp.Close()
		return nil, err
	}
	return &portableConn{tcp: tcp, raw: raw}, nil
}

// retry calls try each time that wait finds the socket ready, until it is done.
func (c *portableConn) retry(try func(uintptr) bool, wait func(func(uintptr) bool) error,
	setDeadline func(time.Time) error, deadline Time,
) error {
	c.mu.Lock()
	if !c.interrupted && !c.broken {
		_ = setDeadline(deadline.wall())
	}
	c.mu.Unlock()

	err := wait(try)
	if !errors.Is(err, ErrTimeout) {
		return err
	}
	c.mu.Lock()
	interrupted, broken := c.interrupted, c.broken
	c.mu.Unlock()
	switch {
	case !broken && c.once(try):
		return nil
	case broken || interrupted:
		return ErrInterrupted
	default:
		return ErrTimeout
	}
}

// once calls try whatever the deadlines are.
func (c *portableConn) once(try func(uintptr) bool) (done bool) {
	_ = c.raw.Control(func(fd uintptr) { done = try(fd) })
	return done
}

func (c *portableConn) Receive(deadline Time) (*Buffer, error) {
	var (
		lent    *Buffer
		readErr error
	)
	try := func(fd uintptr) bool {
		b := Borrow()
		n, err := syscall.Read(int(fd), b.memory[:ReceiveSize])
		if n > 0 {
			b.Data, lent = b.memory[:n], b
			return true
		}
		b.Release()
		if readErr = os.NewSyscallError("read", err); err == nil {
			readErr = c.lost.end()
		}
		return !errors.Is(err, syscall.EAGAIN)
	}
	if err := c.retry(try, c.raw.Read, c.tcp.SetReadDeadline, deadline); err != nil {
		return nil, err
	}
	if lent == nil {
		return nil, readErr
	}
	return lent, nil
}

func (c *portableConn) Send(data []byte, deadline Time) error {
	var writeErr error
	try := func(fd uintptr) bool {
		for len(data) > 0 {
			c.lost.beforeSend()
			n, err := syscall.Write(int(fd), data)
			errno, _ := errors.AsType[syscall.Errno](err)
			c.lost.afterSend(errno)
			if errors.Is(err, syscall.EAGAIN) {
				return false
			}
			if writeErr = os.NewSyscallError("write", err); err != nil {
				break
			}
			data = data[n:]
		}
		return true
	}
	if err := c.retry(try, c.raw.Write, c.tcp.SetWriteDeadline, deadline); err != nil {
		return err
	}
	return writeErr
}

func (c *portableConn) Quiet(bool) bool {
	c.mu.Lock()
	broken := c.broken
	c.mu.Unlock()
	return !broken && c.once(func(fd uintptr) bool {
		var one [1]byte
		_, _, err := syscall.Recvfrom(int(fd), one[:], syscall.MSG_PEEK)
		return errors.Is(err, syscall.EAGAIN)
	})
}

func (c *portableConn) OnReset(func()) {}

func (c *portableConn) Interrupt() { c.stop(&c.interrupted) }
func (c *portableConn) Break()     { c.stop(&c.broken) }

func (c *portableConn) stop(reason *bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	*reason = true
	_ = c.tcp.SetDeadline(epoch)
}

func (c *portableConn) Resume() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.interrupted = false
}

func (c *portableConn) CloseSend() { _ = c.tcp.CloseWrite() }
func (c *portableConn) Close()     { _ = c.tcp.Close() }

func (c *portableConn) Reset() {
	_ = c.tcp.SetLinger(0)
	c.Close()
}

func (c *portableConn) LocalAddr() netip.AddrPort  { return fromNetAddr(c.tcp.LocalAddr()) }
func (c *portableConn) RemoteAddr() netip.AddrPort { return fromNetAddr(c.tcp.RemoteAddr()) }

func (c *portableConn) OriginalDestination() netip.AddrPort {
	destination := c.LocalAddr()
	_ = c.raw.Control(func(fd uintptr) { destination = originalDestination(fd, destination) })
	return destination
}

func (c *portableConn) RoundTrip() (rtt time.Duration, known bool) {
	_ = c.raw.Control(func(fd uintptr) { rtt, known = roundTrip(fd) })
	return rtt, known
}

func fromNetAddr(address net.Addr) netip.AddrPort {
	tcp, _ := address.(*net.TCPAddr)
	at := tcp.AddrPort()
	return netip.AddrPortFrom(at.Addr().Unmap().WithZone(""), at.Port())
}

// wall converts a deadline for package net.
func (t Time) wall() time.Time {
	if t == Never {
		return time.Time{}
	}
	return epoch.Add(time.Duration(t))
}
