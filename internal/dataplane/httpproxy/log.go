package httpproxy

import (
	"log/slog"
)

const longestQuote = 256

// logOutcome records a request that failed or was retried, in one entry.
func logOutcome(x *exchange, fail *failure) {
	message, shown := "request retried", x.retried
	if fail != nil {
		x.site.Counters.Fail(fail.cause.logged())
		message, shown = "request failed", attempt{x.endpoint, fail}
	}
	x.site.Log(message, shown.failure.cause.logged(), shown.failure.err, func() []slog.Attr {
		attrs := []slog.Attr{slog.String("client", x.peer.address.String())}
		if r := x.original(); r.method != nil {
			attrs = append(attrs, quote("method", r.method), quote("host", r.host), quote("path", r.path()))
		}
		if x.service != nil {
			attrs = append(attrs, slog.String("service", string(x.service.id)))
		}
		if shown.endpoint.IsValid() {
			attrs = append(attrs, slog.String("endpoint", shown.endpoint.String()))
		}
		if fail != nil && x.retried.failure != nil {
			attrs = append(attrs, slog.String("retried_after", x.retried.failure.cause.String()))
		}
		return attrs
	})
}

// quote keeps a client's text in a value, which a slog handler escapes.
func quote(key string, text []byte) slog.Attr {
	return slog.String(key, string(text[:min(len(text), longestQuote)]))
}
