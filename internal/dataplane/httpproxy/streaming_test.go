package httpproxy

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"turnout/internal/netio"
)

const endless = "Content-Length: 999999999999\r\n\r\n"

func TestBodiesFlowBothWaysAtOnce(t *testing.T) {
	test(t, func(r *rig) {
		client, b := r.startWithBackend()
		client.send(post + coded)
		origin := b.accept().head().send("HTTP/1.1 200 OK\r\n" + coded)
		client.head("200")
		for range 3 {
			client.send("4\r\nping\r\n")
			origin.expect("4\r\nping\r\n").send("4\r\npong\r\n")
			client.expect("4\r\npong\r\n")
		}
		client.send("0\r\n\r\n")
		origin.expect("0\r\n\r\n").send("0\r\n\r\n")
		client.expect("0\r\n\r\n")
		r.awaitPooled(1)
	})
}

func TestConcurrentBodiesArriveIntact(t *testing.T) {
	test(t, func(r *rig) {
		echo := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
			_ = http.NewResponseController(w).EnableFullDuplex()
			_, _ = io.Copy(w, request.Body)
		}))
		defer echo.Close()
		r.start(netip.MustParseAddrPort(echo.Listener.Addr().String()))
		client := &http.Client{Transport: &http.Transport{}, Timeout: patience}
		defer client.CloseIdleConnections()

		var wg sync.WaitGroup
		for worker := range 8 {
			wg.Go(func() {
				for i, size := range []int{0, 1, 999, netio.ReceiveSize - 1, netio.ReceiveSize, netio.ReceiveSize + 1, 3 << 20, 5} {
					content := make([]byte, size)
					_, _ = rand.NewChaCha8([32]byte{byte(worker), byte(i)}).Read(content)
					checkEcho(r, client, content, worker%2 == 0)
				}
			})
		}
		wg.Wait()
	})
}

func checkEcho(r *rig, client *http.Client, content []byte, chunked bool) {
	var body io.Reader = bytes.NewReader(content)
	if chunked {
		body = io.MultiReader(body) // hides the length
	}
	reply, err := client.Post("http://"+r.address(), "", body)
	if err != nil {
		r.Error(err)
		return
	}
	defer reply.Body.Close()
	if got, err := io.ReadAll(reply.Body); err != nil || sha256.Sum256(got) != sha256.Sum256(content) {
		r.Errorf("sent %d bytes, got %d others, error %v", len(content), len(got), err)
	}
}

func TestAnEarlyRefusalReachesAClientThatKeepsSending(t *testing.T) {
	test(t, func(r *rig) {
		client, b := r.startWithBackend()
		client.send(post + endless).flood()
		origin := b.accept().head().send("HTTP/1.1 413 Too much\r\nContent-Length: 2\r\n\r\nno")
		client.head("413", "Connection: close").expect("no").expectEnd()
		origin.expectDropped()
	})
}

func TestARefusedExpectationClosesBothSides(t *testing.T) {
	test(t, func(r *rig) {
		client, b := r.startWithBackend()
		client.send(post + "Expect: 100-continue\r\nContent-Length: 2\r\n\r\n")
		b.accept().head().send("HTTP/1.1 417 No\r\nContent-Length: 0\r\n\r\n").expectEnd()
		client.head("417", "Connection: close").expectEnd()
	})
}

func TestAnEarlySuccessStillGetsTheWholeBody(t *testing.T) {
	test(t, func(r *rig) {
		client, b := r.startWithBackend()
		client.send(post + "Content-Length: 4\r\n\r\nab")
		origin := b.accept().head().send(ok)
		client.response(200, "ok").send("cd")
		origin.expect("abcd")
	})
}

func TestAHalfClosedClientGetsItsResponse(t *testing.T) {
	test(t, func(r *rig) {
		client, b := r.startWithBackend()
		r.check(client.send(get + get).conn.CloseWrite())
		b.accept().head().send(ok).head().send(ok)
		client.response(200, "ok").response(200, "ok").expectEnd()
	})
}

func TestAClientThatLeavesFreesItsBackend(t *testing.T) {
	test(t, func(r *rig) {
		client, b := r.startWithBackend()
		client.send(post + "Content-Length: 4\r\n\r\nab")
		origin := b.accept().head().expect("ab")
		client.close()
		origin.expectEnd()
		r.awaitCount("client_disconnected_before_any_response", 1)

		client = r.dial().send(get)
		b.accept().head().send("HTTP/1.1 200 OK\r\n" + endless).flood()
		client.head("200").close()
		r.awaitCount("client_disconnected_after_partial_response", 1)
	})
}

func TestAResetClientFreesASilentBackend(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux reports a reset on a socket that is not being read")
	}
	r := newRig(t, netio.NewTransport())
	client, b := r.startWithBackend()
	client.send(get)
	origin := b.accept().head()
	client.reset()
	origin.expectEnd()
	r.awaitCount("client_disconnected_before_any_response", 1)
	b.expectNoConnection()
}

// The middle of such a body is spliced, where the transport can.
func TestALongBodyOfStatedLength(t *testing.T) {
	const size = 1 << 20
	content := strings.Repeat("0123456789abcde", size)[:size]
	head := fmt.Sprintf("HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n", size)
	relay := func(r *rig, sent string) (client, origin *wire) {
		client, b := r.startWithBackend()
		client.send(get)
		origin = b.accept().head()
		var sending sync.WaitGroup
		sending.Go(func() { _, _ = io.WriteString(origin.conn, head+sent) })
		client.head("200").expect(sent[:min(len(sent), size)])
		sending.Wait()
		return client, origin
	}
	test(t, func(r *rig) {
		client, origin := relay(r, content)
		r.awaitPooled(1)
		client.send(get)
		origin.head().send(ok)
		client.response(200, "ok")
	})
	test(t, func(r *rig) {
		client, origin := relay(r, content+"surplus")
		origin.expectDropped()
		client.send("?\r\n\r\n").head("HTTP/1.1 400")
	})
	test(t, func(r *rig) {
		client, origin := relay(r, content[:size/2])
		origin.close()
		client.expectEnd()
		r.awaitCount("backend_connection_closed_after_partial_response_sent", 1)
	})
	test(t, func(r *rig) {
		r.timeout = 2 * time.Second
		client, _ := relay(r, content[:size/2])
		client.expectEnd()
		r.awaitCount("backend_timeout", 1)
	})
}

func TestATruncatedResponseStaysTruncated(t *testing.T) {
	test(t, func(r *rig) {
		client, b := r.startWithBackend()
		client.send(get)
		b.accept().head().send("HTTP/1.1 200 OK\r\n" + coded + "2\r\nok\r\n").close()
		client.head("200").expect("2\r\nok\r\n").expectEnd()
		r.awaitCount("backend_connection_closed_after_partial_response_sent", 1)
	})
}
