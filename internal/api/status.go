package api

import (
	"net/netip"
	"time"
)

// Status is what a node is serving, and how well.
type Status struct {
	// Revision is the configuration's revision that is serving.
	Revision int64 `json:"revision"`
	Ready    bool  `json:"ready"`
	// Node is its name, and PID the process that is the node now.
	Node string `json:"node,omitempty"`
	PID  int    `json:"pid,omitempty"`
	// Transport names what the proxies' sockets are served by, such as io_uring.
	Transport string `json:"transport,omitempty"`
	// Stale is nil while the node follows its store.
	Stale   *Staleness `json:"stale,omitempty"`
	Drained bool       `json:"drained,omitempty"`
	// Shedding is why new work is being refused.
	Shedding string `json:"shedding,omitempty"`
	// Upgrade is nil until the first SIGUSR2.
	Upgrade       *Upgrade       `json:"upgrade,omitempty"`
	Announcements []Announcement `json:"announcements,omitempty"`
	BGP           []BGPSession   `json:"bgp,omitempty"`
	// XDS is nil without an xDS server.
	XDS *XDSStatus `json:"xds,omitempty"`
	// Cache is what the CDN holds on this node.
	Cache CacheStatus `json:"cache,omitzero"`
	// Reload is nil until the first SIGHUP.
	Reload    *Reload          `json:"reload,omitempty"`
	Frontends []FrontendStatus `json:"frontends"`
	Services  []ServiceStatus  `json:"services"`
	Buckets   []BucketStatus   `json:"buckets,omitempty"`
	// Drops counts, by reason, the dropped packets that belong to no frontend.
	Drops map[string]uint64 `json:"drops,omitempty"`
	// Passthrough is nil while there is no eBPF program.
	Passthrough *PassthroughStatus `json:"passthrough,omitempty"`
	// CrossZone is what passthrough has sent to other zones. A node without a zone has none.
	CrossZone []Crossing `json:"crossZone,omitempty"`
	// Tunnels has the agents that passthrough sends to.
	Tunnels []TunnelStatus `json:"tunnels,omitempty"`
}

// CacheStatus counts what is still arriving too.
type CacheStatus struct {
	Objects     int64 `json:"objects"`
	MemoryBytes int64 `json:"memoryBytes"`
	DiskBytes   int64 `json:"diskBytes"`
}

// PassthroughStatus is how the eBPF program stands in the kernel.
type PassthroughStatus struct {
	Hook string `json:"hook,omitempty"`
	// Pinned is the directory that keeps it forwarding without the process. If there is none, NotPinned says why.
	Pinned    string `json:"pinned,omitempty"`
	NotPinned string `json:"notPinned,omitempty"`
	// Waiting says that packets don't follow this process's configuration yet.
	Waiting bool `json:"waiting,omitempty"`
	// Former says that the program of a former process is forwarding.
	Former bool `json:"former,omitempty"`
	// Problem is why some interface lacks the program.
	Problem string `json:"problem,omitempty"`
}

// Crossing is the clients' packets that a node has sent to the backends of another zone.
type Crossing struct {
	Zone    string `json:"zone"`
	Packets uint64 `json:"packets"`
	Bytes   uint64 `json:"bytes"`
}

// TunnelStatus is what an agent that does passthrough last reported.
type TunnelStatus struct {
	Instance string            `json:"instance"`
	VIPs     []netip.Addr      `json:"vips,omitempty"` // that are in place
	Fault    string            `json:"fault,omitempty"`
	Counters map[string]uint64 `json:"counters,omitempty"`
}

// Reload is the last time that the files were read again.
type Reload struct {
	Count int       `json:"count"` // since the node started
	Time  time.Time `json:"time"`
	Error string    `json:"error,omitempty"` // why they were refused
}

// FrontendStatus is the state of one forwarding rule.
type FrontendStatus struct {
	ID       string            `json:"id"`
	Name     string            `json:"name"`
	Kind     string            `json:"kind"` // "http", "https", "tcp", "ssl", "passthrough" or "mesh"
	Address  string            `json:"address"`
	Protocol string            `json:"protocol"`
	Ports    []string          `json:"ports"`
	Serving  bool              `json:"serving"`
	Error    string            `json:"error,omitempty"` // why it isn't serving
	Counters map[string]uint64 `json:"counters,omitempty"`

	Certificates []CertificateStatus `json:"certificates,omitempty"`
}

