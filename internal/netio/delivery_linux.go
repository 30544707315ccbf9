package netio

import (
	"time"

	"golang.org/x/sys/unix"
)

// LastDelivery returns when the kernel last got data through to an open
// connection's peer, or 0 if it can't tell. That may be long after Send, since
// a slow peer takes a while to empty the kernel's buffer.
func LastDelivery(conn Conn) Time {
	s, ok := beneath(conn).(*socket)
	if !ok {
		return 0
	}
	info, err := unix.GetsockoptTCPInfo(s.fd, unix.IPPROTO_TCP, unix.TCP_INFO)
	if err != nil {
		return 0
	}
	// A peer that is gone is sent data again, and one that is full acknowledges probes.
	return Now() - Time(time.Duration(max(info.Last_data_sent, info.Last_ack_recv))*time.Millisecond)
}
