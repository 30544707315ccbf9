package node

import (
	"cmp"
	"context"
	"maps"
	"net/netip"
	"os"
	"path"
	"slices"

	"turnout/internal/api"
	"turnout/internal/balance"
	"turnout/internal/plan"
)

// Ready reports whether the configuration is serving, with every endpoint
// probed once. It stays true through later changes, until the node stops.
func (n *node) Ready() bool { return n.traffic.ready.Load() && !n.stopping.Load() }

// Status reports what the node is serving.
func (n *node) Status() api.Status {
	// The reload is read first, so that the rest is at least as new.
	status := api.Status{Reload: n.lastReload.Load(), Ready: n.Ready(), Frontends: []api.FrontendStatus{}, Services: []api.ServiceStatus{}}
	n.addStanding(&status)
	t := n.traffic
	t.mu.Lock()
	defer t.mu.Unlock()
	status.Revision, status.Drops = max(t.revision, 0), t.passthrough.Drops()
	status.Passthrough, status.CrossZone = t.passthroughStatus(), t.crossings()
	for _, id := range slices.Sorted(maps.Keys(t.frontends)) {
		status.Frontends = append(status.Frontends, t.frontendStatusLocked(t.frontends[id]))
	}
	for _, service := range t.registry.Services() {
		status.Services = append(status.Services, t.serviceStatus(service.View()))
	}
	status.Tunnels = t.tunnelStatusesLocked()
	return status
}

func (n *node) addStanding(status *api.Status) {
	status.Node, status.PID, status.Drained, status.Upgrade = n.mesh.Self.Name, os.Getpid(), n.member.Drained(), n.lastUpgrade.Load()
	status.XDS, status.Cache = n.xdsStatus(), n.cacheStatus()
	if stale := n.control.Stale(); stale != nil {
		status.Stale = &api.Staleness{Since: stale.Since, Cause: stale.Cause.Error()}
	}
	status.Transport = n.traffic.proxies.Transport.Name()
	if shedding := n.traffic.proxies.Pressure.Shedding(); shedding != nil {
		status.Shedding = shedding.Error()
	}
	for _, s := range n.announcer.Statuses() {
		status.Announcements = append(status.Announcements, api.Announcement{
			Address: s.Address, Network: s.Network, By: s.By, Announced: s.Announced, Owner: s.Owner, Problem: s.Problem,
		})
	}
	for _, s := range n.announcer.Sessions() {
		status.BGP = append(status.BGP, api.BGPSession{
			Peer: s.Name, Address: s.Address, Established: s.Established, Since: s.Since, Routes: len(s.Announced), BFD: s.BFD, Problem: s.Problem,
		})
	}
}

// Frontend returns nil for a rule that isn't this node's to serve.
func (n *node) Frontend(id plan.ID) *api.FrontendStatus {
	t := n.traffic
	t.mu.Lock()
	defer t.mu.Unlock()
	if frontend := t.frontends[id]; frontend != nil {
		return new(t.frontendStatusLocked(frontend))
	}
	return nil
}

// Service returns a status without endpoints for a service that isn't serving.
func (n *node) Service(id plan.ID) api.ServiceStatus {
	t := n.traffic
	t.mu.Lock()
	defer t.mu.Unlock()
	if service := t.registry.Lookup(id); service != nil {
		return t.serviceStatus(service.View())
	}
	return api.ServiceStatus{ID: string(id), Name: path.Base(string(id))}
}

// CheckBucket returns why the node can't read a bucket, or nil.
func (n *node) CheckBucket(ctx context.Context, bucket *plan.Bucket) error {
	return n.traffic.http.CheckBucket(ctx, bucket)
}

func (t *traffic) frontendStatusLocked(frontend *plan.Frontend) api.FrontendStatus {
	status := api.FrontendStatus{
		ID: string(frontend.ID), Name: path.Base(string(frontend.ID)),
		Address: frontend.Address.String(), Protocol: frontend.Protocol.String(), Serving: true,
	}
	for _, ports := range frontend.Ports {
		status.Ports = append(status.Ports, ports.String())
	}
	switch {
	case frontend.HTTP != nil:
		status.Kind, status.Counters = "http", t.proxies.Counters(frontend.ID)
	case frontend.TCP != nil:
		status.Kind, status.Counters = "tcp", t.proxies.Counters(frontend.ID)
	case frontend.Mesh != nil:
		status.Kind = "mesh"
	default:
		status.Kind, status.Counters = "passthrough", t.passthrough.Counters(frontend.ID)
	}
	if frontend.TLS != nil {
		status.Kind = map[string]string{"http": "https", "tcp": "ssl"}[status.Kind]
		status.Certificates = t.certificateStatuses(frontend.ID)
	}
	if err := t.failures[frontend.ID]; err != nil {
		status.Serving, status.Error = false, err.Error()
	}
	return status
}

func (t *traffic) serviceStatus(view *balance.View) api.ServiceStatus {
	id := view.Config.ID
	status := api.ServiceStatus{ID: string(id), Name: path.Base(string(id)), Healthy: view.Healthy, Endpoints: []api.EndpointStatus{}}
	unreachable := t.passthrough.Unreachable(id)
	for _, endpoint := range view.Endpoints {
		probed := t.monitor.Summary(endpoint.Endpoint)
		address, probe := cmp.Or(endpoint.Address, endpoint.Fallback), cmp.Or(endpoint.Probe, endpoint.FallbackProbe)
		fallback, failing := secondAddress(&endpoint)
		if endpoint.Note != "" && address.IsValid() && endpoint.Readiness == plan.Ready {
			probed.LastResult += "; " + endpoint.Note
		}
		if lack := t.roster.Lack(id, endpoint.Endpoint); lack != "" {
			probed.LastResult += "; " + lack
		}
		if endpoint.Remote != nil && endpoint.Remote.Via != "" {
			address = netip.AddrPort{} // it is the producer's
		}
		status.Endpoints = append(status.Endpoints, api.EndpointStatus{
			Name: endpoint.Name, Healthy: endpoint.Healthy, Unreachable: unreachable[endpoint.Name],
			Address: address.Addr(), Port: cmp.Or(address.Port(), probe.Target.Port(), endpoint.TargetPort, endpoint.ClientPort),
			Fallback: fallback, Failing: failing,
			Group: string(endpoint.Group), Instance: string(endpoint.Machine), Workload: endpoint.Workload, Terminating: endpoint.Readiness == plan.Terminating,
			Since: probed.Since, Checked: probed.Checked, LastResult: probed.LastResult,
		})
	}
	addBalanceStatus(&status, view)
	addPlacementStatus(&status, view)
	for _, endpoint := range view.Draining {
		status.Draining = append(status.Draining, endpoint.Name)
		if endpoint.Workload != "" {
			status.Leaving = append(status.Leaving, api.EndpointStatus{
				Name: endpoint.Name, Address: endpoint.Address.Addr(), Group: string(endpoint.Group), Workload: endpoint.Workload, LastResult: "is draining",
			})
		}
	}
	return status
}

// secondAddress returns the Fallback and Failing of an endpoint's status.
func secondAddress(e *balance.Endpoint) (fallback, failing netip.Addr) {
	switch {
	case !e.Address.IsValid() || !e.Fallback.IsValid():
		return fallback, failing
	case e.Dial == e.Fallback:
		failing = e.Address.Addr()
	case e.Healthy && !e.Race.IsValid():
		failing = e.Fallback.Addr()
	}
	return e.Fallback.Addr(), failing
}
