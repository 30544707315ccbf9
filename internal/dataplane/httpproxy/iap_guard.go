package httpproxy

import (
	"bytes"
	"iter"
	"net/http"
	"slices"

	"turnout/internal/http1"
	"turnout/internal/iap"
)

// credentials is what a request carried for IAP alone, and no backend sees.
type credentials struct {
	proxyAuthorization []byte
	cookies            []byte // IAP's own, as in a Cookie field
	body               screenedBody
}

const (
	iapCookiePrefix = "TURNOUT_IAP_"
	// hostPrefix has a browser take a cookie only from the host itself, over TLS.
	hostPrefix = "__Host-"

	publicKeysPath = "/_turnout/iap/verify/"
)

// withIdentityGuard comes before routing, so that no route can match on a forged
// identity or lead one to a backend, and no URL map can keep IAP from its own paths.
func withIdentityGuard(next handler) handler {
	return func(x *exchange) (*response, *failure) {
		r := &x.request
		r.header.RemoveOthers(namesAUser)
		x.credentials.cookies = takeIAPCookies(r.header)
		if r.body != nil {
			x.credentials.body.requestBody, r.body = r.body, &x.credentials.body
		}
		if x.site.gates == nil || !r.is("GET") && !r.is("HEAD") {
			return next(x)
		}
		if string(r.path()) == iap.CallbackPath {
			return finishSignIn(x)
		}
		if name, ok := bytes.CutPrefix(r.path(), []byte(publicKeysPath)); ok {
			if keys := x.site.proxy.authority.PublicKeys(string(name)); keys != nil {
				reply := x.answer(http.StatusOK, keys)
				reply.header.Set(http1.ContentType, jsonType)
				reply.header.Set(http1.CacheControl, []byte(iap.KeysCacheControl))
				return reply, nil
			}
		}
		return next(x)
	}
}

func namesAUser(name []byte) bool {
	return readsAs(name, "x-goog-iap-") || readsAs(name, "x-goog-authenticated-user-")
}

func isGoogles(name []byte) bool { return readsAs(name, "x-goog-") }

// readsAs reports whether a backend may take a field's name to have a prefix.
// CGI and its heirs make the same variable of "-", "_" and other punctuation.
func readsAs(name []byte, prefix string) bool {
	if len(name) < len(prefix) {
		return false
	}
	for i := range len(prefix) {
		c := name[i]
		if lower := c | 0x20; 'a' <= lower && lower <= 'z' {
			c = lower
		} else if c < '0' || c > '9' {
			c = '-'
		}
		if c != prefix[i] {
			return false
		}
	}
	return true
}

// screenedBody has no trailer that names a user, since some backends merge trailers with the head.
type screenedBody struct{ requestBody }

func (b *screenedBody) trailers() *http1.Header {
	trailers := b.requestBody.trailers()
	trailers.RemoveOthers(namesAUser)
	return trailers
}

// takeIAPCookies leaves the Cookie field as it came unless it has some.
func takeIAPCookies(header *http1.Header) (own []byte) {
	has := func(f http1.Field) bool {
		return f.Known == http1.Cookie && bytes.Contains(f.Value, []byte(iapCookiePrefix))
	}
	if !header.Has(http1.Cookie) || !slices.ContainsFunc(header.Fields(), has) {
		return nil
	}
	header.JoinCookies()
	all := header.Get(http1.Cookie)
	own = header.Clone(appendCookies(header.Spare(), all, true))
	if others := appendCookies(header.Spare(), all, false); len(others) > 0 {
		header.Set(http1.Cookie, others)
	} else {
		header.Remove(http1.Cookie)
	}
	return own
}

// appendCookies adds IAP's cookies, or else all others.
func appendCookies(dst, list []byte, own bool) []byte {
	for pair := range bytes.SplitSeq(list, []byte{';'}) {
		pair = bytes.Trim(pair, " \t")
		if len(pair) > 0 && bytes.HasPrefix(bytes.TrimPrefix(pair, []byte(hostPrefix)), []byte(iapCookiePrefix)) == own {
			if len(dst) > 0 {
				dst = append(dst, "; "...)
			}
			dst = append(dst, pair...)
		}
	}
	return dst
}

func overTLS(x *exchange) bool { return string(x.peer.scheme) == "https" }

// iapCookies yields the request's, by their names without the prefixes. Over TLS
// it passes over those that a sibling host or a plain connection could have set.
func iapCookies(x *exchange) iter.Seq2[[]byte, []byte] {
	return func(yield func(name, value []byte) bool) {
		for rest := x.credentials.cookies; len(rest) > 0; {
			var pair []byte
			pair, rest, _ = bytes.Cut(rest, []byte("; "))
			pair, hostOnly := bytes.CutPrefix(pair, []byte(hostPrefix))
			name, value, _ := bytes.Cut(pair[len(iapCookiePrefix):], []byte{'='})
			if hostOnly == overTLS(x) && !yield(name, value) {
				return
			}
		}
	}
}

// setIAPCookie takes a life in seconds: 0 for the browser's session, or -1 to delete the cookie.
func setIAPCookie(x *exchange, reply *response, name, value string, life int) {
	cookie := http.Cookie{Name: iapCookiePrefix + name, Value: value, Path: "/", MaxAge: life, HttpOnly: true, SameSite: http.SameSiteLaxMode}
	if overTLS(x) {
		cookie.Name, cookie.Secure = hostPrefix+cookie.Name, true
	}
	reply.header.Add(http1.SetCookie, []byte(cookie.String()))
}
