package main

import (
	"encoding/binary"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"time"

	"turnout/internal/balance"
	"turnout/internal/dataplane/passthrough"
	"turnout/internal/lab"
	"turnout/internal/networks"
	"turnout/internal/plan"
	"turnout/internal/tunnel"
)

const (
	serviceID = "service"
	port      = 80
)

var hookNames = map[bool]string{false: "tcx", true: "XDP"}

// workload is what an engine is given to balance.
type workload struct {
	xdp      bool
	protocol plan.Protocol
	// rules have consecutive addresses from firstVIP, and share one service.
	firstVIP netip.Addr
	rules    int
	backends []netip.Addr
	agents   bool
	log      *plan.Logging
}

func ruleID(n int) plan.ID { return plan.ID(fmt.Sprint("rule-", n)) }

// startEngine balances a workload, with flow tracking on.
func startEngine(l *lab.Lab, w workload) (*passthrough.Engine, error) {
	var group plan.Group
	for i, address := range w.backends {
		endpoint := plan.Endpoint{Name: address.String(), Address: netip.AddrPortFrom(address, 0)}
		if w.agents {
			endpoint.Tunnel, endpoint.Joined = address, time.Unix(int64(i), 0)
		}
		group.Endpoints = append(group.Endpoints, endpoint)
	}
	change := plan.Change{Services: []*plan.Service{{
		ID: serviceID, Groups: []plan.Group{group}, Log: w.log,
		Flows: plan.FlowPolicy{TCP: plan.Persistent, UDP: plan.WhileHealthy, IdleTimeout: 10 * time.Minute},
	}}}
	for n, vip := range consecutive(w.firstVIP, w.rules) {
		change.Frontends = append(change.Frontends, &plan.Frontend{
			ID: ruleID(n), Address: vip, Protocol: w.protocol, Ports: []plan.PortRange{{First: port, Last: port}},
			Passthrough: &plan.Passthrough{Service: serviceID},
		})
	}
	update := balance.NewRegistry(nil).Apply(change)
	engine := passthrough.New(passthrough.Options{
		Interfaces: networks.OnlyShared(lab.Interface), XDP: w.xdp,
		TunnelKey: func(vip netip.Addr) tunnel.Key { return tunnel.NewKey(nil, vip, 1) },
	})
	if err := l.Balancer.Do(func() error {
		for _, err := range engine.Apply(update) {
			return err
		}
		return nil
	}); err != nil {
		_ = engine.Close()
		return nil, fmt.Errorf("starting on %s: %w", hookNames[w.xdp], err)
	}
	return engine, nil
}

func consecutive(first netip.Addr, count int) []netip.Addr {
	addresses := make([]netip.Addr, count)
	for i := range addresses {
		addresses[i], first = first, first.Next()
	}
	return addresses
}

// frame is a 64-byte frame from the client to a VIP: a TCP ACK, or a UDP
// datagram without a checksum.
func frame(l *lab.Lab, to net.HardwareAddr, vip netip.Addr, protocol plan.Protocol, sourcePort uint16) []byte {
	const size, ipSize = 50, 20
	ip := slices.Concat([]byte{0x45, 0, 0, size, 0, 0, 0x40, 0, 64, byte(protocol), 0, 0}, l.Client.IPv4.AsSlice(), vip.AsSlice())
	var sum uint32
	for word := range slices.Chunk(ip, 2) {
		sum += uint32(binary.BigEndian.Uint16(word))
	}
	binary.BigEndian.PutUint16(ip[10:], ^uint16(sum%0xffff))

	transport := make([]byte, size-ipSize)
	binary.BigEndian.PutUint16(transport, sourcePort)
	binary.BigEndian.PutUint16(transport[2:], port)
	if protocol == plan.TCP {
		transport[12], transport[13] = 5<<4, 0x10
	} else {
		transport[5] = size - ipSize
	}
	return slices.Concat([]byte(to), l.Router.MAC, []byte{0x08, 0x00}, ip, transport)
}
