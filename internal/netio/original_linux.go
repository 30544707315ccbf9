package netio

import (
	"net/netip"
	"unsafe"

	"golang.org/x/sys/unix"
)

// originalDestination asks connection tracking what a socket's peer had dialled.
func originalDestination(fd uintptr, local netip.AddrPort) netip.AddrPort {
	// The option has one number in both families.
	level := unix.SOL_IP
	if local.Addr().Is6() {
		level = unix.SOL_IPV6
	}
	var sockaddr rawSockaddr
	size := uint32(len(sockaddr))
	if _, _, errno := unix.Syscall6(unix.SYS_GETSOCKOPT, fd, uintptr(level), unix.SO_ORIGINAL_DST,
		uintptr(unsafe.Pointer(&sockaddr)), uintptr(unsafe.Pointer(&size)), 0); errno != 0 {
		return local // nothing tracks the connection, so nothing has redirected it
	}
	return sockaddr.addrPort()
}
