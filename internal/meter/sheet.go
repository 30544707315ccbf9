package meter

import (
	"sync/atomic"

	"turnout/internal/plan"
)

// Route is an action's way to one of its targets, or to none for a redirect.
type Route struct {
	plan.RouteName
	Service plan.ID
}

// Sheet has the meters of one state of a frontend. One goroutine fills it, and after Seal any may read it.
type Sheet struct {
	// Paths is by service. What reaches none is under "".
	Paths  map[plan.ID]*Path
	Routes map[Route]*atomic.Uint64

	former *Sheet
}

// NewSheet goes on with those meters of a former one, which may be nil, that are asked for again.
func NewSheet(former *Sheet) *Sheet {
	if former == nil {
		former = &Sheet{}
	}
	return &Sheet{Paths: map[plan.ID]*Path{}, Routes: map[Route]*atomic.Uint64{}, former: former}
}

// Path returns the meter of a service.
func (s *Sheet) Path(service plan.ID) *Path { return carryOver(s.Paths, s.former.Paths, service) }

// Route returns the count of a route.
func (s *Sheet) Route(route Route) *atomic.Uint64 { return carryOver(s.Routes, s.former.Routes, route) }

func carryOver[K comparable, V any](own, former map[K]*V, key K) *V {
	if own[key] == nil {
		if own[key] = former[key]; own[key] == nil {
			own[key] = new(V)
		}
	}
	return own[key]
}

// Seal lets go of the former sheet.
func (s *Sheet) Seal() { s.former = nil }
