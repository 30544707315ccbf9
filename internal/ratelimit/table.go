// Package ratelimit counts requests by key in a table of fixed size, and shares the counts with a fleet.
package ratelimit

import (
	"crypto/sha256"
	"encoding/binary"
	"math"
	"sync"
	"time"
)

// A key has a place in one set of one shard. Together they hold 262,144 keys in 8 MiB.
const (
	shardCount   = 256
	setsPerShard = 128
	ways         = 8
)

// Key stands for all that is counted together.
type Key uint64

// Quota allows Count requests in an interval that starts with a key's first request.
type Quota struct {
	Count    uint32
	Interval time.Duration
	// Ban, unless 0, is how long after that interval a key that passed Count stays refused.
	Ban time.Duration
}

// Standing is what a quota says of a request.
type Standing uint8

// The standings.
const (
	Conforms Standing = iota + 1
	Exceeds
	Banned
)

// Table is safe for concurrent use.
type Table struct {
	secret [sha256.Size]byte
	now    func() time.Duration
	shared bool
	shards [shardCount]shard
}

type shard struct {
	mu       sync.Mutex
	counters *[setsPerShard][ways]counter // made at first use
	untold   []*counter                   // those that are listed
}

type counter struct {
	key    Key
	until  time.Duration // the end of its interval, or of its ban
	count  uint32
	untold uint32 // of count, to the other nodes
	banned bool
	listed bool // which stays with the place, whichever key has it
}

// New returns an empty table. The secret, which a fleet shares, keeps clients from choosing their keys' places.
func New(secret []byte) *Table {
	start := time.Now()
	return &Table{secret: sha256.Sum256(append([]byte("rate limits "), secret...)), now: func() time.Duration { return time.Since(start) }}
}

// Key returns the key of a text, whose spare capacity it may overwrite.
func (t *Table) Key(text []byte) Key {
	sum := sha256.Sum256(append(text, t.secret[:]...))
	return Key(binary.LittleEndian.Uint64(sum[:]))
}

// Take counts a request.
func (t *Table) Take(key Key, quota Quota) Standing {
	s, now := &t.shards[key%shardCount], t.now()
	s.mu.Lock()
	defer s.mu.Unlock()
	c := s.placeLocked(key, now)
	standing := c.take(key, quota, now)
	if t.shared {
		if c.untold++; !c.listed {
			c.listed, s.untold = true, append(s.untold, c)
		}
	}
	return standing
}

// Peek returns what Take would, and counts nothing.
func (t *Table) Peek(key Key, quota Quota) Standing {
	s, now := &t.shards[key%shardCount], t.now()
	s.mu.Lock()
	defer s.mu.Unlock()
	trial := *s.placeLocked(key, now)
	return trial.take(key, quota, now)
}

// placeLocked returns the key's counter, or else the one that is least missed.
// So a flood of new keys displaces its own kind, and no busy or banned key.
func (s *shard) placeLocked(key Key, now time.Duration) *counter {
	if s.counters == nil {
		s.counters = new([setsPerShard][ways]counter)
	}
	set := &s.counters[key/shardCount%setsPerShard]
	least := &set[0]
	for i := range set {
		if c := &set[i]; c.key == key {
			return c
		} else if c.worth(now) < least.worth(now) {
			least = c
		}
	}
	return least
}

func (c *counter) worth(now time.Duration) uint64 {
	switch {
	case c.until <= now:
		return 0
	case c.banned:
		return math.MaxUint32 + uint64(c.until-now)
	}
	return uint64(c.count)
}

// claim starts an interval, unless the key has one running here.
func (c *counter) claim(key Key, now, interval time.Duration) {
	if c.key != key || c.until <= now {
		*c = counter{key: key, until: now + interval, listed: c.listed}
	}
}

func (c *counter) add(n uint32) { c.count += min(n, math.MaxUint32-c.count) }

func (c *counter) take(key Key, quota Quota, now time.Duration) Standing {
	c.claim(key, now, quota.Interval)
	c.add(1)
	// The quota may have been edited since the interval began.
	if c.banned = c.banned && quota.Ban > 0; c.banned {
		c.until = min(c.until, now+quota.Interval+quota.Ban)
		return Banned
	}
	switch c.until = min(c.until, now+quota.Interval); {
	case c.count <= quota.Count:
		return Conforms
	case quota.Ban == 0:
		return Exceeds
	}
	c.banned, c.until = true, c.until+quota.Ban
	return Banned
}
