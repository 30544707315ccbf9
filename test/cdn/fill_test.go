package cdn

import (
	"bufio"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"turnout/test/harness"
)

func content(size int) string {
	text := make([]byte, size)
	_, _ = rand.Read(text)
	return string(text)
}

// framings are each way for a body to be kept.
var framings = []struct {
	size   int
	stated bool
}{{100, true}, {100, false}, {200 << 10, true}, {3 << 20, true}, {3 << 20, false}}

// inTwoParts sends half of a body, and does something before the rest.
func inTwoParts(body string, stated bool, between func()) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if w.Header().Set("Cache-Control", "max-age=3600"); stated {
			w.Header().Set("Content-Length", fmt.Sprint(len(body)))
		}
		_, _ = io.WriteString(w, body[:len(body)/2])
		w.(http.Flusher).Flush()
		between()
		_, _ = io.WriteString(w, body[len(body)/2:])
	}
}

// held answers once it is released.
func held(handler http.HandlerFunc) (_ http.HandlerFunc, release func()) {
	ctx, release := context.WithCancel(context.Background())
	return func(w http.ResponseWriter, r *http.Request) {
		<-ctx.Done()
		handler(w, r)
	}, release
}

func TestSimultaneousMissesMakeOneRequest(t *testing.T) {
	s := newSite(t, told)
	const clients = 200
	for i, framing := range []struct {
		size   int
		stated bool
	}{{1000, true}, {1000, false}, {300 << 10, true}} {
		body := content(framing.size)
		handler, release := held(inTwoParts(body, framing.stated, func() {}))
		path := s.on(handler)
		go func() {
			defer release()
			s.awaitRequests(uint64(i+1) * clients)
		}()
		together(clients, func(int) {
			if got := s.get(path); got.body != body {
				t.Errorf("%+v: got %v", framing, got)
			}
		})
		s.expectRequests(path, 1)
	}
}

func TestWaitersNeverGetWhatIsNotTheirs(t *testing.T) {
	s := newSite(t, told)
	const clients = 20
	for i, fields := range []string{"Cache-Control: private", "Set-Cookie: a=b", "Vary: Origin"} {
		handler, release := held(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("X-For", r.Header.Get("Origin"))
			says(200, anHour, fields)(w, r)
		})
		path := s.on(handler)
		go func() {
			defer release()
			s.awaitRequests(uint64(i+1) * clients)
		}()
		together(clients, func(i int) {
			if got := s.get(path, fmt.Sprint("Origin: ", i)); got.header.Get("X-For") != fmt.Sprint(i) {
				t.Errorf("%s: client %d got %v", fields, i, got)
			}
		})
	}
}

func TestWithoutCoalescingEachMissIsSent(t *testing.T) {
	s := newSite(t, "cdnPolicy: {requestCoalescing: false}")
	handler, release := held(says(200, anHour))
	path := s.on(handler)
	go func() {
		defer release()
		harness.Eventually(t, func() error {
			if got := len(s.requests(path)); got < 5 {
				return fmt.Errorf("the origin has %d requests", got)
			}
			return nil
		})
	}()
	together(5, func(int) { s.expect("miss", path) })
	s.expect("hit", path)
}

func TestAMissStreamsWhileItFills(t *testing.T) {
	s := newSite(t, told)
	for _, framing := range framings {
		body, seen := content(framing.size), make(chan struct{})
		path := s.on(inTwoParts(body, framing.stated, func() { <-seen }))
		response, err := s.open(path)
		harness.Check(t, err)
		half := make([]byte, len(body)/2)
		_, err = io.ReadFull(response.Body, half)
		response.Body.Close() // the fill goes on without its client
		if close(seen); err != nil || string(half) != body[:len(half)] {
			t.Fatalf("%+v: the first half: %v", framing, err)
		}
		if got := s.expect("hit", path); got.body != body {
			t.Errorf("%+v: got %v", framing, got)
		}
		s.expectRequests(path, 1)
	}
}

func TestATruncatedResponseIsNeverCached(t *testing.T) {
	s := newSite(t, told)
	for _, framing := range framings {
		body := content(framing.size)
		path := s.on(inTwoParts(body, framing.stated, func() { panic(http.ErrAbortHandler) }))
		if got := s.get(path); got.err == nil {
			t.Errorf("%+v: half passed for the whole: %v", framing, got)
		}
		s.at(path, inTwoParts(body, framing.stated, func() {}))
		if got := s.expect("miss", path); got.body != body {
			t.Errorf("%+v: got %v", framing, got)
		}
	}

	// Nothing would show that this one was cut short.
	path := s.on(func(w http.ResponseWriter, _ *http.Request) {
		conn, _, _ := w.(http.Hijacker).Hijack()
		defer conn.Close()
		fmt.Fprint(conn, "HTTP/1.1 200 OK\r\n"+anHour+"\r\n\r\nuntil the end")
	})
	s.expect("uncacheable", path)
	s.expect("uncacheable", path)
}

