package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"turnout/bench/measure"
)

// mostAllocations per request leaves room only for what a node allocates
// beside its requests.
const mostAllocations = 0.05

func run(ctx context.Context, o options) error {
	lab, err := newLab(ctx)
	if err != nil {
		return err
	}
	defer lab.close()
	servers, err := lab.startBalancers(o.turnout)
	if err != nil {
		return err
	}
	allMet := true
	for _, part := range []struct {
		name    string
		measure func() (bool, error)
	}{
		{o.only, func() (bool, error) { return lab.compare(servers, workloads, o) }},
		{o.only, func() (bool, error) { return lab.compare([]*server{servers[0], servers[2]}, cacheWorkloads, o) }},
		{"without io_uring", func() (bool, error) { return lab.compareWithoutRing(servers, o) }},
		{"every core", func() (bool, error) { return lab.compareEveryCore(servers[0], o) }},
		{"latency", func() (bool, error) { return lab.compareLatency(servers, o) }},
		{"idle", lab.measureIdle},
		{"observing", func() (bool, error) { return lab.measureObserving(servers[0], o) }},
		{"allocations", lab.countAllocations}, {"memory", lab.measureMemory},
	} {
		if strings.Contains(part.name, o.only) {
			met, err := part.measure()
			if err != nil {
				return err
			}
			allMet = allMet && met
		}
	}
	if !allMet {
		return errors.New("a target was missed")
	}
	return nil
}

// compare takes Turnout, and then its peers.
func (l *lab) compare(servers []*server, workloads []workload, o options) (met bool, _ error) {
	heading := []string{"workload"}
	for _, s := range servers {
		heading = append(heading, s.name)
	}
	rows := [][]string{append(heading, "× the better peer", "target")}
	met = true
	for _, w := range workloads {
		if !strings.Contains(w.name, o.only) {
			continue
		}
		figures, err := l.rounds(servers, w, o)
		if err != nil {
			return false, fmt.Errorf("%s: %w", w.name, err)
		}
		row, better := []string{w.name}, make(measure.Series, o.rounds)
		for i, series := range figures {
			row = append(row, fmt.Sprintf("%.0f", series.Median()))
			for round := 0; i > 0 && round < o.rounds; round++ {
				better[round] = max(better[round], series[round])
			}
		}
		ratios := figures[0].Over(better)
		met = met && ratios.Median() >= w.leastRatio
		target := fmt.Sprint(w.leastRatio, ": ", measure.Verdict(ratios.Median() >= w.leastRatio))
		rows = append(rows, append(row, ratios.Summary(2), target))
	}
	if len(rows) == 1 {
		return true, nil
	}
	fmt.Printf("Requests per CPU second: median (range) of %d rounds of %v\n\n", o.rounds, o.round)
	return met, measure.Table(os.Stdout, rows...)
}

func (l *lab) compareWithoutRing(servers []*server, o options) (bool, error) {
	s, err := l.another("Turnout, without io_uring", append(l.onOneCore(), "env", "TURNOUT_NO_IO_URING=1")...)
	if err != nil {
		return false, err
	}
	w := workloads[0]
	w.leastRatio, o.only = 0.95, ""
	return l.compare(append([]*server{s}, servers[1:]...), []workload{w}, o)
}

// compareEveryCore takes Turnout on one core for the peer.
func (l *lab) compareEveryCore(pinned *server, o options) (bool, error) {
	s, err := l.another("Turnout, on every core")
	if err != nil {
		return false, err
	}
	w := workloads[0]
	w.leastRatio, o.only = 0.9, ""
	return l.compare([]*server{s, pinned}, []workload{w}, o)
}

// rounds returns each server's requests per CPU second.
func (l *lab) rounds(servers []*server, w workload, o options) ([]measure.Series, error) {
	return interleave(servers, o, func(s *server) (float64, error) { return l.perCPUSecond(s, w, o.round) })
}

func interleave(servers []*server, o options, take func(*server) (float64, error)) ([]measure.Series, error) {
	figures := make([]measure.Series, len(servers))
	for round := range 1 + o.rounds { // the first warms up
		for i := range servers {
			at := (round + i) % len(servers) // the order rotates, so that none always follows the same other
			figure, err := take(servers[at])
			if err != nil {
				return nil, err
			} else if round > 0 {
				figures[at] = append(figures[at], figure)
			}
		}
	}
	return figures, nil
}

func (l *lab) perCPUSecond(s *server, w workload, length time.Duration) (float64, error) {
	before, err := measure.CPUTime(s.cmd.Process)
	if err != nil {
		return 0, err
	}
	requests, err := l.load(s, w, length)
	if err != nil {
		return 0, err
	}
	after, err := measure.CPUTime(s.cmd.Process)
	return requests / (after - before).Seconds(), err
}

func (l *lab) countAllocations() (met bool, _ error) {
	allocations, err := l.allocationsPerRequest()
	if met = allocations <= mostAllocations; err == nil {
		fmt.Printf("%.3f allocations in the whole node per request; the target is at most %.2f: %s\n\n", allocations, mostAllocations, measure.Verdict(met))
	}
	return met, err
}
