// Package balance joins the plan with health and load, and picks endpoints.
//
// One goroutine owns a Registry. It publishes a View of each service when the
// plan or health changes, and a few times a second has the planner share the
// demand among the view's groups. A pick draws a group by those shares, then an
// endpoint by the service's policy. It takes no lock and allocates nothing.
package balance

import (
	"sync/atomic"
	"time"

	"turnout/internal/meter"
	"turnout/internal/plan"
	"turnout/internal/planner"
)

// Service is a service's identity, which outlives any one plan. A data plane
// may keep the pointer; after removal it goes on answering with its last view.
type Service struct {
	ID   plan.ID
	view atomic.Pointer[View]
	turn atomic.Uint64 // kept across views, so that a change favours no group

	// The registry's goroutine owns the rest.
	endpoints    map[string]*endpointState
	groups       map[groupKey]*groupState
	servingSince time.Time        // zero while no endpoint is healthy
	lastSweep    time.Time        // for outliers
	elsewhere    []planner.Demand // of the other nodes and the mesh's clients, by zone
	told         Usage
	toldAt       time.Time
}

// View returns the current state. It is safe for concurrent use and never nil.
func (s *Service) View() *View { return s.view.Load() }

// View is one state of a service. Its fields never change.
type View struct {
	Config *plan.Service
	// Endpoints holds every endpoint, sorted by name.
	Endpoints []Endpoint
	// Eligible holds those that take new work, sorted by name: the healthy
	// ones, or else what the service's last resort says.
	Eligible []*Endpoint
	// Draining holds those that have left the service, but keep their connections.
	Draining []Endpoint
	// Healthy counts the healthy endpoints.
	Healthy int
	// Weighted says that the endpoints' weights apply.
	Weighted bool

	turn    *atomic.Uint64
	groups  []groupView // as in Config.Groups
	split   atomic.Pointer[split]
	byToken map[string]*Endpoint
	byPlace map[place]*Endpoint
}

// groupKey identifies a group, or one zone of a regional one.
type groupKey struct {
	id   plan.ID
	zone string
}

// groupView is a group as one View sees it.
type groupView struct {
	*groupState
	config   *plan.Group
	members  []*Endpoint
	eligible []*Endpoint
	states   []*endpointState // of eligible, a cache miss nearer
	table    []uint16         // for a policy that hashes: indexes into eligible
	usable   int              // endpoints that could serve, in this node's subset or not
}

// GroupMeter returns that of one of Config.Groups.
func (v *View) GroupMeter(index int) *meter.Counter { return &v.groups[index].meter }