func TestWaitersOutlastTheClientThatLed(t *testing.T) {
	s := newSite(t, told)
	handler, release := held(says(200, anHour))
	path := s.on(handler)
	leader, err := net.Dial("tcp", fmt.Sprint("127.0.0.1:", s.port))
	harness.Check(t, err)
	fmt.Fprintf(leader, "GET %s HTTP/1.1\r\nHost: a.test\r\n\r\n", path)
	s.awaitRequests(1)
	go func() {
		defer release()
		s.awaitRequests(6)
		_ = leader.(*net.TCPConn).SetLinger(0)
		leader.Close()
	}()
	bodies := make([]string, 5)
	together(len(bodies), func(i int) { bodies[i] = s.get(path, "Host: a.test").body })
	if bodies[0] == "" || strings.Join(bodies, "") != strings.Repeat(bodies[0], len(bodies)) {
		t.Errorf("they got %q", bodies)
	}
}

func TestAClientThatStallsHoldsUpNobody(t *testing.T) {
	s := newSite(t, told)
	for _, stated := range []bool{true, false} {
		body := content(9 << 20) // more than its sockets take
		path := s.on(inTwoParts(body, stated, func() {}))
		stalled, err := net.Dial("tcp", fmt.Sprint("127.0.0.1:", s.port))
		harness.Check(t, err)
		defer stalled.Close()
		fmt.Fprintf(stalled, "GET %s HTTP/1.1\r\nHost: a.test\r\n\r\n", path)
		response, err := http.ReadResponse(bufio.NewReader(stalled), nil)
		harness.Check(t, err)
		defer response.Body.Close()
		if got := s.expect("hit", path, "Host: a.test"); got.body != body {
			t.Errorf("got %v", got)
		}
		if got, err := io.ReadAll(response.Body); string(got) != body {
			t.Errorf("the stalled client got %d bytes and %v", len(got), err)
		}
	}
}

func TestWhatIsTooLargeToKeepStillArrives(t *testing.T) {
	for name, c := range map[string]struct {
		size int
		disk string
	}{"past the limit": {11 << 20, "1GiB"}, "past the disk": {3 << 20, "1MiB"}, "without a disk": {1 << 20, "0"}} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, told, "--cache-disk", c.disk)
			body := content(c.size)
			for _, stated := range []bool{true, false} {
				path := s.on(inTwoParts(body, stated, func() {}))
				for range 2 {
					if got := s.get(path); got.err != nil || got.body != body {
						t.Errorf("got %v", got)
					}
				}
				s.expectRequests(path, 2)
			}
		})
	}
}

func TestTheDiskIsCleanedUpAndMayBeCleared(t *testing.T) {
	dir := t.TempDir()
	s := newSite(t, told, "--cache-dir", dir)
	files := func() []string {
		found, _ := filepath.Glob(filepath.Join(dir, "*", "[0-9]*"))
		return found
	}
	body := content(1 << 20)
	path := s.on(inTwoParts(body, true, func() {}))
	s.expect("miss", path)
	harness.Check(t, os.Remove(files()[0]))
	for _, status := range []string{"miss", "hit"} {
		if got := s.expect(status, path); got.body != body {
			t.Errorf("got %v", got)
		}
	}

	s.Server = s.Restart()
	if left := files(); left != nil {
		t.Errorf("after a kill and a start: %v", left)
	}
	s.client.CloseIdleConnections()
	s.expect("miss", path)
	s.Stop()
	if left, _ := os.ReadDir(dir); len(left) > 0 {
		t.Errorf("after a stop: %v", left)
	}
}

func TestAFillOutlastsAnUpgrade(t *testing.T) {
	dir := t.TempDir()
	s := newSite(t, told, "--cache-dir", dir)
	upgraded, release := context.WithCancel(t.Context())
	defer release()
	body := content(3 << 20)
	path := s.on(inTwoParts(body, true, func() { <-upgraded.Done() }))
	response, err := s.open(path)
	harness.Check(t, err)
	defer response.Body.Close()
	if refusal := s.Upgrade(); refusal != "" {
		t.Fatal(refusal)
	}
	if kept, _ := os.ReadDir(dir); len(kept) != 1 {
		t.Errorf("the new process swept the old one's folder: %v", kept)
	}
	release()
	if got, err := io.ReadAll(response.Body); string(got) != body {
		t.Errorf("got %d bytes and %v", len(got), err)
	}
	s.client.CloseIdleConnections()
	harness.Eventually(t, func() error {
		if left, _ := os.ReadDir(dir); len(left) > 0 {
			return fmt.Errorf("the old process left %v", left)
		}
		return nil
	})
}
