package iap

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/url"
	"sync/atomic"
	"testing"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/coreos/go-oidc/v3/oidc/oidctest"
	"github.com/golang-jwt/jwt/v5"

	"turnout/internal/plan"
)

// rig is an authority with a clock of its own, and a provider behind TLS.
type rig struct {
	*testing.T
	*Authority
	clock  atomic.Int64
	config plan.IAP

	key      *ecdsa.PrivateKey
	keyID    string
	provider atomic.Pointer[oidctest.Server] // nil while it is away
	calls    atomic.Int64
}

func newRig(t *testing.T) *rig {
	r := &rig{T: t, Authority: New([]byte("secret"))}
	r.clock.Store(time.Now().UnixNano())
	r.now = func() time.Time { return time.Unix(0, r.clock.Load()) }
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		r.calls.Add(1)
		if p := r.provider.Load(); p != nil {
			p.ServeHTTP(w, request)
		} else {
			w.WriteHeader(http.StatusBadGateway)
		}
	}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	root := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	r.config = plan.IAP{Audience: "a", ClientID: "client", SessionLife: time.Hour, Provider: plan.IdentityProvider{Issuer: server.URL, TrustedCA: string(root), GroupsClaim: "groups"}}
	r.rotate()
	return r
}

func (r *rig) wait(d time.Duration) { r.clock.Add(int64(d)) }

func (r *rig) gate() *Gate { return r.Gate("web", new(r.config)) }

// rotate has the provider replace its only key.
func (r *rig) rotate() {
	r.key, _ = ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	r.keyID = rand.Text()
	p := &oidctest.Server{PublicKeys: []oidctest.PublicKey{{PublicKey: r.key.Public(), KeyID: r.keyID, Algorithm: oidc.ES256}}}
	p.SetIssuer(r.config.Provider.Issuer)
	r.provider.Store(p)
}

func (r *rig) token(claims string) []byte {
	return []byte(oidctest.SignIDToken(r.key, r.keyID, oidc.ES256,
		fmt.Sprintf(`{"iss": %q, "aud": "client", "sub": "1", "exp": %d %s}`, r.config.Provider.Issuer, r.now().Add(time.Hour).Unix(), claims)))
}

func (r *rig) expect(what string, holds bool) {
	r.Helper()
	if !holds {
		r.Errorf("it isn't so that %s", what)
	}
}

func (r *rig) bearer(token []byte) error {
	_, err := r.gate().Bearer(r.Context(), token)
	return err
}

func isRefusal(err error) bool { return err != nil && !errors.Is(err, ErrAway) }

func TestKeysRotateAndArePublishedAheadAndAfter(t *testing.T) {
	r := newRig(t)
	verifies := func(assertion, published []byte) bool {
		var keys map[string]string
		r.expect("the keys are JSON", json.Unmarshal(published, &keys) == nil)
		_, err := jwt.Parse(string(assertion), func(token *jwt.Token) (any, error) {
			return jwt.ParseECPublicKeyFromPEM([]byte(keys[token.Header["kid"].(string)]))
		}, jwt.WithoutClaimsValidation())
		return err == nil
	}
	var assertions, published [3][]byte
	for week := range 3 {
		otherNode := New([]byte("secret"))
		otherNode.now = r.now
		assertions[week], published[week] = r.gate().Assertion(newPass(user{}, time.Time{})), otherNode.PublicKeys("public_key")
		r.wait(keyLife)
	}
	for signed := range 3 {
		for fetched := range 3 {
			if got := verifies(assertions[signed], published[fetched]); got != (max(signed-fetched, fetched-signed) < 2) {
				t.Errorf("week %d's assertion and week %d's keys: verified is %v", signed, fetched, got)
			}
		}
	}
	r.expect("another secret has other keys", !verifies(assertions[0], New([]byte("other")).PublicKeys("public_key")))
}

func TestAnAssertionIsReusedForHalfItsLife(t *testing.T) {
	r := newRig(t)
	g, p := r.gate(), newPass(user{Subject: "1"}, time.Time{})
	first := string(g.Assertion(p))
	r.wait(assertionReuse - time.Second)
	r.expect("it is reused", string(g.Assertion(p)) == first)
	r.wait(time.Second)
	r.expect("it is replaced", string(g.Assertion(p)) != first)
}

func TestWhatExpires(t *testing.T) {
	r := newRig(t)
	cookie, token := []byte(r.gate().newSession(user{Subject: "1"})), r.token("")
	location, err := r.gate().Begin(t.Context(), "https://a.test", []byte("/"), "browser")
	r.expect("a sign-in begins", err == nil)
	parsed, _ := url.Parse(location)
	state := parsed.Query().Get("state")
	_, live := r.Resume(state)
	r.expect("the attempt is live, and no session", live && r.gate().Session([]byte(state)) == nil)

	r.wait(AttemptLife)
	_, live = r.Resume(state)
	r.expect("only the attempt has ended", !live && r.gate().Session(cookie) != nil && r.bearer(token) == nil)
	r.config.SessionLife = time.Minute
	r.expect("a shorter life ends the session", r.gate().Session(cookie) == nil)
	r.config.SessionLife = 24 * time.Hour
	r.wait(time.Hour)
	r.expect("a longer life doesn't extend it", r.gate().Session(cookie) == nil)
	r.expect("the remembered token has expired", isRefusal(r.bearer(token)))
}

