package tcpproxy

import (
	"time"

	"turnout/internal/plan"
	"turnout/internal/trafficlog"
)

// conclude counts and logs a connection that is over, and whose failure may be nil.
func (s *session) conclude(fail *failure) {
	// These are how many connections end.
	failed := fail != nil && fail.cause != idleTimeout && fail.cause != connectionReset
	if failed {
		s.site.account.Errors.Add(1)
	}
	if config := s.view.Config.Log; config != nil && trafficlog.Samples(config.Rate) {
		s.entry(config, fail, failed).Sample()
	}
	if failed && s.site.Logs.TakesFailure() {
		s.entry(nil, fail, failed).Fail()
	}
}

func (s *session) entry(config *plan.Logging, fail *failure, failed bool) *trafficlog.Entry {
	severity, now, from := trafficlog.Info, time.Now(), s.site.account.Source
	if failed {
		severity = trafficlog.Error
	}
	e := s.site.Logs.Begin(from, now, severity)
	if s.endpoint != nil {
		e.Group(s.endpoint.In())
	}
	e.EndResource()
	e.OpenPayload()
	e.Connection(s.client.RemoteAddr(), s.client.LocalAddr(), plan.TCP)
	e.Time("startTime", s.began)
	e.Time("endTime", now)
	e.Size("bytesReceived", s.carried.Received)
	e.Size("bytesSent", s.carried.Sent)
	if fail == nil {
		e.Text("statusDetails", "connection_closed")
	} else {
		e.Text("statusDetails", fail.cause.Name)
		e.Text("detail", fail.err.Error())
	}
	if s.endpoint != nil {
		e.AddressAndPort("endpoint", s.endpoint.Dial)
	}
	if e.Decision("SecurityPolicy", &s.decision, config != nil); config != nil {
		e.Handshake(config.Optional, s.handshake)
	}
	e.Close()
	return e
}
