package passthrough

import (
	"encoding/binary"
	"net/netip"
	"slices"

	"turnout/internal/balance"
	"turnout/internal/maglev"
	"turnout/internal/plan"
)

// The program can't be asked without being given a packet, which it would count
// and track. So this file repeats the steps of bpf/choose.h, and a test holds the two together.

// Tuple is a flow's packets. Its ports are 0 in a protocol that has none.
type Tuple struct {
	// Network is where they arrive.
	Network     string
	Protocol    plan.Protocol
	Client, VIP netip.AddrPort
}

// Takes reports whether a passthrough frontend has the flow's protocol and port.
// One of AnyProtocol gives way to any other.
func (t Tuple) Takes(f *plan.Frontend) bool {
	if f.Protocol == plan.AnyProtocol {
		return slices.Contains(f.Passthrough.Protocols, t.Protocol)
	}
	return f.Protocol == t.Protocol && slices.ContainsFunc(f.Ports, plan.PortRange{First: t.VIP.Port(), Last: t.VIP.Port()}.Overlaps)
}

// Frontend returns the one of a node's frontends that takes the flow, or nil,
// and the clients that it admits from the flow's network.
func (t Tuple) Frontend(all []*plan.Frontend) (found *plan.Frontend, admitted *plan.Clients) {
	in := func(network string) []*plan.Frontend {
		return slices.DeleteFunc(slices.Clone(all), func(f *plan.Frontend) bool {
			return f.Passthrough == nil || f.Network != network || f.Address.Unmap() != t.VIP.Addr()
		})
	}
	here := in(t.Network)
	if len(here) == 0 {
		here = in("")
	}
	for _, f := range here {
		if f.Passthrough.Parent == "" && t.Takes(f) && (found == nil || found.Protocol == plan.AnyProtocol) {
			found = f
		}
	}
	switch {
	case found == nil:
		return nil, nil
	case found.Network != t.Network && found.Guests[t.Network] == nil:
		return found, &plan.Clients{}
	case found.Network != t.Network:
		return found, found.Guests[t.Network]
	case found.Clients != nil:
		return found, found.Clients
	}
	parent, longest := found.ID, -1
	for _, f := range here {
		if bits := t.longestOf(f.Passthrough.Sources); f.Passthrough.Parent == parent && bits > longest {
			found, longest = f, bits
		}
	}
	return found, nil
}

// longestOf returns the length of the longest prefix that holds the client, or -1.
func (t Tuple) longestOf(prefixes []netip.Prefix) int {
	longest := -1
	for _, prefix := range prefixes {
		if prefix.Contains(t.Client.Addr()) {
			longest = max(longest, prefix.Bits())
		}
	}
	return longest
}

// Zone returns the client's zone, or "" if it has none and takes the node's.
func (t Tuple) Zone(service *plan.Service) (zone string) {
	if service.Flows.Zonal == nil {
		return ""
	}
	longest := -1
	for name, prefixes := range service.Flows.Zonal.Clients {
		if bits := t.longestOf(prefixes); bits > longest {
			zone, longest = name, bits
		}
	}
	return zone
}

// Place returns the endpoint that the flow gets when it is new, or nil. seed is that of Options.
func (t Tuple) Place(placement balance.Placement, policy *plan.FlowPolicy, seed uint64) *balance.Endpoint {
	const subsetSlots = 32
	var names []string
	for _, endpoint := range placement.Endpoints {
		if policy.ByPort && endpoint.ClientPort == t.VIP.Port() {
			return endpoint
		}
		names = append(names, endpoint.Name)
	}
	if policy.ByPort {
		return nil
	}
	table, err := maglev.BuildWeighted(names, placement.Weights, maglev.DefaultSize, seed)
	if err != nil { // it has no endpoint
		return nil
	}
	key := t.key(policy.Hash)
	if policy.Subset {
		key[0] = uint64(key.slot(seed, subsetSlots))
	}
	return placement.Endpoints[table[key.slot(seed, maglev.DefaultSize)]]
}

// flowKey is the words of a flow_key that its family uses.
type flowKey []uint64

// key leaves out what isn't hashed.
func (t Tuple) key(hashed plan.FlowHash) (key flowKey) {
	const icmpv6 = 58
	client := t.Client.Addr().AsSlice()
	text := make([]byte, 8+2*len(client))
	if copy(text[8:], client); hashed < plan.HashSource {
		copy(text[8+len(client):], t.VIP.Addr().AsSlice())
	}
	if hashed < plan.HashAddresses {
		if text[4] = byte(t.Protocol); t.Protocol == plan.ICMP && t.Client.Addr().Is6() {
			text[4] = icmpv6
		}
	}
	if hashed < plan.HashProtocol {
		binary.BigEndian.PutUint32(text, uint32(t.Client.Port())<<16|uint32(t.VIP.Port()))
	}
	for word := range slices.Chunk(text, 8) {
		key = append(key, binary.LittleEndian.Uint64(word))
	}
	return key
}

// slot is hash_key, scaled to n.
func (k flowKey) slot(hash uint64, n uint32) uint32 {
	for _, word := range k {
		hash = (hash ^ word) * 0x9e3779b97f4a7c15
		hash ^= hash >> 32
	}
	return uint32((hash * 0xd6e8feb86659fd93 >> 32) * uint64(n) >> 32)
}

// Entry is a flow's own in the flow table.
type Entry struct {
	Flow
	// Holds says that the flow's next packet would follow it.
	Holds bool
}
