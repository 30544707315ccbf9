package passthrough

import (
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"

	"turnout/internal/balance"
	"turnout/internal/plan"
	"turnout/internal/trafficlog"
)

// Engine serves the passthrough frontends of a node.
type Engine struct {
	// Logs gets the entries of flows and drops. It may be replaced before the first Apply.
	Logs *trafficlog.Log

	options Options
	// flowBuckets lets a test fill the flow table.
	flowBuckets uint32

	mu        sync.RWMutex
	forwarder *forwarder // nil until the first frontend
	// wanted has every passthrough frontend, and says whether the forwarder has been given it.
	wanted map[plan.ID]bool
	// informed says that the updates so far make up the whole state.
	informed bool
	// former says, while there is no forwarder, that a former process's program forwards in its place.
	former bool
	// swept says that a former process's pins have been dealt with.
	swept  bool
	closed bool
}

// New returns an engine that loads nothing, and needs no privilege, until it
// is given a passthrough frontend.
func New(options Options) *Engine {
	if options.Log == nil {
		options.Log = slog.New(slog.DiscardHandler)
	}
	return &Engine{Logs: trafficlog.New(""), options: options, wanted: map[plan.ID]bool{}, informed: !options.Deferred}
}

// Apply follows an update, and returns the frontends that it leaves unserved:
// those of the update, and any whose service could not be updated. Each stays
// so until a later update brings it again.
func (e *Engine) Apply(update balance.Update) map[plan.ID]error {
	e.mu.Lock()
	defer e.mu.Unlock()
	failed := map[plan.ID]error{}
	wanted := slices.DeleteFunc(slices.Clone(update.Frontends), func(f *plan.Frontend) bool { return f.Passthrough == nil })
	for _, id := range update.RemovedFrontends {
		delete(e.wanted, id)
	}
	for _, frontend := range update.Frontends {
		delete(e.wanted, frontend.ID)
	}
	if len(wanted) > 0 {
		err := e.attach()
		for _, frontend := range wanted {
			if e.wanted[frontend.ID] = err == nil; err != nil {
				failed[frontend.ID] = err
			}
		}
		if err != nil {
			wanted = nil
		}
	}
	if e.forwarder != nil {
		if err := e.forwarder.apply(update, wanted, failed); err != nil {
			e.options.Log.Error("passthrough could not remove what is no longer used", "error", err)
		}
	}
	e.settle()
	return failed
}

// TakeOver tells a Deferred engine that it has been given the whole plan, and a
// verdict on every endpoint. If its program can't be loaded, a former one stays.
func (e *Engine) TakeOver() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.informed = true
	e.settle()
}

// settle replaces or removes what a former process left, once that is safe.
func (e *Engine) settle() {
	switch f := e.forwarder; {
	case !e.informed || e.closed:
	case f != nil:
		if !f.serving && !slices.Contains(slices.Collect(maps.Values(e.wanted)), false) {
			f.serve()
		}
	case len(e.wanted) == 0 && !e.swept && e.options.Pins.Owner != "":
		found, err := e.options.Pins.Detach()
		if e.swept = true; found && err != nil {
			e.options.Log.Error("passthrough has no rule, and could not remove what a former process left; run turnout detach", "error", err)
		} else if e.former = false; found {
			e.options.Log.Info("passthrough has no rule, and has removed what a former process left")
		}
	}
}

// State is the zero value while there is no program. It is safe for concurrent use.
func (e *Engine) State() State {
	e.mu.RLock()
	defer e.mu.RUnlock()
	if e.forwarder == nil {
		return State{Former: e.former}
	}
	return e.forwarder.state()
}

func (e *Engine) attach() (err error) {
	if e.closed {
		return errors.New("the node is stopping")
	}
	if e.forwarder == nil {
		if e.forwarder, err = openForwarder(e.options, e.Logs, e.flowBuckets); err != nil {
			e.former = e.options.Pins.forwarding()
			return err
		}
	}
	return e.forwarder.attach()
}

// Counters returns a frontend's totals since it was first served, or nil if it
// is not served. It is safe for concurrent use.
func (e *Engine) Counters(id plan.ID) map[string]uint64 {
	e.mu.RLock()
	defer e.mu.RUnlock()
	if e.forwarder == nil || e.forwarder.frontends.all[id] == nil {
		return nil
	}
	return e.readCounters(e.forwarder.frontends.all[id].index, frontendCounters)
}

// Drops counts, by reason, the dropped packets that belong to no frontend. It
// is nil until the program is loaded, and safe for concurrent use.
func (e *Engine) Drops() map[string]uint64 {
	e.mu.RLock()
	defer e.mu.RUnlock()
	if e.forwarder == nil {
		return nil
	}
	return e.readCounters(noFrontend, nodeCounters)
}

func (e *Engine) readCounters(index uint16, names map[bpfCounter]string) map[string]uint64 {
	counters, err := e.forwarder.kernel.readCounters(index, names)
	if err != nil {
		e.options.Log.Error("passthrough could not read its counters", "error", err)
	}
	return counters
}

// Unreachable says, by name, why packets can't be delivered to some of a
// service's endpoints. It is safe for concurrent use.
func (e *Engine) Unreachable(service plan.ID) map[string]string {
	e.mu.RLock()
	defer e.mu.RUnlock()
	if e.forwarder == nil {
		return nil
	}
	problems := map[string]string{}
	for _, pool := range e.forwarder.pools.of(service) {
		for key, member := range pool.members {
			if member.lacksAgent() && member.isPod {
				problems[key.name] = "a pod is reached through turnout-agent on its node, which has none"
			} else if member.lacksAgent() {
				problems[key.name] = "its port differs from the client's, and translating that takes turnout-agent on its machine"
			} else if problem := e.forwarder.hops.problem(member.hop); problem != "" {
				problems[key.name] = problem
			}
		}
	}
	return problems
}

// Rekey has tunnels use the keys that Options.TunnelKey gives now.
func (e *Engine) Rekey() {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.forwarder == nil {
		return
	}
	if err := e.forwarder.frontends.addresses.rekey(); err != nil {
		e.options.Log.Error("passthrough could not change its tunnels' keys", "error", err)
	}
}

// Close ends all forwarding, unless the program is pinned.
func (e *Engine) Close() error {
	e.mu.Lock()
	defer e.mu.Unlock()
	forwarder := e.forwarder
	e.forwarder, e.closed = nil, true
	if forwarder == nil {
		return nil
	}
	return forwarder.close()
}
