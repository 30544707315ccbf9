package node

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"turnout/internal/api"
	"turnout/internal/balance"
	"turnout/internal/meter"
	"turnout/internal/metrics"
	"turnout/internal/plan"
)

func (o *observer) paths(query api.TrafficQuery, shown func(plan.ID) bool) []metered {
	names := func(ids []string, id plan.ID) bool { return ids == nil || slices.Contains(ids, string(id)) }
	o.mu.Lock()
	defer o.mu.Unlock()
	all := o.pathsLocked(func(id plan.ID) bool { return names(query.Frontends, id) && shown(id) })
	all = slices.DeleteFunc(all, func(p metered) bool { return !names(query.Services, p.service) })
	slices.SortFunc(all, func(a, b metered) int {
		return cmp.Or(cmp.Compare(a.frontend.ID, b.frontend.ID), cmp.Compare(a.service, b.service))
	})
	return all
}

// Traffic returns the totals that a query chooses.
func (o *observer) Traffic(query api.TrafficQuery, shown func(plan.ID) bool) api.Traffic {
	traffic, services := api.Traffic{Time: time.Now(), Paths: []api.PathTraffic{}}, map[plan.ID]bool{}
	for _, p := range o.paths(query, shown) {
		traffic.Paths = append(traffic.Paths, api.PathTraffic{Frontend: string(p.frontend.ID), Service: string(p.service), Totals: api.Totals(p.Read().Totals)})
		services[p.service] = true
	}
	if query.Frontends == nil && query.Services == nil {
		return traffic
	}
	t := o.traffic
	t.mu.Lock()
	defer t.mu.Unlock()
	for id, sheet := range t.proxies.Meters() {
		if slices.Contains(query.Frontends, string(id)) && shown(id) {
			traffic.Routes = append(traffic.Routes, routesTaken(id, sheet)...)
		}
	}
	for _, id := range slices.Sorted(maps.Keys(services)) {
		if service := t.registry.Lookup(id); service != nil {
			t.addBackendTraffic(&traffic, service.View())
		}
	}
	return traffic
}

func routesTaken(frontend plan.ID, sheet *meter.Sheet) (taken []api.RouteTraffic) {
	for route, count := range sheet.Routes {
		if n := count.Load(); n > 0 {
			taken = append(taken, api.RouteTraffic{Frontend: string(frontend), Matcher: route.Matcher, Rule: route.Rule, Service: string(route.Service), Count: n})
		}
	}
	slices.SortFunc(taken, func(a, b api.RouteTraffic) int {
		return cmp.Or(cmp.Compare(a.Matcher, b.Matcher), cmp.Compare(a.Rule, b.Rule), cmp.Compare(a.Service, b.Service))
	})
	return taken
}

func (t *traffic) addBackendTraffic(to *api.Traffic, view *balance.View) {
	service := string(view.Config.ID)
	for i, group := range view.Config.Groups {
		to.Groups = append(to.Groups, api.GroupTraffic{Service: service, Group: string(group.ID), Zone: group.Zone, Totals: api.Totals(view.GroupMeter(i).Totals())})
	}
	for i := range view.Endpoints {
		e := &view.Endpoints[i]
		own, _ := e.Meters()
		to.Endpoints = append(to.Endpoints, api.EndpointTraffic{Service: service, Name: e.Name, Zone: e.In().Zone, Totals: api.Totals(own.Totals())})
	}
}

// Series returns the recent past of the paths that a query chooses, together.
func (o *observer) Series(query api.TrafficQuery, shown func(plan.ID) bool) api.Series {
	var paths []*meter.Path
	for _, p := range o.paths(query, shown) {
		paths = append(paths, p.Path)
	}
	o.mu.Lock()
	intervals, latest := meter.Intervals(paths, o.steps), o.at
	o.mu.Unlock()
	series := api.Series{StepSec: meter.Step.Seconds(), Points: []api.Point{}}
	for i, in := range intervals {
		perSecond := func(n uint64) float64 { return float64(n) / series.StepSec }
		ms := func(percent float64) float64 { return float64(in.Percentile(percent).Microseconds()) / 1000 }
		series.Points = append(series.Points, api.Point{
			Time:  latest.Add(time.Duration(i+1-len(intervals)) * meter.Step),
			Count: perSecond(in.Count), Errors: perSecond(in.Errors), Received: perSecond(in.Received), Sent: perSecond(in.Sent),
			P50: ms(50), P95: ms(95), P99: ms(99),
		})
	}
	return series
}

// Readings returns what the metrics say of some frontends and services, and of the node.
func (n *node) Readings(shown func(plan.ID) bool) *metrics.Readings {
	o, t := n.observer, n.traffic
	r := &metrics.Readings{Status: api.Status{Ready: n.Ready()}, Zone: n.Zone, Version: n.identity.Self.Version}
	n.addStanding(&r.Status)
	r.LogLines, r.DroppedLines = o.log.Counts()
	r.EndedSpans, r.ExportedSpans = o.tracer.Counts()
	for _, p := range o.paths(api.TrafficQuery{}, shown) {
		r.Paths = append(r.Paths, metrics.Path{Frontend: p.frontend, Service: p.service, Reading: p.Read()})
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	t.mu.Lock()
	defer t.mu.Unlock()
	r.Status.Revision, r.Status.Drops, r.Status.CrossZone = max(t.revision, 0), t.passthrough.Drops(), t.crossings()
	for id, frontend := range t.frontends {
		if shown(id) {
			r.Status.Frontends = append(r.Status.Frontends, t.frontendStatusLocked(frontend))
		}
	}
	for _, service := range t.registry.Services() {
		if shown(service.ID) {
			r.Groups = append(r.Groups, o.groupsLocked(service.View())...)
		}
	}
	return r
}

func (o *observer) groupsLocked(view *balance.View) []metrics.Group {
	groups, open := make([]metrics.Group, len(view.Config.Groups)), 0
	for i := range groups {
		groups[i] = metrics.Group{Service: view.Config, Group: &view.Config.Groups[i], Totals: view.GroupMeter(i).Totals()}
	}
	for i := range view.Endpoints {
		e := &view.Endpoints[i]
		switch open += e.Open(); {
		case e.Ejected:
			groups[e.GroupIndex()].Ejected++
		case e.Healthy:
			groups[e.GroupIndex()].Healthy++
		default:
			groups[e.GroupIndex()].Unhealthy++
		}
	}
	if !view.Config.Proxied || len(groups) == 0 {
		return groups
	}
	for i, g := range view.Groups() {
		groups[i].Capacity, groups[i].Load, groups[i].Share = g.Capacity, g.Load, g.Share
	}
	if !view.Measured() {
		if groups[0].Load = float64(open); view.Config.Spread.Unit == plan.Rate {
			groups[0].Load = o.rates[view.Config.ID].perSecond
		}
	}
	return groups
}
