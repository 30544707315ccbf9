package ratelimit

import (
	"fmt"
	"log/slog"
	"net"
	"runtime"
	"strconv"
	"testing"
	"time"

	"turnout/internal/mesh"
	"turnout/test/harness"
)

func stopped() (*Table, *time.Duration) {
	table, now := New(nil), new(time.Second)
	table.now = func() time.Duration { return *now }
	return table, now
}

func TestQuotasOverTime(t *testing.T) {
	throttle, ban := Quota{Count: 2, Interval: 10 * time.Second}, Quota{Count: 1, Interval: 10 * time.Second, Ban: time.Minute}
	type step struct {
		after time.Duration // in seconds
		quota Quota
		want  Standing
	}
	for name, steps := range map[string][]step{
		"throttle":        {{0, throttle, Conforms}, {1, throttle, Conforms}, {8, throttle, Exceeds}, {1, throttle, Conforms}},
		"ban":             {{0, ban, Conforms}, {4, ban, Banned}, {65, ban, Banned}, {1, ban, Conforms}},
		"raised":          {{0, throttle, Conforms}, {0, throttle, Conforms}, {0, throttle, Exceeds}, {0, Quota{Count: 4, Interval: time.Minute}, Conforms}},
		"shortened":       {{0, Quota{Count: 1, Interval: time.Hour}, Conforms}, {0, throttle, Conforms}, {0, throttle, Exceeds}, {10, throttle, Conforms}},
		"ban to throttle": {{0, ban, Conforms}, {0, ban, Banned}, {0, throttle, Exceeds}, {10, throttle, Conforms}},
	} {
		table, now := stopped()
		for i, s := range steps {
			*now += s.after * time.Second
			if peeked, got := table.Peek(7, s.quota), table.Take(7, s.quota); got != s.want || peeked != got {
				t.Errorf("%s, step %d: peeked %d and took %d, want %d", name, i, peeked, got, s.want)
			}
		}
	}
}

func TestAFloodOfKeysTakesNoMoreMemoryAndFreesNobody(t *testing.T) {
	table, _ := stopped()
	table.shared = true
	throttle, ban := Quota{Count: 2, Interval: time.Minute}, Quota{Count: 1, Interval: time.Minute, Ban: time.Minute}
	busy, banned := table.Key([]byte("busy")), table.Key([]byte("banned"))
	for range 2 {
		table.Take(busy, throttle)
		table.Take(banned, ban)
	}
	var before, after runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&before)
	text := make([]byte, 0, 64)
	for i := range int64(1_000_000) {
		if table.Take(table.Key(strconv.AppendInt(text, i, 10)), throttle) != Conforms {
			t.Fatalf("new key %d is refused", i)
		}
	}
	runtime.GC()
	runtime.ReadMemStats(&after)
	if grown := int64(after.HeapAlloc - before.HeapAlloc); grown > 12<<20 {
		t.Errorf("the table grew by %d bytes", grown)
	}
	if table.Take(busy, throttle) != Exceeds || table.Take(banned, ban) != Banned {
		t.Error("the flood displaced a busy or a banned key")
	}
	if told := table.shards[busy%shardCount].appendUntold(nil, table.now()); len(told) != toldPerShard || told[len(told)-1].count < 3 {
		t.Errorf("a report doesn't have just the busiest: %v", told)
	}
}

func TestARegionsNodesCountTogether(t *testing.T) {
	addresses := map[string]string{}
	start := func(name, region string) *Sharer {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		harness.Check(t, err)
		nodes := mesh.New(mesh.Node{Name: name, Address: listener.Addr().String()}, make([]byte, 32), slog.New(slog.DiscardHandler))
		t.Cleanup(nodes.Close)
		sharer := New(nil).Share(nodes, region)
		nodes.Serve(listener)
		addresses[name] = nodes.Self.Address
		nodes.Know(addresses)
		return sharer
	}
	a, b := start("a", "east"), start("b", "east")
	throttle, ban := Quota{Count: 3, Interval: time.Hour}, Quota{Count: 1, Interval: time.Hour, Ban: time.Hour}
	for range 2 {
		a.table.Take(1, throttle)
		a.table.Take(2, ban)
	}
	a.Tell()
	harness.Eventually(t, func() error {
		if got := b.table.Peek(2, Quota{Count: 100, Interval: time.Hour, Ban: time.Hour}); got != Banned {
			return fmt.Errorf("the other node's ban has standing %d", got)
		}
		return nil
	})
	if third, fourth := b.table.Take(1, throttle), b.table.Take(1, throttle); third != Conforms || fourth != Exceeds {
		t.Errorf("the third and fourth requests have standings %d and %d", third, fourth)
	}
}

func TestAReportCountsOnceAndOnlyInItsRegion(t *testing.T) {
	table, _ := stopped()
	s, quota := &Sharer{table: table, region: "east", heard: map[origin]uint64{}}, Quota{Count: 3, Interval: time.Hour}
	tallies := []tally{{key: 1, count: 2, left: time.Hour}}
	for _, r := range []*report{{1, "east", tallies}, nil, {1, "east", tallies}, {2, "west", tallies}} {
		s.hear("a", "0", r)
	}
	if third, fourth := table.Take(1, quota), table.Take(1, quota); third != Conforms || fourth != Exceeds {
		t.Errorf("the third and fourth requests have standings %d and %d", third, fourth)
	}
}
