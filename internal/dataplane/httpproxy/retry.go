package httpproxy

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"turnout/internal/balance"
	"turnout/internal/netio"
	"turnout/internal/plan"
)

// effort is how long and how often a request is tried. With the zero value the
// frontend's rule applies, and each attempt has the service's timeout.
type effort struct {
	timeout time.Duration
	policy  *plan.RetryPolicy
	delayed time.Duration // before the first attempt

	replay *replay    // nil unless the request's body is kept
	tried  netio.Time // when the present attempt began
}

func withEffort(h *plan.Handling, next handler) handler {
	return func(x *exchange) (*response, *failure) {
		x.effort.timeout, x.effort.policy = h.Timeout, h.Retry
		if h.Retry != nil {
			x.service.breakers.budget.earn(x.start)
		}
		return next(x)
	}
}

// headDeadline is when an attempt stops waiting for a connection, or for the
// head of the response. It moves on while the request's body is still being sent,
// so a wait that reaches it must ask again.
func (x *exchange) headDeadline() netio.Time {
	e := &x.effort
	if e.policy == nil || e.policy.TryTimeout == 0 {
		return x.deadline
	}
	from := e.tried
	if e.replay != nil {
		from = max(from, e.replay.lastSent())
	}
	return min(x.deadline, from.Add(e.policy.TryTimeout))
}

// retryReason returns why an attempt should be made again, or nil.
func retryReason(x *exchange, reply *response, fail *failure) *failure {
	var wanted bool
	if policy := x.effort.policy; policy != nil && policy.On != 0 {
		wanted = policy.On&conditionsOf(reply, fail) != 0
	} else {
		wanted = retriedByDefault(x, reply, fail)
	}
	switch {
	case !wanted || x.informed:
		return nil
	case fail != nil:
		return fail
	}
	return &failure{gatewayStatus, fmt.Errorf("the backend answered %d", reply.status)}
}

// retriedByDefault is the frontend's rule, which repeats nothing that may have had an effect.
func retriedByDefault(x *exchange, reply *response, fail *failure) bool {
	if fail == nil {
		return reply.status >= 502 && reply.status <= 504 && x.site.config.Retry.OnGatewayStatus && repeatable(x)
	}
	switch fail.cause {
	case failedToConnect, refusedStream:
		return true
	case backendTimeout:
		return x.effort.policy != nil && repeatable(x) // of one try; otherwise no time is left
	}
	return fail.cause == backendClosedEarly && repeatable(x)
}

// repeatable reports whether a request that a backend may have seen can be sent again.
func repeatable(x *exchange) bool {
	r := &x.request
	return r.body == nil && (r.is("GET") || !x.site.config.Retry.OnlyGET && !r.is("POST"))
}

func healthyEnough(x *exchange, view *balance.View) bool {
	least := x.site.config.Retry.MinHealthy
	return least == 0 || float64(view.Healthy)/float64(len(view.Endpoints)) >= least
}

var grpcConditions = map[string]plan.RetryConditions{
	"1": plan.OnCancelled, "4": plan.OnDeadlineExceeded, "8": plan.OnResourceExhausted, "13": plan.OnInternal, "14": plan.OnUnavailable,
}

// conditionsOf returns those that an attempt's outcome meets.
func conditionsOf(reply *response, fail *failure) plan.RetryConditions {
	const unanswered = plan.OnServerError | plan.OnGatewayError
	if fail != nil {
		switch fail.cause {
		case failedToConnect:
			return unanswered | plan.OnConnectFailure
		case refusedStream:
			return unanswered | plan.OnRefusedStream
		case backendTimeout, backendClosedEarly, responseCorrupted, responseHeadTooLong:
			return unanswered
		}
		return 0
	}
	met := grpcConditions[string(reply.header.First(grpcStatusName))]
	switch status := reply.status; {
	case status >= 502 && status <= 504:
		met |= plan.OnServerError | plan.OnGatewayError
	case status >= 500 && status != 508: // a loop would multiply its requests at every turn
		met |= plan.OnServerError
	case status == 409:
		met |= plan.OnConflict
	}
	return met
}

// oneRetry is the count of a route without a policy.
var oneRetry = &plan.RetryPolicy{Retries: 1}

// retry takes over from a first attempt that gave a reason for another. It
// returns the outcome of the last one made.
func retry(x *exchange, state *serviceState, endpoint *balance.Endpoint, reply *response, fail, reason *failure) (*response, *failure) {
	e := &x.effort
	tried := make([]string, 0, 4)
	for reason != nil && len(tried) < cmp.Or(e.policy, oneRetry).Retries {
		tried = append(tried, endpoint.Name)
		var wait time.Duration
		if e.policy != nil {
			wait = backOff(len(tried))
		}
		sharesTimeout := e.policy != nil || e.timeout > 0
		if sharesTimeout && netio.Now().Add(wait) >= x.deadline || !beginRetry(x, state.view, reason) {
			break
		}
		if wait > 0 {
			if fail := pause(x, wait); fail != nil {
				return nil, fail
			}
		}
		if state, endpoint = pickAgain(x, state, endpoint, tried); endpoint == nil {
			return nil, &failure{failedToPickBackend, errNoEndpoint}
		}

		use := checkedConn
		if reason.cause == backendClosedEarly {
			use = newConn // what ended one kept-alive connection may end the next
		}
		e.tried = netio.Now()
		from := e.tried
		if sharesTimeout {
			from = x.start.Add(e.delayed)
		}
		reply, fail = try(x, state, endpoint, from, use)
		reason = retryReason(x, reply, fail)
	}
	return reply, fail
}

// backOff returns a random wait, whose range doubles with each retry.
func backOff(retries int) time.Duration {
	const first, longest = 25 * time.Millisecond, 250 * time.Millisecond
	return rand.N(min(first<<min(retries-1, 4), longest))
}

// beginRetry ends the present attempt if every limit allows another.
func beginRetry(x *exchange, view *balance.View, reason *failure) bool {
	kept, breakers := x.effort.replay, &x.service.breakers
	// Only a request that found no connection is known to have an unread body.
	if x.request.body != nil && kept == nil && reason.cause != failedToConnect || !healthyEnough(x, view) {
		return false
	}
	if limit := view.Config.Breakers.Retries; limit > 0 && !x.held.retry {
		if x.held.retry = breakers.retries.enter(limit); !x.held.retry {
			return false
		}
	}
	// An attempt that no backend worked on adds no load.
	budgeted := x.effort.policy != nil && reason.cause != failedToConnect && reason.cause != refusedStream
	if budgeted && !breakers.budget.spend(netio.Now()) {
		x.site.Counters.Fail(overBudget)
		return false
	}
	if kept != nil && !kept.hold() {
		return false
	}

	counted := x.held.retry
	x.held.retry = false
	x.release(false)
	x.held.retry = counted
	if kept != nil {
		kept.rewind()
	}
	x.retried = attempt{x.endpoint, reason}
	x.site.Counters.Retries.Add(1)
	return true
}

// pickAgain prefers an endpoint that the request has not been to.
func pickAgain(x *exchange, state *serviceState, next *balance.Endpoint, tried []string) (*serviceState, *balance.Endpoint) {
	// The service may have changed while the last attempt waited.
	if current := x.service.state.Load(); current != state {
		if state, next = current, choose(x, current.view); next == nil {
			return state, nil
		}
	}
	const draws = 16
	for i := 0; i < draws && slices.Contains(tried, next.Name); i++ {
		next = state.view.PickOther(next)
	}
	if next.Name == tried[len(tried)-1] {
		next = state.view.PickOther(next)
	}
	return state, next
}
