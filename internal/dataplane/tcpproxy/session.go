package tcpproxy

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"turnout/internal/armor"
	"turnout/internal/balance"
	"turnout/internal/dataplane/front"
	"turnout/internal/netio"
	"turnout/internal/secure"
)

// session is one client's connection, and the endpoint that has it.
type session struct {
	site     *site
	client   netio.Conn
	view     *balance.View
	endpoint *balance.Endpoint // of view
	refusal  *failure          // why it has no endpoint
	decision armor.Decision

	began     time.Time
	handshake *secure.Handshake // nil without TLS
	carried   front.Carried

	abandoned context.Context
	abandon   context.CancelFunc
	evicted   atomic.Bool
}

// Open picks at once, so that each connection of a burst sees those before it
// counted. With TLS it waits, so that a stalled handshake holds no endpoint.
func (at *site) Open(_ *front.Seat, client netio.Conn) front.Session {
	s := &session{site: at, client: client, view: at.service.view.Load(), began: time.Now()}
	at.account.Count.Add(1)
	s.abandoned, s.abandon = context.WithCancel(context.Background())
	if !at.judgesAfterHandshake() {
		s.refusal = s.judge(nil)
	}
	if at.TLS == nil && s.refusal == nil {
		s.refusal = s.admit()
	}
	return s
}

// Drain does nothing, since only the two sides know when a stream is finished.
func (*session) Drain() {}

func (s *session) Evict() {
	s.evicted.Store(true)
	s.abandon()
}

func (s *session) Abandon() { s.abandon() }

func (s *session) Run() {
	fail := wasReset // after a panic
	defer func() { closeAfter(fail, s.client) }()
	defer s.site.Contain(s.abandon)
	if s.site.TLS != nil && s.refusal == nil && !s.greet() {
		fail = nil // Greet has recorded it, and a reset could destroy its alert
		return
	}
	if fail = s.serve(); fail != nil {
		s.site.Counters.Fail(fail.cause)
		s.log("connection failed", fail)
	}
	s.conclude(fail)
}

// greet does the client's handshake, and then picks.
func (s *session) greet() bool {
	defer context.AfterFunc(s.abandoned, s.client.Break)()
	secured, handshake, err := s.site.Greet(s.client)
	if err != nil {
		return false
	}
	s.client, s.handshake, s.view = secured, handshake, s.site.service.view.Load()
	if s.site.judgesAfterHandshake() {
		s.refusal = s.judge(handshake)
	}
	if s.refusal == nil {
		s.refusal = s.admit()
	}
	return true
}

// closeAfter resets a connection whose stream may be incomplete.
func closeAfter(fail *failure, conn netio.Conn) {
	if fail == nil || fail == wentIdle {
		conn.Close()
	} else {
		conn.Reset()
	}
}

func (s *session) serve() *failure {
	if s.refusal != nil {
		return s.refusal
	}
	defer s.release()
	s.client.OnReset(s.abandon)
	fail := s.try()
	if fail != nil && fail.cause == failedToConnect && s.moveOn(fail) {
		fail = s.try()
	}
	if fail == wasReset && s.evicted.Load() {
		return evicted
	}
	return fail
}

// try connects to the endpoint, and relays until the connection is over.
func (s *session) try() (fail *failure) {
	ctx, cancel := context.WithCancel(s.abandoned)
	defer cancel()
	life := s.endpoint.Life()
	defer context.AfterFunc(life, cancel)()

	backend, err := s.connect(ctx)
	if err != nil {
		if s.abandoned.Err() != nil {
			return wasReset
		} else if errors.Is(err, netio.ErrNoDescriptor) {
			return &failure{front.Shed, err}
		}
		s.view.Record(s.endpoint, balance.GatewayError)
		return &failure{failedToConnect, err}
	}
	s.view.Record(s.endpoint, balance.Success)
	defer func() { closeAfter(fail, backend) }()
	defer context.AfterFunc(ctx, func() {
		s.client.Break()
		backend.Break()
	})()
	if fail = s.relay(backend); fail == wasReset && life.Err() != nil {
		return drained
	}
	return fail
}

var endings = [...]*failure{front.Finished: nil, front.Expired: wentIdle, front.Stalled: stalled, front.Broken: wasReset}

func (s *session) relay(backend netio.Conn) *failure {
	fromClient, fromBackend := netio.Reader{Conn: s.client}, netio.Reader{Conn: backend}
	defer fromClient.Release()
	defer fromBackend.Release()
	s.carried.On(s.site.account, s.endpoint)
	return endings[s.site.Splice(&fromClient, &fromBackend, s.view.Config.Timeout, netio.Never, &s.carried)]
}
