// Package plan describes what a node serves, in Turnout's own words: frontends,
// routes, services, groups and endpoints.
//
// Every value here is immutable once compiled, and a part that did not change
// keeps its pointer from one revision to the next. A difference between
// Google's products is a value in the plan, never a branch in a data plane.
package plan

import (
	"fmt"
	"net/netip"
	"strings"
	"time"
)

// ID names a frontend, service or group for as long as it exists. It is the
// path of the resource that the part was compiled from, with a suffix if that has several.
type ID string

// Part returns the id of one of a resource's several frontends or services.
func (id ID) Part(name string) ID { return id + ":" + ID(name) }

// Path returns that of the resource.
func (id ID) Path() string {
	path, _, _ := strings.Cut(string(id), ":")
	return path
}

// Change is the difference between two plans.
type Change struct {
	Frontends        []*Frontend // new or altered
	Services         []*Service  // new or altered
	RemovedFrontends []ID
	RemovedServices  []ID
}

// Protocol is an IP protocol number.
type Protocol uint8

// The protocols that a frontend can carry.
const (
	ICMP Protocol = 1
	TCP  Protocol = 6
	UDP  Protocol = 17
	GRE  Protocol = 47
	ESP  Protocol = 50
	AH   Protocol = 51
	SCTP Protocol = 132
	// AnyProtocol has all ports, and takes what no other frontend of its address does.
	AnyProtocol Protocol = 255
)

var protocolNames = map[Protocol]string{ICMP: "ICMP", TCP: "TCP", UDP: "UDP", GRE: "GRE", ESP: "ESP", AH: "AH", SCTP: "SCTP", AnyProtocol: "L3_DEFAULT"}

func (p Protocol) String() string {
	if name, known := protocolNames[p]; known {
		return name
	}
	return fmt.Sprintf("protocol %d", uint8(p))
}

// PortRange includes both of its ends.
type PortRange struct{ First, Last uint16 }

// Overlaps reports whether the two ranges share a port.
func (r PortRange) Overlaps(other PortRange) bool {
	return r.First <= other.Last && other.First <= r.Last
}

func (r PortRange) String() string {
	if r.First == r.Last {
		return fmt.Sprint(r.First)
	}
	return fmt.Sprintf("%d-%d", r.First, r.Last)
}

// Frontend is where traffic arrives. Exactly one of HTTP, TCP, Passthrough and Mesh
// is set, and no two frontends of a plan share a network, address, protocol and port.
type Frontend struct {
	ID     ID
	Region string // empty if every region serves it
	Zone   string // empty if every zone of the region does
	// Network is where a passthrough frontend's packets arrive. "" is the node's shared one.
	// Each service mesh is a network of its own.
	Network  string
	Address  netip.Addr
	Protocol Protocol
	Ports    []PortRange // a proxy has one range of one port
	Clients  *Clients    // nil admits everyone
	// Guests has the other networks whose clients may reach a passthrough frontend of the shared one.
	Guests   map[string]*Clients
	TLS      *TLS      // of a proxy; nil for none
	Upstream *Upstream // likewise
	Log      LogSource

	HTTP        *HTTPProxy
	TCP         *TCPProxy
	Passthrough *Passthrough
	Mesh        *Mesh
}

// IsProxy reports whether the node itself accepts the frontend's connections.
func (f *Frontend) IsProxy() bool { return f.HTTP != nil || f.TCP != nil }

// TCPProxy joins each of a frontend's connections to one of its own to an endpoint.
type TCPProxy struct {
	Service ID
	// ConnectTimeout limits one attempt to connect to an endpoint.
	ConnectTimeout time.Duration
	// ProxyHeader sends the PROXY protocol's version 1 line before the client's bytes.
	ProxyHeader bool
	// Policy judges each new connection. It may be nil.
	Policy *SecurityPolicy
}
