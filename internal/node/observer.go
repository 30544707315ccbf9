package node

import (
	"context"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"turnout/internal/meter"
	"turnout/internal/plan"
	"turnout/internal/tracing"
	"turnout/internal/trafficlog"
)

// The values of Options.TrafficLog that name no file.
const (
	LogToStdout = "-"
	LogNowhere  = "none"
)

// observer keeps what a node tells of its traffic. Its lock is taken before the traffic's.
type observer struct {
	traffic *traffic
	log     *trafficlog.Log
	tracer  *tracing.Tracer

	mu    sync.Mutex
	steps int       // that have been sampled
	at    time.Time // when the last one was
	// packets stand for the meters that passthrough keeps in the kernel, by frontend.
	packets map[plan.ID]*meter.Path
	// rates are those of the services whose load no planner follows.
	rates map[plan.ID]rate
}

type rate struct {
	count     uint64
	perSecond float64
}

// openTrafficLog comes before the data planes are made.
func (n *node) openTrafficLog() (*trafficlog.Log, error) {
	log, path := trafficlog.New(n.identity.Self.Name), n.TrafficLog
	switch info, err := os.Stat(path); {
	case path == LogNowhere:
	case path == LogToStdout:
		log.WriteTo(os.Stdout, n.Log)
	case path == "":
		log.WriteTo(trafficlog.File(n.DataDir.TrafficLog()), n.Log)
	case err == nil && !info.Mode().IsRegular():
		return nil, fmt.Errorf("--traffic-log %s is not a regular file: name one, or write - for the standard output", path)
	default:
		log.WriteTo(trafficlog.File(path), n.Log)
	}
	return log, nil
}

func (n *node) newObserver(log *trafficlog.Log) *observer {
	self := &n.identity.Self
	o := &observer{traffic: n.traffic, log: log, tracer: tracing.New(self.Name, n.Zone, self.Version, n.Log)}
	n.traffic.proxies.Logs, n.traffic.passthrough.Logs, n.traffic.http.Tracer = log, log, o.tracer
	return o
}

// Logs are those of the node's traffic.
func (o *observer) Logs() *trafficlog.Log { return o.log }

func (o *observer) sampleOften(ctx context.Context) {
	ticker := time.NewTicker(meter.Step)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case now := <-ticker.C:
			o.sample(now)
		}
	}
}

func (o *observer) sample(now time.Time) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.steps++
	for _, p := range o.pathsLocked(func(plan.ID) bool { return true }) {
		p.Sample(o.steps)
	}
	t, rates := o.traffic, map[plan.ID]rate{}
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, service := range t.registry.Services() {
		if view := service.View(); view.Config.Proxied && !view.Measured() && len(view.Config.Groups) > 0 {
			if count := view.GroupMeter(0).Count.Load(); count > 0 {
				rates[service.ID] = rate{count, float64(count-min(count, o.rates[service.ID].count)) / meter.Step.Seconds()}
			}
		}
	}
	o.rates, o.at = rates, now
}

// metered is a frontend's way to a service.
type metered struct {
	*meter.Path
	frontend *plan.Frontend
	service  plan.ID
}

func (o *observer) pathsLocked(shown func(plan.ID) bool) (all []metered) {
	t := o.traffic
	t.mu.Lock()
	defer t.mu.Unlock()
	sheets, packets := t.proxies.Meters(), map[plan.ID]*meter.Path{}
	for id, frontend := range t.frontends {
		if frontend.Passthrough != nil {
			if packets[id] = o.packets[id]; packets[id] == nil {
				packets[id] = new(meter.Path)
			}
		}
		switch {
		case !shown(id):
		case frontend.Passthrough != nil:
			readPackets(packets[id], t.passthrough.Counters(id))
			all = append(all, metered{packets[id], frontend, frontend.Passthrough.Service})
		case sheets[id] != nil:
			for service, path := range sheets[id].Paths {
				all = append(all, metered{path, frontend, service})
			}
		}
	}
	o.packets = packets
	return all
}

func readPackets(into *meter.Path, counters map[string]uint64) {
	var dropped uint64
	for name, n := range counters {
		if strings.HasPrefix(name, "dropped_") {
			dropped += n
		}
	}
	into.Count.Store(counters["packets"])
	into.Errors.Store(dropped)
	into.Received.Store(counters["bytes"])
}

// close comes once traffic has ended.
func (o *observer) stopObserving() {
	o.tracer.Close()
	o.log.Close()
}
