package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"os"
	"time"

	"turnout/bench/measure"
	"turnout/internal/armor"
	"turnout/internal/plan"
)

const (
	rangeCount = 10_000
	mostAdded  = 0.10
)

// shapes are the ranges in each rule of a policy. The first frontend has no policy.
var shapes = []int{0, 10, rangeCount}

// blocked has no two ranges that touch, and none with a loopback address. A fifth are IPv6.
func blocked() (ranges []netip.Prefix) {
	for i := range rangeCount {
		prefix := netip.PrefixFrom(netip.AddrFrom4([4]byte{byte(1 + i%100), byte(i / 100), 1, 0}), 24)
		if i%5 == 0 {
			prefix = netip.PrefixFrom(netip.AddrFrom16([16]byte{0x20, 1, byte(i >> 8), byte(i), 0, 1}), 48)
		}
		ranges = append(ranges, prefix)
	}
	return ranges
}

func run(ctx context.Context, o options) error {
	site, err := start(ctx, o.turnout)
	defer site.close()
	if err != nil {
		return err
	}
	costs := make([]measure.Series, len(shapes))
	for round := range 1 + o.rounds { // the first warms up
		for turn := range shapes {
			at := (round + turn) % len(shapes)
			cost, err := site.nanosecondsPerRequest(ctx, at)
			if err != nil {
				return err
			} else if round > 0 {
				costs[at] = append(costs[at], cost)
			}
		}
	}
	rows, met := [][]string{{"policy", "CPU ns per request", "× no policy", "target"}, {"none", costs[0].Summary(0), "", ""}}, true
	addRow := func(name string, cost measure.Series) {
		ratios := cost.Over(costs[0])
		within := ratios.Median() < 1+mostAdded
		rows, met = append(rows, []string{name, cost.Summary(0), ratios.Summary(3), fmt.Sprintf("under %.2f: %s", 1+mostAdded, measure.Verdict(within))}), met && within
	}
	for at, size := range shapes[1:] {
		addRow(fmt.Sprintf("%d × %d ranges", rangeCount/size, size), costs[1+at])
	}
	scattered := make(measure.Series, o.rounds)
	for round := range scattered {
		scattered[round] = costs[0][round] + nanosecondsPerLookup()
	}
	addRow("none, plus a lookup for a random client", scattered)
	if err := measure.Table(os.Stdout, rows...); err != nil || met {
		return err
	}
	return errors.New("the target was missed")
}

// nanosecondsPerLookup makes up for wrk's one address, whose way through the table stays in the CPU's cache.
func nanosecondsPerLookup() float64 {
	const lookups = 500_000
	config := &plan.SecurityPolicy{}
	for _, prefix := range blocked() {
		config.Rules = append(config.Rules, plan.SecurityRule{Ranges: []netip.Prefix{prefix}})
	}
	policy, began := armor.Prepare(config), time.Now()
	for range lookups {
		client := netip.AddrFrom4([4]byte{byte(1 + rand.N(100)), byte(rand.N(100)), byte(rand.N(2)), 1})
		armor.Guard{}.Enforce(policy, "", &armor.Request{Client: client})
	}
	return float64(time.Since(began)) / lookups
}
