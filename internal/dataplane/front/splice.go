package front

import (
	"errors"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"turnout/internal/netio"
)

// Ending is how a splice ended. A later one outweighs an earlier.
type Ending uint8

const (
	// Finished says that both sides ended their streams.
	Finished Ending = iota
	// Expired says that its time ran out, with every byte passed on.
	Expired
	// Stalled says that its time ran out while a side wasn't reading.
	Stalled
	// Broken says that a side reset its connection, or that one was broken here.
	Broken
)

// splice has no deadline on any call, since only the two directions together
// can tell that they are idle. One timer watches both.
type splice struct {
	a, b       netio.Conn
	idle       time.Duration
	end        netio.Time
	carried    *Carried
	lastActive atomic.Int64
	expired    atomic.Bool

	mu        sync.Mutex
	timer     *time.Timer // nil once the splice is over
	delivered netio.Time  // the latest that the kernel has told of
}

// Splice carries bytes both ways until both directions have ended, neither has
// moved for idle, or end has come. a is the client. The caller closes the connections.
func (s *Site) Splice(a, b *netio.Reader, idle time.Duration, end netio.Time, carried *Carried) Ending {
	t := &splice{a: a.Conn, b: b.Conn, idle: idle, end: end, carried: carried}
	t.touch()
	t.mu.Lock()
	t.timer = time.AfterFunc(t.leftLocked(), t.check)
	t.mu.Unlock()
	defer t.stopTimer()
	t.a.OnReset(t.hurry)
	t.b.OnReset(t.hurry)

	direction := func(from, to *netio.Reader, ending *Ending) {
		defer s.Contain(t.abort)
		if *ending = t.pump(from, to.Conn, from == a); *ending != Finished {
			t.hurry()
		}
	}
	forth, back := Broken, Broken
	var other sync.WaitGroup
	other.Go(func() { direction(a, b, &forth) })
	direction(b, a, &back)
	other.Wait()
	return max(forth, back)
}

// pump carries one direction.
func (t *splice) pump(from *netio.Reader, to netio.Conn, fromClient bool) Ending {
	relay := netio.Relay{From: from, To: to}
	for {
		if err := relay.Receive(); errors.Is(err, io.EOF) {
			t.touch()
			to.CloseSend()
			return Finished
		} else if err != nil {
			return t.failed(Expired)
		}
		t.touch()
		if t.carried.add(fromClient, int64(relay.Size())); relay.Send() != nil {
			return t.failed(Stalled)
		}
		t.touch()
	}
}

func (t *splice) failed(ifExpired Ending) Ending {
	if t.expired.Load() {
		return ifExpired
	}
	return Broken
}

func (t *splice) touch() { t.lastActive.Store(int64(netio.Now())) }

func (t *splice) leftLocked() time.Duration {
	active := max(netio.Time(t.lastActive.Load()), t.delivered)
	return time.Duration(min(t.end, active.Add(t.idle)) - netio.Now())
}

func (t *splice) check() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.timer == nil {
		return // the connections may be closed
	}
	if t.leftLocked() <= 0 {
		// A slow reader may still be taking what was sent long ago.
		t.delivered = max(netio.LastDelivery(t.a), netio.LastDelivery(t.b))
	}
	if left := t.leftLocked(); left <= 0 {
		t.expired.Store(true)
		t.abort()
	} else {
		t.timer.Reset(left)
	}
}

func (t *splice) stopTimer() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.timer.Stop()
	t.timer = nil
}

// hurry ends the splice, after passing on whatever needs no waiting: a side
// that has reset may have left its last words.
func (t *splice) hurry() {
	t.a.Interrupt()
	t.b.Interrupt()
}

func (t *splice) abort() {
	t.a.Break()
	t.b.Break()
}
