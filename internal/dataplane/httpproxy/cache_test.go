package httpproxy

import (
	"context"
	"io"
	"net/http"
	"testing"
	"time"

	"turnout/internal/cache"
	"turnout/internal/dataplane/front"
	"turnout/internal/plan"
)

const keepable = "HTTP/1.1 200 OK\r\nCache-Control: max-age=3600\r\n"

func (r *rig) cacheAsTold() {
	store := cache.New(cache.Options{Memory: 16 << 20, Disk: 64 << 20, Directory: r.TempDir()})
	r.Cleanup(store.Close)
	r.action().Targets[0].Cache = &plan.Cache{Key: plan.CacheKey{Scheme: true, Host: true, AllBut: true}, Rules: plan.CacheRules{Mode: plan.CacheAsTold}, Coalesce: true}
	r.wrapProxy = func(p *Proxy) front.Proxy {
		p.Cache = store
		return p
	}
}

func TestAMissMayOutlastTheClientsIdleTimeout(t *testing.T) {
	test(t, func(r *rig) {
		r.cacheAsTold()
		r.config.ClientIdleTimeout = 5 * brief
		client, b := r.startWithBackend()
		client.send(get)
		origin := b.accept().head().send(keepable + coded)
		client.head("200")
		for range 7 {
			origin.send("1\r\na\r\n")
			client.expect("1\r\na\r\n")
			time.Sleep(brief)
		}
		// More than the sockets take, so that the proxy must wait for the client.
		const size = 8 << 20
		go func() { _, _ = io.WriteString(origin.conn, "800000\r\n"+string(make([]byte, size))+"\r\n0\r\n\r\n") }()
		time.Sleep(brief)
		_, err := io.CopyN(io.Discard, client.in, size)
		r.check(err)
	})
}

func TestShutdownEndsAFillWhoseLeaderHasLeft(t *testing.T) {
	test(t, func(r *rig) {
		r.cacheAsTold()
		waiter, b := r.startWithBackend()
		transport := &http.Transport{Protocols: speaking(true)}
		defer transport.CloseIdleConnections()
		send := func(ctx context.Context, method string) {
			request, _ := http.NewRequestWithContext(ctx, method, "http://"+r.address(), nil)
			request.Host = "a"
			if response, err := transport.RoundTrip(request); err == nil {
				response.Body.Close()
			}
		}
		ctx, leave := context.WithCancel(r.Context())
		left := make(chan struct{})
		go func() {
			defer close(left)
			send(ctx, http.MethodGet)
		}()
		origin := b.accept().head()
		defer origin.close()
		waiter.send(get)
		r.awaitCount("requests", 2)
		time.Sleep(brief) // nothing shows that it has begun to wait
		leave()
		<-left
		send(r.Context(), http.MethodConnect) // whose refusal follows the reset

		stopped := make(chan error, 1)
		go func() { stopped <- r.server.Shutdown(ctx) }()
		select {
		case <-stopped:
		case <-time.After(patience / 4):
			r.Error("the fill held up the shutdown")
		}
	})
}
