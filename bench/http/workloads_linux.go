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
	// leastRatio is the share of the better peer's result that Turnout must reach, if any.
	leastRatio float64
}

var (
	keptAlive = []string{"wrk", "-t1", "-c64", "-d"}
	closing   = []string{"wrk", "-t1", "-c64", "-H", "Connection: close", "-d"}
	few       = []string{"wrk", "-t1", "-c8", "-d"}
	streams   = []string{"h2load", "-c8", "-m8", "-D"}
)

var workloads = []workload{
	{"HTTP/1.1, kept alive", keptAlive, ports.plain, "/", 0.95},
	{"HTTP/1.1 over TLS, kept alive", keptAlive, ports.secure, "/", 0},
	{"HTTP/2 over TLS", streams, ports.secure, "/", 0},
	{"a new connection each", closing, ports.plain, "/", 0},
	{"a new TLS connection each", closing, ports.secure, "/", 0},
	{"1 MB bodies", few, ports.plain, "/large", 0},
	{"1 MB bodies over TLS", few, ports.secure, "/large", 0},
	{"TCP proxy, small messages", keptAlive, ports.stream, "/", 0},
	{"TCP proxy, bulk", few, ports.stream, "/large", 0},
}

// cacheWorkloads are beside nginx alone.
var cacheWorkloads = []workload{
	{"cache hits, 64 bytes", keptAlive, ports.cached, "/", 1},
	{"cache hits, 50 KB", keptAlive, ports.cached, "/medium", 1},
	{"cache hits, 1 MB", few, ports.cached, "/large", 1},
}

var (
	completed = regexp.MustCompile(`(\d+) (?:requests in|succeeded)`)
	failures  = regexp.MustCompile(`Non-2xx|Socket errors|[1-9]\d* (?:failed|errored|[345]xx)`)
)

// load runs a workload, and fails if any request did.
func (l *lab) load(s *server, w workload, length time.Duration) (requests float64, err error) {
	command := append(slices.Clone(w.command), fmt.Sprintf("%.0f", length.Seconds()), w.front(s.ports)+w.path)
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
