package httpproxy

import (
	"cmp"
	"errors"
	"fmt"
	"html"
	"net/http"

	"turnout/internal/http1"
	"turnout/internal/iap"
)

var (
	jsonType = []byte("application/json")
	htmlType = []byte("text/html; charset=utf-8")

	generatedField     = http1.NameOf("X-Goog-IAP-Generated-Response")
	authenticateField  = http1.NameOf("WWW-Authenticate")
	referrerField      = http1.NameOf("Referrer-Policy")
	contentPolicyField = http1.NameOf("Content-Security-Policy")
)

// iapPage is what IAP tells a person.
type iapPage struct {
	Title, Text string
	Action      string // the words of a link, or ""
	Link        []byte // a target on the site
}

func markAsIAPs(header *http1.Header) {
	setText(header, generatedField, "true")
	header.Set(http1.CacheControl, []byte("no-store"))
}

func showPage(x *exchange, status int, page iapPage) *response {
	content := fmt.Appendf(nil, `<!doctype html>
<html lang="en">
<meta name="viewport" content="width=device-width">
<title>%[1]s</title>
<h1>%[1]s</h1>
<p>%[2]s</p>
`, html.EscapeString(cmp.Or(page.Title, http.StatusText(status))), html.EscapeString(page.Text))
	if page.Action != "" {
		content = fmt.Appendf(content, "<p><a href=\"%s\">%s</a></p>\n", html.EscapeString(onSite(x, page.Link)), page.Action)
	}
	reply := x.answer(status, content)
	reply.header.Set(http1.ContentType, htmlType)
	setText(reply.header, contentPolicyField, "default-src 'none'")
	setText(reply.header, referrerField, "no-referrer") // the callback's URL has a code
	markAsIAPs(reply.header)
	return reply
}

// iapRefusal is the detail of a handledByIAP.
type iapRefusal struct {
	error
	status int
}

func (r iapRefusal) Status() int { return r.status }

// turnAway refuses a request: with a page for a person, and like any failure for
// a program. A provider that is away overrides status and text. Only the log gets err.
func turnAway(x *exchange, status int, err error, page iapPage) (*response, *failure) {
	if errors.Is(err, iap.ErrAway) {
		status, page.Text = http.StatusServiceUnavailable, "The identity provider can't be reached, so nobody can sign in just now."
	}
	amend := func(header *http1.Header) {
		if markAsIAPs(header); status == http.StatusUnauthorized { // RFC 6750 section 3
			challenge := `Bearer error="invalid_token"`
			if errors.Is(err, errAnonymous) {
				challenge = "Bearer"
			}
			setText(header, authenticateField, challenge)
		}
	}
	fail := &failure{handledByIAP, iapRefusal{err, status}}
	if !showsPages(x) {
		x.onFailure(amend)
		return nil, fail
	}
	logOutcome(x, fail) // which the adapter won't see
	reply := showPage(x, status, page)
	amend(reply.header)
	return reply, nil
}
