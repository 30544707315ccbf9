package httpproxy

import (
	"context"
	"net/netip"
	"time"

	"turnout/internal/http1"
	"turnout/internal/netio"
)

// detached is a copy of a request that may outlive the original, and its client. The two share no memory that changes.
type detached struct {
	x       exchange
	peer    peer
	header  http1.Header
	dialled netip.AddrPort
	watcher
}

func (d *detached) copyOf(x *exchange, as client) {
	d.peer, d.dialled = *x.peer, x.client.originalDestination()
	d.header.CopyFrom(x.request.header)
	d.x = exchange{
		request: d.clone(&x.request), client: as, peer: &d.peer, site: x.site, start: netio.Now(),
		askedHost: d.header.Clone(x.askedHost), match: x.match, service: x.service, verdicts: x.verdicts,
	}
	if x.asked != nil {
		d.x.asked = new(d.clone(x.asked))
	}
}

func (d *detached) clone(r *request) request {
	h := &d.header
	return request{method: h.Clone(r.method), host: h.Clone(r.host), target: h.Clone(r.target), header: h, length: r.length}
}

// launch has work go on in the background, until it ends or the server stops waiting.
func (d *detached) launch(work func(), report func(*failure)) {
	proxy := d.x.site.proxy
	proxy.background.Go(func() {
		defer contain(report)
		defer context.AfterFunc(proxy.killed, d.abandon)()
		work()
	})
}

func (d *detached) inform(*response, netio.Time) *failure { return nil }
func (d *detached) originalDestination() netip.AddrPort   { return d.dialled }
func (d *detached) latency() (time.Duration, bool)        { return 0, false }
