package httpproxy

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"turnout/internal/cache"
	"turnout/internal/dataplane/front"
	"turnout/internal/netio"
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
	t.Parallel()
	test(t, func(r *rig) {
		r.cacheAsTold()
		r.config.ClientIdleTimeout = 20 * brief
		client, b := r.startWithBackend()
		client.send(get)
		origin := b.accept().head().send(keepable + coded)
		client.head("200")
		for range 21 {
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

func TestNobodyWaitsForAStreamToEnd(t *testing.T) {
	t.Parallel()
	r := newRig(t, netio.NewTransport())
	r.cacheAsTold()
	first, b := r.startWithBackend()
	for _, client := range []*wire{first, r.dial()} {
		client.send(get)
		origin := b.accept().head().send(keepable + coded + "1\r\na\r\n")
		defer origin.close()
		client.head("200").expect("1\r\na\r\n")
	}
}

// fickle serves as many bytes of content as its path says, in one of several ways, some of which fail.
func fickle(content string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		size, _ := strconv.Atoi(r.URL.Path[1:])
		w.Header().Set("Cache-Control", []string{"max-age=60", "no-cache", "max-age=0, stale-while-revalidate=60", "private"}[rand.N(4)])
		if w.Header().Set("Content-Type", "text/plain"); size > 100<<10 { // which would be slow to compress
			w.Header().Set("Content-Type", "video/mp4")
		}
		w.Header().Set("ETag", `"1"`)
		switch mood := rand.N(10); {
		case mood == 0:
			w.WriteHeader(http.StatusServiceUnavailable)
		case mood == 1:
			_, _ = io.WriteString(w, content[:size/2])
			panic(http.ErrAbortHandler)
		case mood < 4:
			_, _ = io.WriteString(w, content[:size])
		default:
			http.ServeContent(w, r, "", time.Time{}, strings.NewReader(content[:size]))
		}
	}
}

// This is most telling with -race.
func TestAmidFailuresTheCacheGivesTheRightBytesAndKeepsNothingElse(t *testing.T) {
	var text strings.Builder
	for text.Len() < 3<<20 {
		fmt.Fprintln(&text, text.Len())
	}
	content := text.String()
	for _, http2 := range []bool{false, true} {
		r := newRig(t, netio.NewTransport())
		r.cacheAsTold()
		r.action().Targets[0].Compress = true
		server := httptest.NewUnstartedServer(fickle(content))
		server.Config.Protocols = speaking(http2)
		server.Start()
		r.Cleanup(server.Close)
		r.start()
		web := r.service("web", netip.MustParseAddrPort(server.Listener.Addr().String()))
		web.HTTP2 = http2
		r.apply(plan.Change{Services: []*plan.Service{web}})

		var clients sync.WaitGroup
		var whole atomic.Int64
		everything := &cache.Invalidation{Targets: func(string) bool { return true }}
		for i := range 8 {
			clients.Go(func() {
				transport := &http.Transport{Protocols: speaking(i%2 == 0)}
				defer transport.CloseIdleConnections()
				for range 30 {
					if r.downloads(transport, content[:[]int{500, 5000, 300 << 10, 2100 << 10}[rand.N(4)]]) && whole.Add(1)%15 == 0 {
						r.proxy.Cache.Invalidate(everything)
					}
				}
			})
		}
		if clients.Wait(); whole.Load() < 50 || strings.Contains(r.log.String(), "internal_error") {
			r.Errorf("%d downloads succeeded: %v\n%s", whole.Load(), r.server.Counters("web"), &r.log)
		}
		r.eventually("freeing", func() bool {
			r.proxy.Cache.Invalidate(everything)
			const notes = 16 << 10
			return r.proxy.filling.Load()+r.proxy.refreshing.Load()+r.proxy.compressing.Load() == 0 && r.proxy.Cache.Usage().Memory < notes
		})
	}
}

// downloads asks for a body or its end, may give up, and reports whether that came.
func (r *rig) downloads(transport http.RoundTripper, want string) bool {
	wait := patience
	if rand.N(5) == 0 {
		wait = rand.N(5 * time.Millisecond)
	}
	ctx, cancel := context.WithTimeout(r.Context(), wait)
	defer cancel()
	request, _ := http.NewRequestWithContext(ctx, http.MethodGet, fmt.Sprintf("http://%s/%d", r.address(), len(want)), nil)
	from := rand.N(len(want))
	if rand.N(2) == 0 {
		request.Header.Set("Range", fmt.Sprintf("bytes=%d-", from))
	}
	var got []byte
	response, err := transport.RoundTrip(request)
	if err == nil {
		got, err = io.ReadAll(response.Body)
		response.Body.Close()
	}
	if err != nil && wait == patience && ctx.Err() != nil {
		r.Errorf("a request hung: %v", err)
	}
	if err != nil || response.StatusCode >= http.StatusInternalServerError {
		return false
	} else if response.StatusCode == http.StatusPartialContent {
		want = want[from:]
	}
	if string(got) != want {
		r.Errorf("got %d %v with %d bytes, want %d", response.StatusCode, response.Header, len(got), len(want))
	}
	return true
}
