package node

import (
	"context"
	"time"

	"turnout/internal/armor"
	"turnout/internal/geo"
	"turnout/internal/plan"
	"turnout/internal/ratelimit"
	"turnout/internal/resource"
)

// geoCheckEvery is how often the geo databases' files are looked at.
const geoCheckEvery = time.Second

// security is what the node keeps for security policies.
type security struct {
	guard  armor.Guard
	places geo.Files
	sharer *ratelimit.Sharer // nil for a single node
}

func (n *node) newSecurity() *security {
	s := &security{places: geo.Files{Log: n.Log}}
	s.guard = armor.Guard{Atlas: &s.places.Atlas, Limits: ratelimit.New(n.traffic.registry.CookieKey)}
	if !n.mesh.IsAlone() {
		s.sharer = s.guard.Limits.Share(n.mesh, plan.RegionOf(n.Zone))
	}
	n.traffic.http.UseGuard(s.guard)
	n.traffic.tcp.Guard = s.guard
	return s
}

// follow comes before a revision's plan is offered, so that no rule runs without its data.
func (s *security) follow(set *resource.Set) { s.places.Use(set.Settings().GetGeoDatabases()) }

func (s *security) run(ctx context.Context) {
	check := time.Tick(geoCheckEvery)
	var tell <-chan time.Time
	if s.sharer != nil {
		tell = time.Tick(ratelimit.TellEvery)
	}
	for {
		select {
		case <-ctx.Done():
			return
		case <-check:
			s.places.Refresh()
		case <-tell:
			s.sharer.Tell()
		}
	}
}
