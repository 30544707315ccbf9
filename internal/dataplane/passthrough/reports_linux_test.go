package passthrough

import (
	"bytes"
	"encoding/json"
	"math"
	"net/netip"
	"slices"
	"testing"
	"time"

	"turnout/internal/api"
	"turnout/internal/meter"
	"turnout/internal/plan"
	"turnout/internal/trafficlog"
)

// logged is a flow's entries together: an interval may end at any moment.
type logged struct {
	protocol        plan.Protocol
	from, to        netip.AddrPort
	endpoint, cause string
}

func (p packet) loggedAs(endpoint, cause string) logged {
	return logged{p.protocol, p.from, p.to, endpoint, cause}
}

// entries returns the packets and bytes of the lines from a number on.
func (r *rig) entries(ring *trafficlog.Ring, from uint64) map[logged]meter.Totals {
	text, _, _ := ring.Read(nil, from, math.MaxInt)
	all := map[logged]meter.Totals{}
	for line := range bytes.Lines(text) {
		var entry api.LogEntry
		var sizes struct {
			JSONPayload struct {
				PacketsReceived, BytesReceived uint64 `json:",string"`
			}
		}
		r.must(json.Unmarshal(line, &entry))
		r.must(json.Unmarshal(line, &sizes))
		c := entry.JSONPayload.Connection
		key := logged{
			plan.Protocol(c.Protocol), netip.AddrPortFrom(c.ClientIP, c.ClientPort), netip.AddrPortFrom(c.ServerIP, c.ServerPort),
			entry.JSONPayload.Endpoint, entry.JSONPayload.StatusDetails,
		}
		all[key] = meter.Totals{Count: all[key].Count + sizes.JSONPayload.PacketsReceived, Received: all[key].Received + sizes.JSONPayload.BytesReceived}
	}
	return all
}

// loggedDuring returns what some traffic adds to the sampled entries.
func (r *rig) loggedDuring(traffic func()) map[logged]meter.Totals {
	_, from := r.engine.Logs.Sampled.Bounds()
	traffic()
	r.engine.forwarder.reports.flush(false)
	return r.entries(&r.engine.Logs.Sampled, from)
}

func (r *rig) logging(rate float64, numbers ...int) *plan.Service {
	service := r.service("app", numbers...)
	service.Log, service.Flows.UDP = &plan.Logging{Rate: rate}, plan.Untracked
	return service
}

func (r *rig) sizeOf(p packet) uint64 { return uint64(len(r.frame(p)) - 14) }

func (r *rig) endpointTotals() map[string]meter.Totals {
	r.engine.Meter("app")
	all, view := map[string]meter.Totals{}, r.registry.Lookup("app").View()
	for i := range view.Endpoints {
		own, _ := view.Endpoints[i].Meters()
		all[view.Endpoints[i].Name] = own.Totals()
	}
	return all
}

func TestReports(t *testing.T) {
	everyVariant(t, func(r *rig) {
		r.serve(r.service("app", 1, 2))
		for _, check := range []func(){r.checkExactLoads, r.checkEstimatedLoads, r.checkFlowEntries, r.checkSampling, r.checkDrops, r.checkFullJournal} {
			check()
		}
	})
}

func (r *rig) checkExactLoads() {
	var want map[string]int
	if got := r.loggedDuring(func() { want = tally(r.sendFlows(plan.TCP, flagSYN, 50)) }); len(got) > 0 {
		r.Errorf("a service without logging logged %v", got)
	}
	for name, got := range r.endpointTotals() {
		if n := uint64(want[name]); got != (meter.Totals{Count: n, Received: n * r.sizeOf(r.flow(plan.TCP, 0))}) {
			r.Errorf("%s has %+v after %d packets", name, got, n)
		}
	}
	r.sendFlows(plan.TCP, flagACK, 50)
	r.update(r.service("app", 1, 3))
	if b3, group := r.endpointTotals()["b3"], r.registry.Lookup("app").View().GroupMeter(0).Totals(); b3.Count != 0 || group.Count != 100 {
		r.Errorf("a new endpoint has %+v, and the group that another left has %+v", b3, group)
	}
}

