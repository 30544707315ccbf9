// Package meter counts traffic. Counting takes no lock and allocates nothing.
package meter

import (
	"sync/atomic"
	"time"
)

// Totals are what a Counter holds. Received and Sent are the bytes from clients and to them.
type Totals struct{ Count, Errors, Received, Sent uint64 }

func (t Totals) since(old Totals) Totals {
	return Totals{t.Count - old.Count, t.Errors - old.Errors, t.Received - old.Received, t.Sent - old.Sent}
}

func (t Totals) plus(more Totals) Totals {
	return Totals{t.Count + more.Count, t.Errors + more.Errors, t.Received + more.Received, t.Sent + more.Sent}
}

// Counter is safe for concurrent use.
type Counter struct{ Count, Errors, Received, Sent atomic.Uint64 }

// Carry adds bytes.
func (c *Counter) Carry(received, sent int64) {
	if received > 0 {
		c.Received.Add(uint64(received))
	}
	if sent > 0 {
		c.Sent.Add(uint64(sent))
	}
}

// Totals reads the counter.
func (c *Counter) Totals() Totals {
	return Totals{c.Count.Load(), c.Errors.Load(), c.Received.Load(), c.Sent.Load()}
}

// Bounds are the upper ends of the buckets of requests' times. One more bucket has the rest.
var Bounds = [...]time.Duration{
	250 * time.Microsecond, 500 * time.Microsecond, time.Millisecond, 2500 * time.Microsecond, 5 * time.Millisecond,
	10 * time.Millisecond, 25 * time.Millisecond, 50 * time.Millisecond, 100 * time.Millisecond, 250 * time.Millisecond,
	500 * time.Millisecond, time.Second, 2500 * time.Millisecond, 5 * time.Second, 10 * time.Second, 30 * time.Second, time.Minute,
}

const buckets = len(Bounds) + 1

// Path is the traffic of a frontend to one service. For HTTP, its Counter holds only the bytes.
type Path struct {
	Counter
	classes [6]atomic.Uint64
	times   [buckets]atomic.Uint64
	time    atomic.Int64 // in microseconds

	history history
}

// Request counts one. Its status is 0 if the client got none.
func (p *Path) Request(status int, took time.Duration) {
	p.classes[min(status/100, len(p.classes)-1)].Add(1)
	at := 0
	for at < len(Bounds) && took > Bounds[at] {
		at++
	}
	p.times[at].Add(1)
	p.time.Add(took.Microseconds())
}

// Reading is a Path at one moment.
type Reading struct {
	Totals
	// Classes counts requests by the first digit of their status.
	Classes [6]uint64
	// Times counts them by Bounds, and Time is their sum.
	Times [buckets]uint64
	Time  time.Duration
}

// Read returns the present totals.
func (p *Path) Read() Reading {
	r := Reading{Totals: p.Totals(), Time: time.Duration(p.time.Load()) * time.Microsecond}
	for i := range p.classes {
		r.Classes[i] = p.classes[i].Load()
		r.Count += r.Classes[i]
	}
	r.Errors += r.Classes[5]
	for i := range p.times {
		r.Times[i] = p.times[i].Load()
	}
	return r
}
