package balance

import (
	"context"
	"net/netip"
	"sync/atomic"
	"time"

	"turnout/internal/meter"
	"turnout/internal/orca"
	"turnout/internal/plan"
)

// Endpoint is an endpoint as one View sees it.
type Endpoint struct {
	*plan.Endpoint
	Group plan.ID
	// Index is its place in the view's Endpoints.
	Index   int
	Healthy bool
	// Ejected says that it is healthy, but out for the answers that it gave.
	Ejected bool
	// Weight is what it reported to a service that goes by weights.
	Weight plan.Weight
	// Dial is where to connect. If that is slow or fails, Race is tried too,
	// unless it is invalid.
	Dial, Race netip.AddrPort

	state  *endpointState
	group  *groupState
	config *plan.Group
	in     int  // the index of its group in the view
	barred bool // its ejection hadn't ended, whether or not it could be spared
}

// endpointState lasts from when an endpoint joins a service until it has drained.
type endpointState struct {
	meter  meter.Counter
	open   atomic.Int64
	weight atomic.Uint32 // a fraction of fullWeight
	credit atomic.Uint32

	report     atomic.Pointer[report]
	nextReport atomic.Int64 // in Unix nanoseconds
	answers    answers

	token string
	life  context.Context
	end   context.CancelFunc

	// The registry's goroutine owns the rest.
	healthy      bool
	rampFrom     time.Time // when its slow start began, if it has one
	drainedAt    time.Time // zero until it leaves
	ejectedUntil time.Time
	ejections    int
	smoothed     float64 // its weight by its reports; 0 if unknown
	noted        *report // the latest that a tick has seen
	notedLoad    float64 // an endpoint's load in its group then
}

// Outcome is what a backend made of a request or a connection.
type Outcome uint8

const (
	// Unknown says nothing of the backend, as when the client left.
	Unknown Outcome = iota
	// Success is any answer that isn't one of the errors.
	Success
	// ServerError is a status from 500 up, other than a gateway error.
	ServerError
	// GatewayError is 502, 503 or 504, or no usable answer at all.
	GatewayError
)

// Begin counts a request or a connection that has been given to the endpoint.
// Each needs one End. These and the methods below are safe for concurrent use.
func (e *Endpoint) Begin() {
	e.state.open.Add(1)
	e.group.open.Add(1)
	e.state.meter.Count.Add(1)
	e.group.meter.Count.Add(1)
}

// End undoes Begin.
func (e *Endpoint) End() {
	e.state.open.Add(-1)
	e.group.open.Add(-1)
}

// Meters returns the endpoint's own, and its group's. Begin and Record count all but the bytes.
func (e *Endpoint) Meters() (own, group *meter.Counter) { return &e.state.meter, &e.group.meter }

// In returns its group, unless it is draining.
func (e *Endpoint) In() *plan.Group { return e.config }

// GroupIndex returns the place of its group among the view's, unless it is draining.
func (e *Endpoint) GroupIndex() int { return e.in }

// Open counts what has begun and not ended.
func (e *Endpoint) Open() int { return int(e.state.open.Load()) }

// Life ends when the endpoint has left the service and its time to drain is up.
// It is the same in every view until then.
func (e *Endpoint) Life() context.Context { return e.state.life }

// Token names the endpoint in a strong cookie. It shows no address, and can't
// be made without the registry's key.
func (e *Endpoint) Token() string { return e.state.token }

// report is an endpoint's latest load report, or why that couldn't be read.
type report struct {
	metrics orca.Report
	fault   error
	at      time.Time
}

const (
	// reportEvery is how often a report is worth reading.
	reportEvery = 100 * time.Millisecond
	// reportLife is how long one counts. A group that gets little work reports seldom.
	reportLife = 3 * time.Minute
)

// Report takes a load report: the lower-case name and the value of a field that
// package orca reads. Most calls only look at the clock.
func (e *Endpoint) Report(field string, value []byte) {
	now := time.Now()
	due := e.state.nextReport.Load()
	if now.UnixNano() >= due && e.state.nextReport.CompareAndSwap(due, now.Add(reportEvery).UnixNano()) {
		metrics, fault := orca.Parse(field, string(value))
		e.state.report.Store(&report{metrics, fault, now})
	}
}

// LastReport returns the latest load report that still counts, or why it was unreadable.
func (e *Endpoint) LastReport() (orca.Report, error) {
	if r := e.state.report.Load(); r != nil && time.Since(r.at) < reportLife {
		return r.metrics, r.fault
	}
	return nil, nil
}
