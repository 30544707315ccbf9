package passthrough

import (
	"fmt"

	"turnout/internal/balance"
	"turnout/internal/meter"
	"turnout/internal/plan"
)

// metering joins a backend's load in the kernel to the meters of its endpoint and its group.
type metering struct {
	own, group *meter.Counter
	metered    bpfLoad // what they have been given
}

// Meter brings the meters of a service's endpoints and groups up to date. Under
// load their packets and bytes are estimates. It is safe for concurrent use.
func (e *Engine) Meter(service plan.ID) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.forwarder == nil {
		return
	}
	for _, pool := range e.forwarder.pools.of(service) {
		for _, member := range pool.members {
			if err := e.forwarder.pools.backends.meter(member); err != nil {
				e.options.Log.Error("passthrough could not read its counters", "error", err)
				return
			}
		}
	}
}

func (b *backends) meter(target *backend) error {
	if target.own == nil {
		return nil
	}
	var load bpfLoad
	if err := b.kernel.Loads.Lookup(uint32(target.index()), &load); err != nil {
		return fmt.Errorf("reading an endpoint's load: %w", err)
	}
	for _, counter := range []*meter.Counter{target.own, target.group} {
		counter.Count.Add(load.Packets - target.metered.Packets)
		counter.Received.Add(load.Bytes - target.metered.Bytes)
		counter.Errors.Add(load.Drops - target.metered.Drops)
	}
	target.metered = load
	return nil
}

// meterAs leaves the load so far with the group that the backend was in.
func (b *backends) meterAs(target *backend, endpoint *balance.Endpoint) (err error) {
	if own, group := endpoint.Meters(); own != target.own || group != target.group {
		err = b.meter(target)
		target.own, target.group = own, group
	}
	return err
}

// clearLoad hands over what is left, and readies the entry for its next user.
func (b *backends) clearLoad(target *backend) error {
	if err := b.meter(target); err != nil {
		return err
	}
	return put(b.kernel.Loads, target.index(), bpfLoad{})
}
