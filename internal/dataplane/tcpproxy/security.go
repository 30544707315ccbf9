package tcpproxy

import (
	"turnout/internal/armor"
	"turnout/internal/dataplane/front"
	"turnout/internal/secure"
)

// judgesAfterHandshake is false where it can be, so that a denied client costs no handshake.
func (at *site) judgesAfterHandshake() bool {
	return at.policy != nil && at.TLS != nil && at.policy.ReadsHandshake()
}

// judge puts the connection to the service's policy, if it has one.
func (s *session) judge(handshake *secure.Handshake) *failure {
	at := s.site
	if at.policy == nil {
		return nil
	}
	s.decision = at.guard.Enforce(at.policy, at.TCP.Service, &armor.Request{Client: s.client.RemoteAddr().Addr(), Handshake: handshake})
	if preview := s.decision.Preview; preview.IsNoteworthy() {
		at.Counters.Fail(front.Previewed)
		s.log("preview rule matched", &failure{front.Previewed, preview})
	}
	if s.decision.Enforced.Outcome != armor.Accept {
		return &failure{deniedByPolicy, s.decision.Enforced}
	}
	return nil
}
