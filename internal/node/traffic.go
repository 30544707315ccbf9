package node

import (
	"context"
	"log/slog"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"turnout/internal/api"
	"turnout/internal/balance"
	"turnout/internal/dataplane/front"
	"turnout/internal/dataplane/httpproxy"
	"turnout/internal/dataplane/passthrough"
	"turnout/internal/dataplane/tcpproxy"
	"turnout/internal/dataplane/xds"
	"turnout/internal/fleet"
	"turnout/internal/health"
	"turnout/internal/mesh"
	"turnout/internal/netio"
	"turnout/internal/plan"
	"turnout/internal/pressure"
	"turnout/internal/resolve"
	"turnout/internal/roster"
	"turnout/internal/wake"
)

// retryEvery is how often a frontend that can't serve is tried again.
const retryEvery = time.Second

// traffic keeps the data planes in step with the plan and with health. One
// goroutine, in run, makes every change.
type traffic struct {
	log         *slog.Logger
	name        string
	zone        string // empty to serve every zone's and region's frontends
	monitor     *health.Monitor
	proxies     *front.Server
	http        *httpproxy.Proxy
	tcp         *tcpproxy.Proxy
	passthrough *passthrough.Engine
	xds         *xds.Server // nil if the node has none; set before run
	ready       atomic.Bool
	tunnelKeys  *roster.Keys
	// These are set before run. moved is raised when the node's standing may have changed.
	managed func(certificate plan.ID) *api.ManagedStatus
	moved   wake.Signal
	applied func()

	// offer owns latest, and hands changes to run through queue.
	latest map[plan.ID]*plan.Service
	queue  chan offered
	done   chan struct{} // closed when run returns

	mu         sync.Mutex // run holds it to write the fields below
	registry   *balance.Registry
	reports    probeReports
	remotes    *remotes
	roster     *roster.Roster
	frontends  map[plan.ID]*plan.Frontend
	failures   map[plan.ID]error
	revision   int64 // -1 until the first change is applied
	tookOver   bool  // passthrough has been told that it knows the whole state
	withheld   bool  // a former process still has passthrough
	version    int   // counts the changes to frontends and failures
	draining   draining
	unreported map[plan.ID]bool // the services that have changed since the last report; nil for a single node
	updated    chan struct{}    // closed and replaced after each update of the data planes
}

// offered is a change whose probes are running, but which isn't serving yet.
type offered struct {
	revision int64
	change   plan.Change
	anywhere []*plan.Frontend // of every zone, since an agent may ask any node for its duty
	replaced []*plan.Service  // to release once it serves
	trials   []*plan.Service  // probed for the warm-up alone
	deadline time.Time        // of its warm-up
}

func newTraffic(options Options, nodes *mesh.Mesh, cookieKey []byte, tunnelKeys *roster.Keys) *traffic {
	monitor := health.NewMonitor(options.Log, options.Interfaces)
	registry := balance.NewRegistry(func(probe plan.Probe) bool { return monitor.Status(probe).Healthy })
	registry.Zone, registry.CookieKey = options.Zone, cookieKey
	registry.Weights = func(probe plan.Probe) plan.Weight { return monitor.Status(probe).Weight }
	gauge := new(pressure.Gauge)
	proxies := front.NewServer(options.Log, netio.New(netio.Options{Spares: gauge.Spares, NoRing: netio.RingIsOff()}))
	proxies.Pressure = gauge
	guard := ownRanges(options.Log)
	http, tcp := httpproxy.New(proxies, resolve.NewCache(resolve.ThisSystem, guard)), tcpproxy.New(proxies)
	proxies.Add(http, tcp)
	t := &traffic{
		log: options.Log, name: nodes.Self.Name, zone: options.Zone, monitor: monitor, tunnelKeys: tunnelKeys,
		applied: func() {}, draining: newDraining(nodes),
		proxies: proxies, http: http, tcp: tcp,
		passthrough: passthrough.New(passthroughOptions(options, tunnelKeys)),
		latest:      map[plan.ID]*plan.Service{},
		queue:       make(chan offered, 1024),
		done:        make(chan struct{}),
		registry:    registry,
		roster:      roster.New(tunnelKeys),
		reports:     probeReports{monitor: monitor, services: map[plan.ID]*balance.Service{}},
		frontends:   map[plan.ID]*plan.Frontend{},
		failures:    map[plan.ID]error{},
		revision:    -1,
		updated:     make(chan struct{}),
	}
	registry.Lack = t.roster.Lack
	if monitor.Share(nodes); !nodes.IsAlone() {
		registry.Fleet, t.unreported = fleet.NewDemand(nodes), map[plan.ID]bool{}
	}
	t.remotes = newRemotes(resolve.NewWatcher(resolve.ThisSystem, guard, options.Log), guard, monitor, t.listensAt)
	return t
}

