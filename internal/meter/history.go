package meter

import (
	"math"
	"sync"
	"time"
)

// A path remembers Steps samples, which are to be taken a Step apart.
const (
	Step  = 2 * time.Second
	Steps = 300
)

// history holds only the steps that had traffic.
type history struct {
	mu    sync.Mutex
	last  Reading
	steps []step // the oldest is first
}

type step struct {
	number int
	totals Totals
	times  [buckets]uint32
}

// Sample ends a step, whose number is one more than that of the last.
func (p *Path) Sample(number int) {
	now, h := p.Read(), &p.history
	h.mu.Lock()
	defer h.mu.Unlock()
	for len(h.steps) > 0 && h.steps[0].number <= number-Steps {
		h.steps = h.steps[1:]
	}
	if now.Count < h.last.Count { // the kernel counts anew for a frontend that is served anew
		h.last = Reading{}
	}
	if now != h.last {
		next := step{number: number, totals: now.since(h.last.Totals)}
		for i := range next.times {
			next.times[i] = uint32(now.Times[i] - h.last.Times[i])
		}
		h.last, h.steps = now, append(h.steps, next)
	} else if len(h.steps) == 0 {
		h.steps = nil
	}
}

// Interval is one step of some paths together.
type Interval struct {
	Totals
	times [buckets]uint64
}

// Intervals returns the steps up to the one with a number, the oldest first. Numbers start at 1.
func Intervals(paths []*Path, latest int) []Interval {
	all := make([]Interval, min(latest, Steps))
	for _, p := range paths {
		p.history.mu.Lock()
		for _, s := range p.history.steps {
			if at := len(all) - 1 - (latest - s.number); at >= 0 && at < len(all) {
				all[at].Totals = all[at].plus(s.totals)
				for i, n := range s.times {
					all[at].times[i] += uint64(n)
				}
			}
		}
		p.history.mu.Unlock()
	}
	return all
}

// Percentile takes the requests of a bucket to be spread evenly over it. It is 0 without any.
func (in *Interval) Percentile(percent float64) time.Duration {
	var total uint64
	for _, n := range in.times {
		total += n
	}
	rank, from := float64(total)*percent/100, time.Duration(0)
	for i := 0; i < len(Bounds) && total > 0; i++ {
		n := float64(in.times[i])
		if n > 0 && rank <= n {
			return from + time.Duration(math.Round(float64(Bounds[i]-from)*rank/n))
		}
		rank, from = rank-n, Bounds[i]
	}
	return from
}