func TestTheProvidersKeysAreFollowedButNotFetchedForEveryToken(t *testing.T) {
	r := newRig(t)
	r.expect("nothing is contacted for a gate", r.gate() != nil && r.calls.Load() == 0)
	r.expect("a token passes", r.bearer(r.token("")) == nil)
	retired, before := r.token(`, "jti": "2"`), r.calls.Load()
	r.keyID = "unknown"
	for range 20 {
		r.expect("an unknown key is refused", isRefusal(r.bearer(r.token(""))))
	}
	r.expect("the provider was spared", r.calls.Load() == before)

	r.rotate()
	r.wait(discoveryLife)
	r.expect("a retired key is refused", isRefusal(r.bearer(retired)))
	r.rotate()
	for try := 0; r.bearer(r.token("")) != nil; try++ { // the library may still be ending its last fetch
		if r.wait(documentRest); try == 100 {
			t.Fatal("a new key is never fetched")
		}
	}

	r.provider.Store(nil)
	r.wait(documentRest)
	r.keyID = "unknown"
	for try := 0; !errors.Is(r.bearer(r.token("")), ErrAway); try++ {
		if try == 1000 {
			t.Fatal("keys that can't be fetched are never an outage")
		}
	}
	r.rotate()
	r.wait(discoveryLife)
	r.expect("the provider is back", r.bearer(r.token("")) == nil)
}

func TestAProviderMustBeTheOneNamed(t *testing.T) {
	r := newRig(t)
	r.config.Provider.Issuer += "/"
	r.expect("another issuer's document is refused", errors.Is(r.bearer(r.token("")), ErrAway))
	r = newRig(t)
	r.config.Provider.TrustedCA = ""
	r.expect("an unknown authority is refused", errors.Is(r.bearer(r.token("")), ErrAway))
}

func TestWhichEmailsAndGroupsCount(t *testing.T) {
	r := newRig(t)
	r.config.Access = plan.Access{Emails: []string{"kim@a.test"}, Groups: []string{"ops"}}
	r.config.Provider.AssumeVerified, r.config.Provider.GroupsClaim = true, "roles"
	for claims, want := range map[string]bool{
		`"email": "KIM@a.test"`: true, `"email": "\u212aim@a.test"`: false, `"email": "kim@a.test", "email_verified": false`: false,
		`"roles": ["ops"]`: true, `"groups": ["ops"]`: false, `"roles": {"ops": 1}`: false,
	} {
		if p, err := r.gate().Bearer(t.Context(), r.token(", "+claims)); err != nil || r.gate().Admits(p) != want {
			t.Errorf("%s: want %v; error %v", claims, want, err)
		}
	}
}

func TestSignOutsAreBounded(t *testing.T) {
	posted, now := map[uint64]bool{}, time.Unix(0, 0)
	all := SignOuts{Changed: func(s SignOut, kept bool) {
		if posted[s.Session] = true; !kept {
			delete(posted, s.Session)
		}
	}}
	for i := range int64(mostSignOuts + 10) {
		all.Add(SignOut{uint64(i), 1 + i}, now)
	}
	if len(posted) != mostSignOuts || all.has(9) || !all.has(10) {
		t.Errorf("%d are kept, want the latest %d", len(posted), mostSignOuts)
	}
	all.Add(SignOut{0, 1 << 30}, time.Unix(1<<29, 0))
	if len(posted) != 1 || all.has(10) {
		t.Errorf("%d are kept, want only the one that hasn't expired", len(posted))
	}
}

func TestASignedInRequestAllocatesNothing(t *testing.T) {
	r := newRig(t)
	r.config.Access.Groups = []string{"ops"}
	g := r.gate()
	cookie := []byte(g.newSession(user{Subject: "1", groups: []group{g.group("ops")}}))
	if n := testing.AllocsPerRun(1000, func() { request(t, g, cookie) }); n != 0 {
		t.Errorf("%v allocations, want 0", n)
	}
}

func request(t testing.TB, g *Gate, cookie []byte) {
	if p := g.Session(cookie); p == nil || !g.Admits(p) || g.Assertion(p) == nil {
		t.Fatal("the session was refused")
	}
}

func BenchmarkSignedInRequest(b *testing.B) {
	g := New([]byte("secret")).Gate("web", &plan.IAP{SessionLife: time.Hour, Access: plan.Access{Domains: []string{"example.com"}}})
	cookie := []byte(g.newSession(user{Subject: "1234567890", Email: "ada@example.com"}))
	b.ReportAllocs()
	for b.Loop() {
		request(b, g, cookie)
	}
}
