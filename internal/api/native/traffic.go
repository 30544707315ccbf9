package native

import (
	"net/http"

	"turnout/internal/access"
	"turnout/internal/api"
	"turnout/internal/api/door"
	"turnout/internal/metrics"
	"turnout/internal/plan"
	"turnout/internal/resource"
)

var trafficRoutes = map[string]route{
	"GET traffic":        {access.Viewer, showTraffic},
	"GET traffic/series": {access.Viewer, showSeries},
	"GET logs":           {access.Viewer, listLogs},
}

// RegisterMetrics adds the route that Prometheus scrapes.
func RegisterMetrics(mux *http.ServeMux, d *door.Door) {
	mux.Handle("GET /metrics", d.Reads(route{access.Viewer, scrape}.serve))
}

// showsPart is shows for a frontend or a service.
func (c call) showsPart(id plan.ID) bool {
	key, err := resource.ParsePath(id.Path())
	return err == nil && c.shows(key)
}

func (c call) trafficQuery() api.TrafficQuery {
	query := c.Request.URL.Query()
	return api.TrafficQuery{Frontends: query["frontend"], Services: query["service"]}
}

func showTraffic(c call) error {
	return door.Reply(c.Call, c.Node.Traffic(c.trafficQuery(), c.showsPart))
}
func showSeries(c call) error {
	return door.Reply(c.Call, c.Node.Series(c.trafficQuery(), c.showsPart))
}

// scrape shows the node's own figures only to a token that sees every project.
func scrape(c call) error {
	metrics.Serve(c.Writer, c.Request, c.Node.Readings(c.showsPart), c.project == "" && c.Caller.Has(access.Viewer, ""))
	return nil
}
