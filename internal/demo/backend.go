package demo

import (
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"sync/atomic"
	"time"
)

// backend is a sample web server that can be stopped and started again.
type backend struct {
	behaviour
	name   string
	listen func() (net.Listener, error)
	server *http.Server
	// ails fails its probes for the last part of every ailingPeriod.
	ails atomic.Bool
}

// behaviour gives the charts and the list of failures something to show.
type behaviour struct {
	latency time.Duration // on average
	crashes float64       // the fraction of requests whose connection it closes
}

const ailingPeriod, wellFor = 90 * time.Second, 40 * time.Second

func (b *backend) start() error {
	listener, err := b.listen()
	if err != nil {
		return fmt.Errorf("starting %s: %w", b.name, err)
	}
	started := time.Now()
	server := &http.Server{ReadHeaderTimeout: 10 * time.Second, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/healthz" {
			b.answer(w, r)
		} else if b.ails.Load() && time.Since(started)%ailingPeriod > wellFor {
			http.Error(w, "the database is out of connections", http.StatusServiceUnavailable)
		}
	})}
	b.server = server
	go server.Serve(listener) //nolint:errcheck // it returns when the backend is stopped
	return nil
}

func (b *backend) answer(w http.ResponseWriter, r *http.Request) {
	time.Sleep(time.Duration(float64(b.latency) * (1 + rand.ExpFloat64()) / 2))
	if rand.Float64() < b.crashes {
		panic(http.ErrAbortHandler)
	}
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	w.Header().Set("X-Backend", b.name)
	fmt.Fprintf(w, "%s answered %s at %s\n", b.name, r.RemoteAddr, r.Context().Value(http.LocalAddrContextKey))
}

func (b *backend) stop() {
	if b.server != nil {
		_ = b.server.Close()
	}
}
