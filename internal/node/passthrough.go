package node

import (
	"context"
	"slices"
	"strings"

	"turnout/internal/api"
	"turnout/internal/dataplane/passthrough"
	"turnout/internal/plan"
	"turnout/internal/roster"
)

func passthroughOptions(options Options, tunnelKeys *roster.Keys) passthrough.Options {
	engine := passthrough.Options{
		Interfaces: options.Interfaces, XDP: options.XDP, Clsact: options.Clsact,
		Zone: options.Zone, TunnelKey: tunnelKeys.Present, Deferred: true, Log: options.Log,
	}
	if options.BPFFS != "" {
		engine.Pins = passthrough.Pins{Root: options.BPFFS, Owner: options.DataDir.Canonical()}
	}
	return engine
}

// passthroughProbedLocked reports whether every probe of a passthrough service has a verdict.
func (t *traffic) passthroughProbedLocked() bool {
	for _, service := range t.registry.Services() {
		if config := service.View().Config; !config.Proxied {
			for _, probe := range config.Probes() {
				if !t.monitor.Status(probe).Known {
					return false
				}
			}
		}
	}
	return true
}

func (t *traffic) passthroughStatus() *api.PassthroughStatus {
	state := t.passthrough.State()
	if state == (passthrough.State{}) {
		return nil
	}
	return new(api.PassthroughStatus(state))
}

func (t *traffic) crossings() (all []api.Crossing) {
	for _, crossing := range t.passthrough.Crossings() {
		all = append(all, api.Crossing(crossing))
	}
	slices.SortFunc(all, func(a, b api.Crossing) int { return strings.Compare(a.Zone, b.Zone) })
	return all
}

// Flows yields the live passthrough flows of the shown services, until yield returns false.
func (n *node) Flows(ctx context.Context, shown func(service plan.ID) bool, yield func(*api.Flow) bool) error {
	return n.traffic.passthrough.Flows(ctx, shown, func(f passthrough.Flow) bool { return yield(flowStatus(f)) })
}
