//go:build !race

package httpproxy

import (
	"testing"

	"turnout/internal/netio"
)

func TestACacheHitDoesNotAllocate(t *testing.T) {
	for name, fields := range map[string]string{"plain": "", "with variants": "Vary: Accept\r\nETag: \"1\"\r\n"} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, netio.NewTransport())
			r.cacheAsTold()
			client, b := r.startWithBackend()
			request, buffer := []byte("GET /a?c=1&b=2 HTTP/1.1\r\nHost: a.test\r\nAccept: */*\r\n\r\n"), make([]byte, 4096)
			client.send(string(request))
			b.accept().head().send(keepable + fields + "Content-Length: 3\r\n\r\nok$") // and never again
			client.readMessage(buffer)
			n := testing.AllocsPerRun(2000, func() {
				if _, _ = client.conn.Write(request); client.readMessage(buffer) == nil {
					t.Fatal("no hit came")
				}
			})
			if n != 0 {
				t.Errorf("%v allocations per hit, want 0", n)
			}
		})
	}
}
