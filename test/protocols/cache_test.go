package protocols_test

import (
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"turnout/test/harness"
)

func TestEveryProtocolPassesThroughTheCache(t *testing.T) {
	t.Parallel()
	random := make([]byte, 11<<20)
	_, _ = rand.Read(random)
	content := string(random)
	origin := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		size, _ := strconv.Atoi(r.FormValue("size"))
		w.Header().Set("Cache-Control", "max-age=3600")
		if r.URL.Path == "/file" {
			w.Header().Set("ETag", `"1"`)
			http.ServeContent(w, r, "", time.Time{}, strings.NewReader(content[:size]))
			return
		}
		_, _ = io.WriteString(w, content[:size])
		if w.(http.Flusher).Flush(); r.URL.Path == "/cut" {
			panic(http.ErrAbortHandler)
		}
	})
	var backs []back
	for _, protocol := range []string{"HTTP", "HTTP2"} {
		b := serveAs(t, protocol, origin)
		b.fields = "enableCDN: true, customResponseHeaders: ['Cache-Status:{cdn_cache_status}']"
		backs = append(backs, b)
	}
	s := newStand(t, backs...)
	for _, f := range s.fronts(t) {
		for _, b := range backs {
			t.Run(f.name+" to "+b.name, func(t *testing.T) { checkCache(t, f, b, content) })
		}
	}
}

func checkCache(t *testing.T, f front, b back, content string) {
	expect := func(want, wantBody, method, path string, size int, header http.Header) {
		if got, body := f.askCache(b, method, path, size, header); !strings.HasPrefix(got, want) || body != wantBody {
			t.Errorf("%s %s of %d bytes, %v: got %s with %d bytes, want %s", method, path, size, header, got, len(body), want)
		}
	}
	for path, sizes := range map[string][]int{"/file": {0, 1000, 300 << 10, len(content)}, "/stream": {0, 1000, 300 << 10}} {
		for _, size := range sizes {
			var clients sync.WaitGroup
			for range 2 {
				clients.Go(func() { expect("200", content[:size], "GET", path, size, nil) })
			}
			clients.Wait()
			expect("200 hit", "", "HEAD", path, size, nil)
			expect("304 hit", "", "GET", path, size, http.Header{"If-None-Match": {"*"}})
			if size > 0 {
				expect("206 hit", content[size-500:size], "GET", path, size, http.Header{"Range": {"bytes=-500"}})
			}
		}
	}
	for _, size := range []int{1000, 1000, 300 << 10, 300 << 10} {
		if got, _ := f.askCache(b, "GET", "/cut", size, nil); strings.HasPrefix(got, "200") {
			t.Errorf("%d bytes that were cut short passed for whole: %s", size, got)
		}
	}
}

// askCache returns the status, what the cache did, and the body.
func (f front) askCache(b back, method, path string, size int, header http.Header) (outcome, body string) {
	request, _ := http.NewRequest(method, fmt.Sprintf("%s%s?size=%d&by=%s", f.url, path, size, f.name), nil)
	request.Host, request.Header = b.name+".test", header
	response, err := (&http.Client{Transport: f.transport, Timeout: harness.Patience}).Do(request)
	if err != nil {
		return "failed", ""
	}
	defer response.Body.Close()
	read, err := io.ReadAll(response.Body)
	if err != nil {
		return "failed", ""
	}
	return fmt.Sprint(response.StatusCode, " ", response.Header.Get("Cache-Status")), string(read)
}
