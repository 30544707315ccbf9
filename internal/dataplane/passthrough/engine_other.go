//go:build !linux

package passthrough

import (
	"context"
	"fmt"
	"runtime"

	"turnout/internal/balance"
	"turnout/internal/plan"
	"turnout/internal/trafficlog"
)

// Engine refuses every passthrough frontend: eBPF needs Linux.
type Engine struct {
	// Logs gets no entry.
	Logs *trafficlog.Log
}

// New returns an engine that serves nothing.
func New(Options) *Engine { return &Engine{} }

// Apply fails each passthrough frontend of the update.
func (*Engine) Apply(update balance.Update) map[plan.ID]error {
	failed := map[plan.ID]error{}
	for _, frontend := range update.Frontends {
		if frontend.Passthrough != nil {
			failed[frontend.ID] = fmt.Errorf("passthrough needs Linux, and this machine runs %s; serve this rule from a Linux node", runtime.GOOS)
		}
	}
	return failed
}

// Counters returns nil, since no frontend is served.
func (*Engine) Counters(plan.ID) map[string]uint64 { return nil }

// Drops returns nil, since no packet is seen.
func (*Engine) Drops() map[string]uint64 { return nil }

// Meter has nothing to add.
func (*Engine) Meter(plan.ID) {}

// Crossings returns nil, since no packet is sent.
func (*Engine) Crossings() []Crossing { return nil }

// Unreachable returns nil, since no service is served.
func (*Engine) Unreachable(plan.ID) map[string]string { return nil }

// Close does nothing.
func (*Engine) Close() error { return nil }

// TakeOver has nothing to take.
func (*Engine) TakeOver() {}

// State is that of no program.
func (*Engine) State() State { return State{} }

// Flows yields none.
func (*Engine) Flows(context.Context, func(plan.ID) bool, func(Flow) bool) error { return nil }

// Detach finds nothing, since nothing can have been attached.
func (Pins) Detach() (bool, error) { return false, nil }

// Owners returns none.
func Owners(string) []string { return nil }

// Rekey has no tunnel to change.
func (*Engine) Rekey() {}

// TryLoading has nothing to try: no engine here forwards.
func TryLoading(bool) error { return nil }