// offer starts a change's probes and queues it. Calls must not overlap.
func (t *traffic) offer(revision int64, change plan.Change) {
	next := offered{revision: revision, change: t.ownPart(change), anywhere: change.Frontends, deadline: time.Now().Add(longestWarmUp)}
	for _, service := range change.Services {
		t.monitor.Retain(service, t.latest[service.ID])
		t.remotes.names.Retain(service)
		next.replaced = append(next.replaced, t.latest[service.ID])
		t.latest[service.ID] = service
	}
	for _, id := range change.RemovedServices {
		next.replaced = append(next.replaced, t.latest[id])
		delete(t.latest, id)
	}
	select {
	case t.queue <- next:
	case <-t.done:
	}
}

// ownPart leaves out the frontends of other regions and zones.
func (t *traffic) ownPart(change plan.Change) plan.Change {
	all := change.Frontends
	change.Frontends = nil
	for _, frontend := range all {
		if t.zone == "" || frontend.Region == "" || frontend.Region == plan.RegionOf(t.zone) && (frontend.Zone == "" || frontend.Zone == t.zone) {
			change.Frontends = append(change.Frontends, frontend)
		}
	}
	return change
}

// run serves until ctx ends.
func (t *traffic) run(ctx context.Context) {
	defer close(t.done)
	defer t.ready.Store(false)
	retry := time.NewTicker(retryEvery)
	defer retry.Stop()
	tick := time.NewTicker(balance.TickEvery)
	defer tick.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case next := <-t.queue:
			t.warmUp(ctx, &next)
			t.apply(next)
			t.followHealth()
		case <-t.monitor.Changed():
			t.followHealth()
		case <-t.remotes.names.Changed():
			t.followHealth()
		case <-t.roster.Changed():
			t.followHealth()
		case <-retry.C:
			t.retryFailed()
		case <-tick.C:
			t.tick()
			if t.remotes.waiting() {
				t.followHealth()
			}
		}
	}
}

func (t *traffic) warmUp(ctx context.Context, next *offered) {
	ctx, cancel := context.WithDeadline(ctx, next.deadline)
	defer cancel()
	waitWhile := func(busy func(*plan.Service) bool, service *plan.Service) {
		for ctx.Err() == nil && busy(service) {
			select {
			case <-t.monitor.Changed():
			case <-t.remotes.names.Changed():
			case <-ctx.Done():
			}
			t.followHealth()
		}
	}
	for _, service := range next.change.Services {
		if hasRemotes(service) {
			waitWhile(t.remotes.names.Resolving, service)
			service = t.remotes.settle(service)
			next.trials = append(next.trials, service)
		}
		waitWhile(t.monitor.Warming, service)
	}
}

