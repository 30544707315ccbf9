package main

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"time"
)

const mediumSize, largeSize = 50 << 10, 1 << 20

// workload is one kind of traffic.
type workload struct {
	name    string
	command []string // the length and the URL follow
	front   func(ports) string
	path    string
	// leastRatio is the share of the better peer's result that Turnout must reach.
	leastRatio float64
	// stretch multiplies the length of a round, where connecting would be much of it.
	stretch float64
}

var (
	keptAlive = []string{"wrk", "-t1", "-c64", "-d"}
	closing   = []string{"wrk", "-t1", "-c64", "-H", "Connection: close", "-d"}
	few       = []string{"wrk", "-t1", "-c8", "-d"}
	streams   = []string{"h2load", "-c8", "-m8", "-D"}
	crowd     = []string{"wrk", "-t1", "-c5000", "--timeout", "10", "-d"}
	wandering = []string{"wrk", "-t1", "-c64", "-s", "routes.lua", "-d"}
	calling   = []string{"h2load", "-c8", "-m8", "-d", "message", "-H", "content-type: application/grpc", "-H", "te: trailers", "-D"}
)

var workloads = []workload{
	{"HTTP/1.1, kept alive", keptAlive, ports.plain, "/", 1.25, 1},
	{"5,000 connections", crowd, ports.plain, "/", 1.15, 4},
	{"1,000 routes and 3 zones", wandering, ports.routed, "/", 1.15, 1},
	{"HTTP/1.1 over TLS, kept alive", keptAlive, ports.secure, "/", 1.1, 1},
	{"HTTP/2 over TLS", streams, ports.secure, "/", 1, 1},
	{"unary gRPC over TLS", calling, ports.calls, "/grpc.health.v1.Health/Check", 1, 1},
	{"a new connection each", closing, ports.plain, "/", 1, 1},
	{"a new TLS connection each", closing, ports.secure, "/", 1, 1},
	{"1 MB bodies", few, ports.plain, "/large", 1, 1},
	{"1 MB bodies over TLS", few, ports.secure, "/large", 1, 1},
	{"TCP proxy, small messages", keptAlive, ports.stream, "/", 1, 1},
	{"TCP proxy, bulk", few, ports.stream, "/large", 1, 1},
}

// cacheWorkloads are beside nginx alone.
var cacheWorkloads = []workload{
	{"cache hits, 64 bytes", keptAlive, ports.cached, "/", 1, 1},
	{"cache hits, 50 KB", keptAlive, ports.cached, "/medium", 1, 1},
	{"cache hits, 1 MB", few, ports.cached, "/large", 1, 1},
}

var (
	completed = regexp.MustCompile(`(\d+) (?:requests in|succeeded)`)
	failures  = regexp.MustCompile(`Non-2xx|Socket errors|[1-9]\d* (?:failed|errored|[345]xx)`)
)

// load runs a workload, and fails if any request did.
func (l *lab) load(s *server, w workload, length time.Duration) (requests float64, err error) {
	command := append(slices.Clone(w.command), fmt.Sprintf("%.0f", w.stretch*length.Seconds()), w.front(s.ports)+w.path)
	output, err := l.pinned(l.loadCore, command...).CombinedOutput()
	if err != nil {
		return 0, fmt.Errorf("%s against %s: %w\n%s", command[0], s.name, err, output)
	}
	result := completed.FindSubmatch(output)
	if result == nil || string(result[1]) == "0" || failures.Match(output) {
		return 0, fmt.Errorf("requests to %s failed:\n%s%s", s.name, output, s.log())
	}
	return strconv.ParseFloat(string(result[1]), 64)
}
