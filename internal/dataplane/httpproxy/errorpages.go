package httpproxy

import (
	"fmt"
	"log/slog"
	"net/http"

	"turnout/internal/dataplane/front"
	"turnout/internal/http1"
	"turnout/internal/netio"
	"turnout/internal/plan"
)

// errorPage is a plan's page, and the way to fetch it.
type errorPage struct {
	*plan.ErrorPage
	path    []byte
	service *service
	fetch   handler
}

var (
	pageFailed = front.Cause{Name: "error_page_failed", Level: slog.LevelWarn}

	methodHEAD   = []byte("HEAD")
	pageNotFound = []byte("Not Found Error\n")

	// errorFields are what a client needs of an error, whatever page it comes with.
	errorFields = http1.NamesOf("WWW-Authenticate", "Retry-After", "Allow")
	// pageFields are true of the page, but not of what the client asked for.
	pageFields = http1.NamesOf("ETag", "Last-Modified", "Accept-Ranges", "Set-Cookie")
)

// withErrorPages replaces errors, the proxy's own too, once all retries are over.
func (b routeBuilder) withErrorPages(config []plan.ErrorPage, next handler) handler {
	pages := b.errorPages(config)
	return func(x *exchange) (*response, *failure) {
		reply, fail := next(x)
		var status int
		if fail != nil {
			status = fail.status(&x.site.config.Statuses)
		} else {
			status = reply.status
		}
		for i := range pages {
			// A page would hide a call's status from a gRPC client.
			if page := &pages[i]; page.First <= status && status <= page.Last && !isGRPC(x.request.header) {
				return page.replace(x, status, reply, fail), nil
			}
		}
		return reply, fail
	}
}

// errorPages makes a list once, however many routes share it.
func (b routeBuilder) errorPages(config []plan.ErrorPage) []errorPage {
	pages := b.site.pages[&config[0]]
	for i := len(pages); i < len(config); i++ {
		page := &config[i]
		request, response := b.site.editsOf(page.Target.Headers)
		fetch := handler(forward)
		if page.Target.Bucket != nil {
			fetch = withoutDefaultLifetime(b.end(&page.Target))
		}
		pages = append(pages, errorPage{page, []byte(page.Path), b.service(page.Target.Service), withResponseEdits(response, withRequestEdits(request, fetch))})
	}
	b.site.pages[&config[0]] = pages
	return pages[:len(config)]
}

// errand is the request for a page. It is the origin of the response that it gets.
type errand struct {
	client // the real one, whose leaving ends it
	x      exchange
	header http1.Header
}

func (e *errand) inform(*response, netio.Time) *failure { return nil }
func (e *errand) release(delivered bool)                { e.x.release(delivered) }

func (p *errorPage) replace(x *exchange, status int, reply *response, fail *failure) *response {
	var kept http1.Header
	if fail == nil {
		copyFields(&kept, reply.header, errorFields)
	} else {
		logOutcome(x, fail) // which the adapter won't see
		x.retried, x.tally.covered = attempt{}, fail
	}
	x.release(false)
	if p.Status != 0 {
		status = p.Status
	}
	page := p.get(x)
	if page == nil {
		page = x.answer(status, pageNotFound)
	}
	page.status, page.reason = status, []byte(http.StatusText(status))
	for _, name := range pageFields {
		page.header.RemoveNamed(name)
	}
	copyFields(page.header, &kept, errorFields)
	return page
}

func copyFields(to, from *http1.Header, names []http1.FieldName) {
	for _, name := range names {
		for value := range from.Values(name) {
			to.AddNamed(name, value)
		}
	}
}

// get returns the page as the exchange's response, or nil. Its request carries
// none of the client's credentials or conditions.
func (p *errorPage) get(x *exchange) *response {
	e := &errand{client: x.client}
	e.x = exchange{
		request: request{method: methodGET, host: x.askedHost, target: p.path, header: &e.header, length: http1.Unstated},
		client:  e, peer: x.peer, site: x.site, start: netio.Now(), askedHost: x.askedHost, service: p.service,
	}
	if x.request.is("HEAD") {
		e.x.request.method = methodHEAD
	}
	for _, name := range [...]http1.Name{http1.XForwardedFor, http1.XForwardedProto, http1.Via, http1.XCloudTraceContext} {
		if x.request.header.Has(name) {
			e.header.Add(name, x.request.header.Get(name))
		}
	}
	x.origin = e
	page, fail := p.fetch(&e.x)
	var trouble error
	switch {
	case fail != nil:
		trouble = fmt.Errorf("%v: %w", fail.cause, fail.err)
	case page.status != http.StatusOK:
		trouble = fmt.Errorf("the backend answered %d", page.status)
	default:
		x.deadline, x.timeout = e.x.deadline, e.x.timeout
		return page
	}
	x.site.Counters.Fail(pageFailed)
	x.site.Log("error page failed", pageFailed, trouble, func() []slog.Attr {
		return []slog.Attr{slog.String("service", string(p.service.id)), slog.String("path", p.Path)}
	})
	return nil
}
