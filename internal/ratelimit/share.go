package ratelimit

import (
	"cmp"
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"turnout/internal/mesh"
)

const (
	// TellEvery is how often Tell is to be called.
	TellEvery = 200 * time.Millisecond
	// toldPerShard bounds a report to 8,192 keys.
	toldPerShard = 32
	// keptReports stay posted, so that a node that is slow to read misses none.
	keptReports = 8
)

// Sharer adds the other nodes' counts to a table, and tells them of its own.
type Sharer struct {
	table  *Table
	region string
	topic  *mesh.Topic[report]
	turn   int
	heard  map[origin]uint64 // the id of the last report, since a new connection repeats it
}

type origin struct{ node, key string }

// report is what a node has counted since its last.
type report struct {
	id      uint64
	region  string
	tallies []tally
}

type tally struct {
	key    Key
	count  uint32
	left   time.Duration // of the interval or the ban
	banned bool
}

// Share must come before the table is used. Each region counts by itself.
func (t *Table) Share(nodes *mesh.Mesh, region string) *Sharer {
	t.shared = true
	s := &Sharer{table: t, region: region, heard: map[origin]uint64{}}
	s.topic = mesh.NewTopic(nodes, "rate", s.hear)
	return s
}

// Tell posts a report. Calls must not overlap.
func (s *Sharer) Tell() {
	next := report{id: rand.Uint64(), region: s.region}
	for i := range s.table.shards {
		next.tallies = s.table.shards[i].appendUntold(next.tallies, s.table.now())
	}
	s.turn = (s.turn + 1) % keptReports
	if key := strconv.Itoa(s.turn); next.tallies == nil {
		s.topic.Erase(key)
	} else {
		s.topic.Post(key, next, mesh.Urgent)
	}
}

// appendUntold takes the busiest keys, and leaves the rest for the next report.
func (s *shard) appendUntold(tallies []tally, now time.Duration) []tally {
	s.mu.Lock()
	defer s.mu.Unlock()
	left := max(len(s.untold)-toldPerShard, 0)
	if left > 0 {
		slices.SortFunc(s.untold, func(a, b *counter) int { return cmp.Compare(a.untold, b.untold) })
	}
	for _, c := range s.untold[left:] {
		if c.until > now && c.untold > 0 {
			tallies = append(tallies, tally{c.key, c.untold, c.until - now, c.banned})
		}
		c.untold, c.listed = 0, false
	}
	s.untold = s.untold[:left]
	return tallies
}

func (s *Sharer) hear(node, key string, r *report) {
	from := origin{node, key}
	if r == nil || r.region != s.region || s.heard[from] == r.id {
		return
	}
	s.heard[from] = r.id
	now := s.table.now()
	for _, told := range r.tallies {
		s.table.shards[told.key%shardCount].merge(told, now)
	}
}

func (s *shard) merge(told tally, now time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	c := s.placeLocked(told.key, now)
	c.claim(told.key, now, told.left)
	if c.add(told.count); told.banned && !c.banned {
		c.banned, c.until = true, now+told.left
	}
}

const (
	headSize  = 9  // the id, and the length of the region
	tallySize = 17 // the key, the count, the milliseconds left, and whether it is banned
)

var order = binary.LittleEndian

func (r *report) MarshalBinary() ([]byte, error) {
	text := order.AppendUint64(make([]byte, 0, headSize+len(r.region)+tallySize*len(r.tallies)), r.id)
	text = append(append(text, byte(len(r.region))), r.region...)
	for _, t := range r.tallies {
		text = order.AppendUint32(order.AppendUint32(order.AppendUint64(text, uint64(t.key)), t.count), uint32(t.left.Milliseconds()))
		if text = append(text, 0); t.banned {
			text[len(text)-1] = 1
		}
	}
	return text, nil
}

func (r *report) UnmarshalBinary(text []byte) error {
	if len(text) < headSize || len(text) < headSize+int(text[headSize-1]) {
		return errors.New("the report is cut short")
	}
	end := headSize + int(text[headSize-1])
	r.id, r.region = order.Uint64(text), string(text[headSize:end])
	for text = text[end:]; len(text) >= tallySize; text = text[tallySize:] {
		left := time.Duration(order.Uint32(text[12:])) * time.Millisecond
		r.tallies = append(r.tallies, tally{Key(order.Uint64(text)), order.Uint32(text[8:]), left, text[16] == 1})
	}
	return nil
}
