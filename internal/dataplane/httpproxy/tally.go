package httpproxy

import (
	"net/http"
	"time"

	"turnout/internal/balance"
	"turnout/internal/dataplane/front"
	"turnout/internal/http1"
	"turnout/internal/netio"
	"turnout/internal/plan"
	"turnout/internal/tracing"
	"turnout/internal/trafficlog"
)

// tally is what is counted, logged and traced of an exchange once it is over.
type tally struct {
	account *front.Account // nil until the request has a target

	status         int // that the client got, or 0
	received, sent int64
	upgraded       netio.Time
	tunnel         *front.Carried // nil without one
	// These two say who answered, where no endpoint did.
	fromBucket, byIAP bool

	last    *balance.Endpoint // of the last attempt, in the exchange's state
	covered *failure          // that an error page stands for
	shown   *http1.Header     // the response's fields that are to be logged
	span    *tracing.Span
}

// logging returns nil unless the exchange's service logs some requests.
func (x *exchange) logging() *plan.Logging {
	switch {
	case x.tally.account == nil:
		return x.site.unrouted
	case x.tally.account.IsBucket:
		return everyRequest
	}
	return x.service.state.Load().view.Config.Log
}

// everyRequest is a bucket's, as on Google.
var everyRequest = &plan.Logging{Rate: 1}

// replying notes a final response, whose memory won't last until the end.
func (x *exchange) replying(reply *response) {
	if x.tally.status = reply.status; reply.tunnel != nil {
		x.tally.upgraded = netio.Now()
	}
	x.tally.byIAP = x.site.gates != nil && reply.header.First(generatedField) != nil
	if config := x.logging(); config != nil && config.ResponseHeaders != nil {
		x.tally.shown = new(http1.Header)
		copyFields(x.tally.shown, reply.header, http1.NamesOf(config.ResponseHeaders...))
	}
}

// conclude records an exchange that is over, and whose failure may be nil.
func (x *exchange) conclude(fail *failure) {
	if fail != nil || x.retried.failure != nil {
		logOutcome(x, fail)
	}
	t := &x.tally
	took, account := time.Duration(netio.Now()-x.start), t.account
	if account == nil {
		account = x.site.ownAccount
	}
	if account.Carry(t.received, t.sent); t.upgraded == 0 {
		account.Request(t.status, took)
	} else { // the life of a WebSocket says nothing of speed
		account.Request(t.status, time.Duration(t.upgraded-x.start))
	}
	if fail == nil {
		fail = t.covered
	}
	if config := x.logging(); config != nil && trafficlog.Samples(config.Rate) {
		x.entry(account.Source, config, fail, took).Sample()
	}
	if (fail != nil || t.status >= http.StatusInternalServerError) && x.site.Logs.TakesFailure() {
		x.entry(account.Source, nil, fail, took).Fail()
	}
	if t.span != nil {
		x.endSpan(fail)
	}
}

// headSize is about that of a head as HTTP/1.1 would carry it.
func headSize(header *http1.Header, more int) int64 {
	const ofALine, ofTheFirst = len(": \r\n"), len(" HTTP/1.1\r\n\r\n")
	size := ofTheFirst + more
	for _, field := range header.Fields() {
		size += len(field.Name) + len(field.Value) + ofALine
	}
	return int64(size)
}