func (t *traffic) apply(next offered) {
	t.mu.Lock()
	defer t.mu.Unlock()
	// This comes first, so that no endpoint leads to a frontend that may yet fail to listen.
	next.change = t.remotes.adopt(next.change)
	for _, id := range next.change.RemovedFrontends {
		delete(t.frontends, id)
		delete(t.failures, id)
	}
	for _, frontend := range next.change.Frontends {
		t.frontends[frontend.ID] = frontend
		delete(t.failures, frontend.ID)
	}
	t.roster.FollowFrontends(plan.Change{Frontends: next.anywhere, RemovedFrontends: next.change.RemovedFrontends})
	t.revision = next.revision
	t.updateLocked(t.registry.Apply(next.change))
	t.roster.Start()
	t.followAgentsLocked()
	t.reports.follow(next.change, t.registry)
	t.followFrontendsLocked(next.change.Frontends)
	for _, service := range next.replaced {
		t.monitor.Release(service)
		t.remotes.names.Release(service)
	}
	for _, service := range next.trials {
		t.monitor.Release(service)
	}
	for i := 0; t.unreported != nil && i < len(next.change.Services); i++ {
		t.unreported[next.change.Services[i].ID] = true
	}
	t.moved.Raise()
	t.applied()
}

func (t *traffic) followHealth() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.followNamesLocked()
	t.followAgentsLocked()
	// This is asked before Take, so that the views have every verdict that it counts.
	probed := !t.tookOver && t.revision >= 0 && t.passthroughProbedLocked()
	services, allKnown := t.monitor.Take()
	if len(services) > 0 {
		t.updateLocked(t.registry.Refresh(services...))
	}
	if !t.withheld && (probed || !t.tookOver && t.revision >= 0 && allKnown) {
		t.passthrough.TakeOver()
		t.tookOver = true
		t.updateLocked(t.registry.Refresh()) // wakes those who wait for it
		t.moved.Raise()
	}
	if !t.ready.Load() && allKnown && t.revision >= 0 && t.remotes.known() {
		if t.ready.Store(true); t.xds != nil {
			t.xds.Open()
		}
		t.moved.Raise()
		t.log.Info("ready", "revision", t.revision)
	}
}

func (t *traffic) retryFailed() {
	t.mu.Lock()
	defer t.mu.Unlock()
	var change plan.Change
	for id := range t.failures {
		change.Frontends = append(change.Frontends, t.frontends[id])
	}
	if change.Frontends != nil {
		t.updateLocked(t.registry.Apply(change))
		t.followFrontendsLocked(change.Frontends)
	}
}

func (t *traffic) tick() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.reports.handOver()
	if stale := t.registry.Tick(); stale != nil {
		t.updateLocked(t.registry.Refresh(stale...))
	}
	if t.xds != nil {
		t.xds.Tick()
	}
}

// updateLocked hands an update to the data planes, and notes which frontends
// started or failed.
func (t *traffic) updateLocked(update balance.Update) {
	close(t.updated)
	t.updated = make(chan struct{})
	t.roster.FollowServices(update)
	failed := map[plan.ID]error{}
	maps.Copy(failed, t.proxies.Apply(update))
	maps.Copy(failed, t.followMeshLocked(update))
	if t.draining.follow(update); !t.withheld {
		maps.Copy(failed, t.passthrough.Apply(update))
	}
	if t.version == 0 || len(failed)+len(update.Frontends)+len(update.RemovedFrontends) > 0 {
		t.version++
		t.moved.Raise()
	}
	for id, err := range failed {
		if old := t.failures[id]; old == nil || old.Error() != err.Error() {
			t.log.Error("forwarding rule can't serve", "rule", id, "error", err)
		}
		t.failures[id] = err
	}
	for _, frontend := range update.Frontends {
		if failed[frontend.ID] == nil && (frontend.Passthrough == nil || !t.withheld) {
			delete(t.failures, frontend.ID)
			t.log.Info("forwarding rule is serving", "rule", frontend.ID, "address", frontend.Address, "protocol", frontend.Protocol, "ports", frontend.Ports)
		}
	}
}

// drain lets requests finish until ctx ends, then frees everything. run must
// have returned.
func (t *traffic) drain(ctx context.Context) error {
	defer t.monitor.Close()
	defer t.http.Cache.Close()
	defer t.remotes.names.Close()
	if err := t.proxies.Shutdown(ctx); err != nil {
		t.log.Warn("closed the connections that were still in use", "error", err)
	}
	return t.passthrough.Close()
}
