package httpproxy

import (
	"bytes"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"turnout/internal/http1"
	"turnout/internal/iap"
)

const (
	// browserCookie starts the name of a cookie that ties sign-ins to a browser. A browser's
	// sign-ins share one, but tabs that start at the same moment each get their own.
	browserCookie = "NONCE_"
	browserLength = 26 // of rand.Text, at the least

	// The state holds these two, and providers limit a URL's length.
	longestReturn = 2048
	longestOrigin = 300
)

func isBrowserCookie(name, value []byte) bool {
	return bytes.HasPrefix(name, []byte(browserCookie)) && len(value) == browserLength && bytes.HasPrefix(value, name[len(browserCookie):])
}

// beginSignIn sends a browser to the provider, to come back to target.
func beginSignIn(x *exchange, gate *iap.Gate, target []byte) (*response, *failure) {
	browser, origin := rand.Text()[:browserLength], askedOrigin(x)
	for name, value := range iapCookies(x) {
		if isBrowserCookie(name, value) && len(bytes.TrimLeft(value, "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567")) == 0 {
			browser = string(value)
		}
	}
	if len(origin) > longestOrigin {
		return turnAway(x, http.StatusBadRequest, errors.New("the host is too long to sign in to"), iapPage{Text: "The host's name is too long."})
	}
	if len(target) > longestReturn {
		if target, _, _ = bytes.Cut(target, []byte{'?'}); len(target) > longestReturn {
			target = []byte{'/'}
		}
	}
	location, err := gate.Begin(x.site.proxy.killed, origin, target, browser)
	if err != nil {
		return turnAway(x, http.StatusServiceUnavailable, err, iapPage{})
	}
	reply := answerWithLocation(x, http.StatusFound, []byte(location))
	markAsIAPs(reply.header)
	setIAPCookie(x, reply, browserCookie+browser[:4], browser, int(iap.AttemptLife.Seconds()))
	return reply, nil
}

// finishSignIn takes the provider's answer, and sends the browser back to where it began.
func finishSignIn(x *exchange) (*response, *failure) {
	query := queryOf(x)
	attempt, live := x.site.proxy.authority.Resume(query.Get("state"))
	if attempt == nil || x.site.gates[attempt.Service] == nil || !strings.EqualFold(attempt.Origin, askedOrigin(x)) {
		return turnAway(x, http.StatusBadRequest, errors.New("the callback's state is of no sign-in on this site"), iapPage{Text: "This sign-in didn't begin on this site."})
	}
	fail := func(status int, err error, text string) (*response, *failure) {
		return turnAway(x, status, err, iapPage{Text: text, Action: "Try again", Link: attempt.Target})
	}
	sameBrowser := false
	for name, value := range iapCookies(x) {
		sameBrowser = sameBrowser || isBrowserCookie(name, value) && subtle.ConstantTimeCompare(value, []byte(attempt.Browser)) == 1
	}
	switch refusal := query.Get("error"); {
	case !live:
		return fail(http.StatusBadRequest, errors.New("the sign-in has expired"), "Signing in took too long.")
	case !sameBrowser:
		return fail(http.StatusBadRequest, errors.New("the callback lacks the cookie of its sign-in"), "This sign-in began in another browser, or cookies are blocked.")
	case refusal != "":
		return fail(http.StatusForbidden, fmt.Errorf("the provider refused the sign-in: %.80q, %.200q", refusal, query.Get("error_description")), "The identity provider didn't sign you in.")
	}
	gate := x.site.gates[attempt.Service]
	session, err := gate.Finish(x.site.proxy.killed, attempt, query.Get("code"))
	if err != nil {
		return fail(http.StatusForbidden, err, "The sign-in couldn't be verified. The balancer's log says why.")
	}
	reply := answerWithLocation(x, http.StatusFound, []byte(onSite(x, attempt.Target)))
	markAsIAPs(reply.header)
	setIAPCookie(x, reply, gate.Name, session, 0)
	return reply, nil
}

// onSite returns a whole URL. A target alone could lead elsewhere, as //other.example does.
func onSite(x *exchange, target []byte) string { return askedOrigin(x) + string(target) }

// signOut ends the browser's sessions with every service of the host. It doesn't
// redirect, since a provider that still knows the user would sign them in again unasked.
func signOut(x *exchange, gate *iap.Gate) *response {
	const mostCookies = 180 // that browsers keep for a host
	reply := showPage(x, http.StatusOK, iapPage{Title: "Signed out", Text: "You have signed out of this site.", Action: "Sign in", Link: withMode(x, "")})
	cleared := 0
	for name, value := range iapCookies(x) {
		if cleared++; cleared <= mostCookies && http1.IsToken(name) {
			gate.SignOut(value)
			setIAPCookie(x, reply, string(name), "", -1)
		}
	}
	return reply
}
