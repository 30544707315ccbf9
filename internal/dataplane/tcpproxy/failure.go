package tcpproxy

import (
	"errors"
	"log/slog"

	"turnout/internal/dataplane/front"
)

// The causes that HTTP has too go by the same names.
var (
	failedToPick    = front.Cause{Name: "failed_to_pick_backend", Level: slog.LevelWarn}
	failedToConnect = front.Cause{Name: "failed_to_connect_to_backend", Level: slog.LevelWarn}
	overflow        = front.Cause{Name: "circuit_breaker_overflow", Level: slog.LevelWarn}
	deniedByPolicy  = front.Cause{Name: "denied_by_security_policy", Level: slog.LevelDebug}
	endpointDrained = front.Cause{Name: "endpoint_drained", Level: slog.LevelInfo}
	idleTimeout     = front.Cause{Name: "idle_timeout", Level: slog.LevelDebug}
	connectionReset = front.Cause{Name: "connection_reset", Level: slog.LevelDebug}
)

// failure is a cause and its detail.
type failure struct {
	cause front.Cause
	err   error
}

var (
	noEndpoint = &failure{failedToPick, errors.New("the service has no healthy endpoint")}
	noOriginal = &failure{failedToPick, errors.New("no healthy endpoint has the address that the client dialled")}
	tooMany    = &failure{overflow, errors.New("the service is at its circuitBreakers.maxConnections")}
	drained    = &failure{endpointDrained, errors.New("the endpoint has left the service, and its time to drain is up")}
	evicted    = &failure{front.NotAdmitted, errors.New("the internal rule no longer admits the client")}
	wentIdle   = &failure{idleTimeout, errors.New("neither side sent anything for the service's timeoutSec")}
	stalled    = &failure{idleTimeout, errors.New("a side read nothing for the service's timeoutSec")}
	wasReset   = &failure{connectionReset, errors.New("the connection was reset")}
)

func (s *session) log(message string, fail *failure) {
	s.site.Log(message, fail.cause, fail.err, func() []slog.Attr {
		attrs := []slog.Attr{slog.String("client", s.client.RemoteAddr().String()), slog.String("service", string(s.view.Config.ID))}
		if s.endpoint != nil {
			attrs = append(attrs, slog.String("endpoint", s.endpoint.Dial.String()))
		}
		return attrs
	})
}