// Two flows take turns, which would hide one from any even stride.
func (r *rig) checkEstimatedLoads() {
	const turns = 100_000
	reached := r.sendFlows(plan.UDP, 0, 50)
	frames := [][]byte{r.frame(r.flow(plan.UDP, slices.Index(reached, "b1"))), r.frame(r.flow(plan.UDP, slices.Index(reached, "b3")))}
	before := r.endpointTotals()
	r.repeat(turns, frames...)
	for name, after := range r.endpointTotals() {
		// Of about 500 samples, 35% is six standard deviations.
		if got := after.Count - before[name].Count; got < turns*65/100 || got > turns*135/100 {
			r.Errorf("%s is said to have had %d of its %d packets", name, got, turns)
		}
	}
}

func (r *rig) checkFlowEntries() {
	want := map[logged]meter.Totals{}
	r.update(r.logging(1, 1, 2))
	got := r.loggedDuring(func() {
		for n := range 20 {
			p := r.flow([]plan.Protocol{plan.TCP, plan.UDP}[n%2], 100+n)
			p.padding = n
			for range n + 1 {
				want[p.loggedAs(r.send(p), "")] = meter.Totals{Count: uint64(n + 1), Received: uint64(n+1) * r.sizeOf(p)}
			}
			r.send(r.errorAbout(p, 8))
		}
		r.update(r.service("app", 3)) // entries still name the endpoints that have gone
		r.send(r.flow(plan.TCP, 200))
	})
	for key, totals := range want {
		if got[key] != totals || len(got) != len(want) {
			r.Fatalf("%+v has %+v, want %+v, in %d flows", key, got[key], totals, len(got))
		}
	}
}

func (r *rig) checkSampling() {
	r.update(r.logging(0.25, 1, 2))
	got := r.loggedDuring(func() {
		r.sendFlows(plan.TCP, flagSYN, 600)
		r.sendFlows(plan.TCP, flagACK, 600)
	})
	for key, totals := range got {
		if totals.Count != 2 {
			r.Fatalf("%+v has %+v: a flow is to be logged whole", key, totals)
		}
	}
	if len(got) < 90 || len(got) > 210 {
		r.Errorf("%d of 600 flows were logged at a rate of 0.25", len(got))
	}
}

func (r *rig) checkDrops() {
	const flood = 2000
	r.update(r.logging(1, 1))
	expired, began := r.flow(plan.TCP, 0), time.Now()
	expired.ttl = 1
	key := expired.loggedAs("b1", "dropped_ttl_expired")
	sampled := r.loggedDuring(func() { r.repeat(flood, r.frame(expired)) })
	if got := r.endpointTotals()["b1"].Errors; sampled[key].Count != flood || got != flood {
		r.Errorf("of %d drops, the endpoint has %d and the log %v", flood, got, sampled)
	}
	most := 5 * uint64(time.Since(began)/time.Second+2)

	r.update(r.service("app"))
	r.expect(r.flow(plan.UDP, 0), dropped)
	var failures map[logged]meter.Totals
	r.eventually("a service that doesn't log has told of a drop", func() bool {
		failures = r.entries(&r.engine.Logs.Failures, 0)
		return failures[r.flow(plan.UDP, 0).loggedAs("", "dropped_no_backend")].Count == 1
	})
	if got := failures[key].Count; got == 0 || got > most {
		r.Errorf("a flood left %d failures, want 1 to %d", got, most)
	}
}

func (r *rig) checkFullJournal() {
	const flows = 100
	reports := r.engine.forwarder.reports
	reports.flush(false)
	reports.journal.mu.Lock()
	reports.journal.size = 8
	reports.journal.mu.Unlock()
	r.update(r.logging(1, 1))
	got := r.loggedDuring(func() {
		if reached := tally(r.sendFlows(plan.TCP, flagSYN, flows)); reached["b1"] != flows {
			r.Errorf("with a full journal, flows reached %v", reached)
		}
	})
	if _, lost := r.engine.Logs.Counts(); lost == 0 || int(lost)+len(got) != flows {
		r.Errorf("of %d flows, %d were logged and %d counted as lost", flows, len(got), lost)
	}
}
