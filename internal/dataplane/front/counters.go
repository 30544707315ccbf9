package front

import (
	"maps"
	"sync"
	"sync/atomic"
)

// Counters last as long as their frontend is served by one proxy.
type Counters struct {
	Requests, Retries atomic.Uint64
	Cache             [cacheStatuses]atomic.Uint64
	connections       atomic.Uint64

	mu       sync.Mutex
	failures map[string]uint64
}

// CacheStatus is what the cache did with a request.
type CacheStatus uint8

// The values of Google's cdn_cache_status.
const (
	CacheDisabled CacheStatus = iota
	Uncacheable
	Miss
	Hit
	Revalidated
	Stale
	cacheStatuses
)

func (s CacheStatus) String() string {
	return [...]string{"disabled", "uncacheable", "miss", "hit", "revalidated", "stale"}[s]
}

// Fail counts a failure.
func (c *Counters) Fail(why Cause) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.failures == nil {
		c.failures = map[string]uint64{}
	}
	c.failures[why.Name]++
}

func (s *Seat) totals() map[string]uint64 {
	site := s.Site()
	c := site.Counters
	totals := map[string]uint64{"connections": c.connections.Load(), "open_connections": uint64(s.open.Load()), "retries": c.Retries.Load()}
	if site.HTTP != nil {
		totals["requests"] = c.Requests.Load()
	}
	for status := range cacheStatuses {
		if n := c.Cache[status].Load(); n > 0 {
			totals["cache_"+status.String()] = n
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.Copy(totals, c.failures)
	return totals
}
