package netio

import (
	"encoding/binary"
	"net"
	"net/netip"

	"golang.org/x/sys/unix"
)

// rawSockaddr is a sockaddr_in or a sockaddr_in6.
type rawSockaddr [unix.SizeofSockaddrInet6]byte

func (a *rawSockaddr) addrPort() netip.AddrPort {
	address := netip.AddrFrom4([4]byte(a[4:]))
	if binary.NativeEndian.Uint16(a[:]) == unix.AF_INET6 {
		address = netip.AddrFrom16([16]byte(a[8:]))
	}
	return netip.AddrPortFrom(address, binary.BigEndian.Uint16(a[2:]))
}

func toSockaddr(address netip.AddrPort) (family int, sockaddr unix.Sockaddr) {
	ip, port := address.Addr().Unmap(), int(address.Port())
	if ip.Is4() {
		return unix.AF_INET, &unix.SockaddrInet4{Addr: ip.As4(), Port: port}
	}
	v6 := &unix.SockaddrInet6{Addr: ip.As16(), Port: port}
	if zone := ip.Zone(); zone != "" {
		if link, err := net.InterfaceByName(zone); err == nil {
			v6.ZoneId = uint32(link.Index)
		}
	}
	return unix.AF_INET6, v6
}

func fromSockaddr(sockaddr unix.Sockaddr) netip.AddrPort {
	switch a := sockaddr.(type) {
	case *unix.SockaddrInet4:
		return netip.AddrPortFrom(netip.AddrFrom4(a.Addr), uint16(a.Port))
	case *unix.SockaddrInet6:
		return netip.AddrPortFrom(netip.AddrFrom16(a.Addr), uint16(a.Port))
	}
	return netip.AddrPort{}
}
