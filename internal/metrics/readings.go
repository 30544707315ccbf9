// Package metrics words a node's readings for Prometheus.
//
// A label's values come from the configuration or from a fixed list, never from traffic or from an endpoint.
package metrics

import (
	"turnout/internal/api"
	"turnout/internal/meter"
	"turnout/internal/plan"
)

// Readings are a node at one moment.
type Readings struct {
	// Status has no Services.
	Status api.Status
	Paths  []Path
	Groups []Group

	Zone, Version             string
	LogLines, DroppedLines    uint64
	EndedSpans, ExportedSpans uint64
}

// Path is a frontend's traffic to one service, or to none.
type Path struct {
	Frontend *plan.Frontend
	Service  plan.ID
	meter.Reading
}

// Group is one zone of a service's group.
type Group struct {
	Service *plan.Service
	*plan.Group
	meter.Totals
	Healthy, Unhealthy, Ejected int
	// These are in the service's unit, and only for a proxied one. Capacity is infinite while no limit is known.
	Capacity, Load, Share float64
}
