package door

import (
	"turnout/internal/api"
	"turnout/internal/metrics"
	"turnout/internal/plan"
	"turnout/internal/trafficlog"
)

// Observer tells what a node has carried. A function named shown chooses frontends.
type Observer interface {
	Traffic(query api.TrafficQuery, shown func(plan.ID) bool) api.Traffic
	Series(query api.TrafficQuery, shown func(plan.ID) bool) api.Series
	Readings(shown func(plan.ID) bool) *metrics.Readings
	Logs() *trafficlog.Log
}
