package balance

import (
	"math"
	"slices"

	"turnout/internal/plan"
)

// Placement is where a passthrough service's new flows go.
type Placement struct {
	// Endpoints are sorted by name.
	Endpoints []*Endpoint
	// Weights has a positive one for each, or is nil if their shares are equal.
	Weights []int
	// Backup says that the service has failed over.
	Backup bool
}

// class ranks an endpoint for new flows. Without weights, every endpoint has one.
type class uint8

const (
	fit class = iota // healthy, with a weight
	unhealthy
	weightless
	weightlessAndUnhealthy
	classes
)

// tier is a service's primary endpoints of one family, or its backups.
type tier struct {
	all []*Endpoint
	of  [classes][]*Endpoint
}

// Placement answers for the packets of one address family, from clients in a
// zone; "" gives no affinity. A packet keeps its family, so failover and the last
// resort apply however healthy the other family is. It is safe for concurrent use.
func (v *View) Placement(ipv6 bool, clientZone string) (p Placement) {
	var primary, backup tier
	for i := range v.Endpoints {
		e, t := &v.Endpoints[i], &primary
		if address := e.Address.Addr(); !address.IsValid() || address.Unmap().Is6() != ipv6 {
			continue
		}
		if v.GroupOf(e).Backup {
			t = &backup
		}
		c := v.classOf(e)
		t.all, t.of[c] = append(t.all, e), append(t.of[c], e)
	}
	serving, c := v.chooseTier(&primary, &backup)
	if serving == nil {
		return p
	}
	p.Endpoints, p.Backup = v.nearClient(serving.all, serving.of[c], clientZone), serving == &backup
	if v.Weighted && c < weightless {
		p.Weights = wholeWeights(p.Endpoints)
	}
	return p
}

// GroupOf returns the group of one of the view's Endpoints.
func (v *View) GroupOf(e *Endpoint) *plan.Group { return &v.Config.Groups[e.in] }

func (v *View) classOf(e *Endpoint) (c class) {
	if v.Weighted && e.Weight.Value == 0 {
		c = weightless
	}
	if !e.Healthy {
		c++
	}
	return c
}

// chooseTier returns the tier and the class that serve, or nil to drop.
func (v *View) chooseTier(primary, backup *tier) (*tier, class) {
	if backup.of[fit] != nil && !reaches(primary.of[fit], primary.all, v.Config.Flows.Failover.Ratio) {
		return backup, fit
	}
	for c := range classes {
		switch {
		case c > fit && v.Config.WhenAllUnhealthy != plan.UseAll:
		case primary.of[c] != nil:
			return primary, c
		case backup.of[c] != nil:
			return backup, c
		}
	}
	return nil, fit
}

// reaches reports whether part has any endpoint, and at least a ratio of whole.
func reaches(part, whole []*Endpoint, ratio float64) bool {
	return len(part) > 0 && float64(len(part))/float64(len(whole)) >= ratio
}

// nearClient narrows the eligible endpoints of a tier by zonal affinity.
func (v *View) nearClient(tier, eligible []*Endpoint, zone string) []*Endpoint {
	affinity := v.Config.Flows.Zonal
	if affinity == nil || zone == "" {
		return eligible
	}
	inZone := func(endpoints []*Endpoint) []*Endpoint {
		return slices.DeleteFunc(slices.Clone(endpoints), func(e *Endpoint) bool { return v.GroupOf(e).Zone != zone })
	}
	switch configured, near := inZone(tier), inZone(eligible); {
	case affinity.Stay && len(near) > 0, reaches(near, configured, affinity.Ratio):
		return near
	case affinity.Stay && len(configured) > 0:
		return configured
	}
	return eligible
}

// wholeWeights returns the endpoints' weights, to a thousandth, in their lowest terms.
func wholeWeights(endpoints []*Endpoint) []int {
	weights, divisor := make([]int, len(endpoints)), 0
	for i, e := range endpoints {
		weights[i] = max(1, int(math.Round(float64(e.Weight.Value)*1000)))
		for rest := weights[i]; rest != 0; {
			divisor, rest = rest, divisor%rest
		}
	}
	if slices.Max(weights) == divisor {
		return nil
	}
	for i := range weights {
		weights[i] /= divisor
	}
	return weights
}

// readWeights gives each endpoint the weight that it reported. They apply
// unless an endpoint that replies has given no valid one.
func (r *Registry) readWeights(v *View) {
	if v.Weighted = v.Config.Flows.Weighted && r.Weights != nil; !v.Weighted {
		return
	}
	for i := range v.Endpoints {
		e := &v.Endpoints[i]
		e.Weight = r.Weights(e.Probe)
		if state := e.Weight.State; state == plan.WeightMissing || state == plan.WeightInvalid || state == plan.WeightUnasked && e.Healthy {
			v.Weighted = false
		}
	}
}
