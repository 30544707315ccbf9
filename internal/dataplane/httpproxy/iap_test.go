package httpproxy

import (
	"crypto/ed25519"
	"fmt"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/coreos/go-oidc/v3/oidc/oidctest"

	"turnout/internal/dataplane/front"
	"turnout/internal/http1"
	"turnout/internal/iap"
	"turnout/internal/plan"
)

func TestIAPsCookiesAreTakenFromEveryLine(t *testing.T) {
	for _, c := range []struct {
		lines     []string
		own, left string
	}{
		{[]string{"a=1;b=2"}, "", "a=1;b=2"},
		{[]string{"TURNOUT_IAP_A=1"}, "TURNOUT_IAP_A=1", ""},
		{[]string{"a=1;__Host-TURNOUT_IAP_A=2 ;; b", "TURNOUT_IAP_;c=\"3\""}, "__Host-TURNOUT_IAP_A=2; TURNOUT_IAP_", "a=1; b; c=\"3\""},
	} {
		var header http1.Header
		for _, line := range c.lines {
			header.Add(http1.Cookie, []byte(line))
		}
		own := takeIAPCookies(&header)
		header.Set(http1.Via, via) // which must overwrite neither
		if left := header.Get(http1.Cookie); string(own) != c.own || string(left) != c.left || header.Has(http1.Cookie) != (c.left != "") {
			t.Errorf("%q: took %q and left %q", c.lines, own, left)
		}
	}
}

func TestTheIdentityGuardDropsHeadersAndTrailers(t *testing.T) {
	test(t, func(r *rig) {
		r.config.GuardIdentity = true
		client, b := r.startWithBackend()
		client.send(post + "X_Goog_IAP_JWT_Assertion: a\r\nX-Goog-Iapx: b\r\nCookie: TURNOUT_IAP_A=1\r\n" + coded + "0\r\nx-goog-authenticated-user-id: c\r\nSum: d\r\n\r\n")
		b.accept().head("!JWT", "X-Goog-Iapx: b", "!Cookie").expect("0\r\nSum: d\r\n\r\n").send(ok)
		client.response(200, "ok")
	})
}

// throughIAP is the workload "GET" from a user whose cookie is stale and whose token is good.
func throughIAP(t testing.TB) workload {
	public, private, _ := ed25519.GenerateKey(nil)
	provider := &oidctest.Server{PublicKeys: []oidctest.PublicKey{{PublicKey: public, KeyID: "k", Algorithm: oidc.EdDSA}}}
	server := httptest.NewServer(provider)
	t.Cleanup(server.Close)
	provider.SetIssuer(server.URL)
	token := oidctest.SignIDToken(private, "k", oidc.EdDSA, fmt.Sprintf(`{"iss": %q, "aud": "c", "sub": "1", "exp": %d}`, server.URL, time.Now().Add(time.Hour).Unix()))
	w := workloads["GET"]
	w.request = strings.Replace(w.request, "Accept:", "Cookie: a=1; TURNOUT_IAP_A=1\r\nAuthorization: Bearer "+token+"\r\nAccept:", 1)
	w.setUp = func(r *rig) {
		r.config.GuardIdentity = true
		r.action().Targets[0].IAP = &plan.IAP{Provider: plan.IdentityProvider{Issuer: server.URL}, ClientID: "c", Access: plan.Access{AnyoneSignedIn: true}}
		r.wrapProxy = func(p *Proxy) front.Proxy {
			p.UseIAP(iap.New([]byte("secret")))
			return p
		}
	}
	return w
}

func BenchmarkRequestThroughIAP(b *testing.B) {
	request := drive(b, throughIAP(b))
	b.ReportAllocs()
	for b.Loop() {
		request()
	}
}
