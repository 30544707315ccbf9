package httpproxy

import (
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"turnout/internal/plan"
)

// chance is true for a share of its calls, from 0 to 1.
func chance(share float64) bool { return rand.Float64() < share }

// withDelay holds requests back. That time counts toward no timeout.
func withDelay(delay *plan.Delay, next handler) handler {
	return func(x *exchange) (*response, *failure) {
		if chance(delay.Share) {
			if fail := pause(x, delay.Length); fail != nil {
				return nil, fail
			}
			x.effort.delayed = delay.Length
		}
		return next(x)
	}
}

// injectedStatus is the detail of a faultAbort.
type injectedStatus int

func (s injectedStatus) Status() int   { return int(s) }
func (s injectedStatus) Error() string { return fmt.Sprintf("the route injects status %d", int(s)) }

func withAbort(abort *plan.Abort, next handler) handler {
	fail := &failure{faultAbort, injectedStatus(abort.Status)}
	return func(x *exchange) (*response, *failure) {
		if chance(abort.Share) {
			return nil, fail
		}
		return next(x)
	}
}

// alarm is a wait that a client's leaving breaks.
type alarm struct {
	once   sync.Once
	broken chan struct{}
}

func (a *alarm) Break() { a.once.Do(func() { close(a.broken) }) }

// newAlarm returns one that the client watches, until it is told to watch something else.
func (x *exchange) newAlarm() *alarm {
	wait := &alarm{broken: make(chan struct{})}
	x.client.watch(wait)
	return wait
}

// pause waits between attempts, or before the first.
func pause(x *exchange, length time.Duration) *failure {
	wait := x.newAlarm()
	defer x.client.watch(nil)
	select {
	case <-time.After(length):
		return nil
	case <-wait.broken:
	case <-x.site.proxy.killed.Done():
	}
	return interrupted
}