// CertificateStatus is the pair that a rule shows for one of its certificates.
type CertificateStatus struct {
	ID      string    `json:"id"`
	Names   []string  `json:"names,omitempty"`
	Expires time.Time `json:"expires,omitzero"` // zero while there is no pair
	Expired bool      `json:"expired,omitempty"`
	// Error says why a newer pair couldn't be loaded or issued.
	Error string `json:"error,omitempty"`
	// Managed is nil unless ACME issues the certificate.
	Managed *ManagedStatus `json:"managed,omitempty"`
}

// ManagedStatus is how far a managed certificate has come, in Google's words.
type ManagedStatus struct {
	Status  string            `json:"status"`
	Domains map[string]string `json:"domainStatus"`
	// Cause says why the last order failed, or why none is placed.
	Cause string `json:"cause,omitempty"`
	// NextOrder is when it is renewed or tried again, if that is settled.
	NextOrder time.Time `json:"nextOrder,omitzero"`
}

// ServiceStatus is the state of one backend service.
type ServiceStatus struct {
	ID        string           `json:"id"`
	Name      string           `json:"name"`
	Healthy   int              `json:"healthy"`
	Endpoints []EndpointStatus `json:"endpoints"`
	// FailedOver says that backups take the new flows of an address family.
	FailedOver bool `json:"failedOver,omitempty"`
	// WeightsIgnored says that shares are equal, since an endpoint reports no valid weight.
	WeightsIgnored bool `json:"weightsIgnored,omitempty"`
	// Draining names the endpoints that have left, but keep their flows.
	Draining []string `json:"draining,omitempty"`
	// Leaving says more of those of them that a label selected.
	Leaving []EndpointStatus `json:"leaving,omitempty"`
	// Groups, counted in Unit, are shown where a proxy has several to choose from, or custom metrics.
	Groups []GroupStatus `json:"groups,omitempty"`
	Unit   string        `json:"unit,omitempty"`
}

// GroupStatus is how full a group is, or one zone of a regional group.
type GroupStatus struct {
	ID   string `json:"id"`
	Zone string `json:"zone,omitempty"`
	// Capacity is nil while no limit is known.
	Capacity *float64 `json:"capacity"`
	Load     float64  `json:"load"`
	// Share is the fraction of new work that it gets.
	Share float64 `json:"share"`
	// Drained says that the automatic drain has taken its capacity.
	Drained bool               `json:"drained,omitempty"`
	Metrics map[string]float64 `json:"metrics,omitempty"`
}

// EndpointStatus is the health of one endpoint, as the data planes see it.
type EndpointStatus struct {
	Name       string     `json:"name"`
	Address    netip.Addr `json:"address"`
	Port       uint16     `json:"port,omitempty"` // for passthrough, the one that is probed or mapped to
	Group      string     `json:"group"`
	Instance   string     `json:"instance,omitempty"`
	Healthy    bool       `json:"healthy"`
	Since      time.Time  `json:"since,omitzero"`
	Checked    time.Time  `json:"checked,omitzero"`
	LastResult string     `json:"lastResult"`
	// Fallback is set for an endpoint that is tried at two addresses. Failing is
	// then the one that fails its probe while the other keeps the endpoint healthy.
	Fallback netip.Addr `json:"fallback,omitzero"`
	Failing  netip.Addr `json:"failing,omitzero"`
	// Workload is the instance or the pod that a label selected. Terminating says that a pod only finishes its connections.
	Workload    string `json:"workload,omitempty"`
	Terminating bool   `json:"terminating,omitempty"`
	// Unreachable says why passthrough can't deliver packets to the endpoint.
	Unreachable string `json:"unreachable,omitempty"`
	// Backup says that it serves only after a failover.
	Backup bool `json:"backup,omitempty"`
	// ClientPort is the port that a port mapping leads here.
	ClientPort uint16 `json:"clientPort,omitempty"`
	// A service that goes by weights shows a Weight, or else a WeightError by Google's name for it.
	Weight      *float32 `json:"weight,omitempty"`
	WeightError string   `json:"weightError,omitempty"`
	// Ejected says that outlier detection has taken it out, though it is healthy.
	Ejected bool `json:"ejected,omitempty"`
	// Open counts its proxied requests and connections.
	Open int `json:"open,omitempty"`
	// ReportFault says why its last load report couldn't be read.
	ReportFault string `json:"reportFault,omitempty"`
}
