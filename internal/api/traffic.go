package api

import (
	"context"
	"net/url"
	"time"
)

// Totals only grow, for as long as the process and what they count last. A rate is the difference of two.
type Totals struct {
	// Count is of requests for HTTP, of connections for a TCP proxy, and of packets for passthrough.
	Count uint64 `json:"count"`
	// Errors are statuses from 500, connections that failed, or dropped packets.
	Errors uint64 `json:"errors"`
	// Received and Sent are the bytes from clients and to them.
	Received uint64 `json:"received"`
	Sent     uint64 `json:"sent"`
}

// TrafficQuery chooses traffic by the ids of frontends and of services or buckets. What is empty sets no condition.
type TrafficQuery struct{ Frontends, Services []string }

// Traffic is what one node has carried.
type Traffic struct {
	Time  time.Time     `json:"time"`
	Paths []PathTraffic `json:"paths"`
	// Routes are listed only for the frontends that a query names, and only once they have been taken.
	Routes []RouteTraffic `json:"routes,omitempty"`
	// Groups and Endpoints are listed only for a query that names something. They count every frontend's traffic.
	Groups    []GroupTraffic    `json:"groups,omitempty"`
	Endpoints []EndpointTraffic `json:"endpoints,omitempty"`
}

// PathTraffic is what a frontend has sent to a service or a bucket. Without one, it is what the frontend answered itself.
type PathTraffic struct {
	Frontend string `json:"frontend"`
	Service  string `json:"service,omitempty"`
	Totals
}

// RouteTraffic counts the requests that a route has sent to one of its targets, or has redirected.
type RouteTraffic struct {
	Frontend string `json:"frontend"`
	// Matcher and Rule are a plan.RouteName.
	Matcher string `json:"matcher,omitempty"`
	Rule    string `json:"rule,omitempty"`
	Service string `json:"service,omitempty"`
	Count   uint64 `json:"count"`
}

// GroupTraffic is that of a group, or of one zone of a regional group. Each attempt counts.
type GroupTraffic struct {
	Service string `json:"service"`
	Group   string `json:"group"`
	Zone    string `json:"zone,omitempty"`
	Totals
}

// EndpointTraffic goes with the EndpointStatus of the same name.
type EndpointTraffic struct {
	Service string `json:"service"`
	Name    string `json:"name"`
	Zone    string `json:"zone,omitempty"`
	Totals
}

// Series is the last ten minutes of some paths together, or less on a node that is younger.
type Series struct {
	StepSec float64 `json:"stepSec"`
	Points  []Point `json:"points"` // the oldest is first
}

// Point is one step of a Series. Its first four figures are Totals for each second.
type Point struct {
	Time     time.Time `json:"time"`
	Count    float64   `json:"count"`
	Errors   float64   `json:"errors"`
	Received float64   `json:"received"`
	Sent     float64   `json:"sent"`
	// These are the percentiles of the requests' whole time, in milliseconds. They are 0 without a request.
	P50 float64 `json:"p50"`
	P95 float64 `json:"p95"`
	P99 float64 `json:"p99"`
}

func (q TrafficQuery) values() url.Values {
	return url.Values{"frontend": q.Frontends, "service": q.Services}
}

// Traffic returns the totals of the node that answers.
func (c *Client) Traffic(ctx context.Context, q TrafficQuery) (Traffic, error) {
	return getWith[Traffic](ctx, c, "traffic", q.values())
}

// Series returns its recent past.
func (c *Client) Series(ctx context.Context, q TrafficQuery) (Series, error) {
	return getWith[Series](ctx, c, "traffic/series", q.values())
}
