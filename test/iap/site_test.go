package iap

import (
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"os/exec"
	"strings"
	"testing"

	"github.com/golang-jwt/jwt/v5"

	"turnout/test/fixture"
	"turnout/test/harness"
	"turnout/test/provider"
)

const (
	ada      = `"sub": "1", "email": "Ada@example.com", "email_verified": true`
	stranger = `"sub": "2", "email": "eve@example.net", "email_verified": true`

	members = `'user:ada@example.com', 'domain:staff.example', 'group:Ops'`
)

// site is a balancer whose services all lead to one backend, which verifies assertions.
// /app is "app" with its prefix cut off, /own has its own client, /all takes anyone who
// has signed in, /public anyone, and the rest has no IAP.
type site struct {
	*harness.Server
	t        *testing.T
	provider *provider.Provider
	config   string
	// The first two have the URL map above. The third has only the service without IAP.
	plain, secure, side string
}

func accessors(members string) string {
	return `iapPolicy: {bindings: [{role: roles/iap.httpsResourceAccessor, members: [` + members + `]}]}`
}

func newSite(t *testing.T) *site {
	s := &site{t: t, provider: provider.Start(t, harness.FreePort(t), (*exec.Cmd).Start)}
	plain, secure, side := harness.FreePort(t), harness.FreePort(t), harness.FreePort(t)
	s.plain, s.secure, s.side = fmt.Sprint("http://127.0.0.1:", plain), fmt.Sprint("https://127.0.0.1:", secure), fmt.Sprint("http://127.0.0.1:", side)
	service := func(name, more string) string {
		return `- {kind: compute#backendService, name: ` + name + `, loadBalancingScheme: EXTERNAL_MANAGED, healthChecks: [web], backends: [{group: web, balancingMode: RATE, maxRate: 1000}], ` + more + "}\n"
	}
	rule := func(name string, port int, target string) string {
		return fmt.Sprintf("- {kind: compute#forwardingRule, name: %s, loadBalancingScheme: EXTERNAL_MANAGED, IPAddress: 127.0.0.1, portRange: '%d', target: global/%s}\n", name, port, target)
	}
	s.config = s.provider.Settings() + fixture.NewPair(t).Resource("web") + fmt.Sprintf(`
- {kind: compute#healthCheck, name: web, type: TCP, checkIntervalSec: 1, timeoutSec: 1, tcpHealthCheck: {portSpecification: USE_SERVING_PORT}}
- {kind: compute#networkEndpointGroup, name: web, zone: local-a, networkEndpointType: NON_GCP_PRIVATE_IP_PORT, networkEndpoints: [{ipAddress: 127.0.0.1, port: %d}]}
- kind: compute#urlMap
  name: web
  defaultService: open
  hostRules: [{hosts: ['*'], pathMatcher: all}]
  pathMatchers:
  - name: all
    defaultService: open
    routeRules:
    - {priority: 1, matchRules: [{prefixMatch: /app/}], service: app, routeAction: {urlRewrite: {pathPrefixRewrite: /, hostRewrite: inside}}}
    - {priority: 2, matchRules: [{prefixMatch: /own}], service: own}
    - {priority: 3, matchRules: [{prefixMatch: /all}, {prefixMatch: //}], service: all}
    - {priority: 4, matchRules: [{prefixMatch: /public}], service: public}
- {kind: compute#urlMap, name: side, defaultService: open}
- {kind: compute#targetHttpProxy, name: web, urlMap: web}
- {kind: compute#targetHttpProxy, name: side, urlMap: side}
- {kind: compute#targetHttpsProxy, name: web, urlMap: web, sslCertificates: [web]}
`, harness.Backend(t, s.serve)) +
		service("open", "") + service("app", "iap: {enabled: true}, "+accessors(members)) +
		service("own", "iap: {enabled: true, oauth2ClientId: own, oauth2ClientSecret: own-secret}, "+accessors("'domain:example.com'")) +
		service("all", "iap: {enabled: true}, "+accessors("allAuthenticatedUsers")) + service("public", "iap: {enabled: true}, "+accessors("allUsers")) +
		rule("plain", plain, "targetHttpProxies/web") + rule("secure", secure, "targetHttpsProxies/web") + rule("side", side, "targetHttpProxies/side")
	s.Server = harness.Serve(t, s.config)
	return s
}

// seen is what the backend got.
type seen struct {
	Target          string
	Header, Trailer http.Header
	Claims          jwt.MapClaims // of an assertion that it verified
	Refusal         string        // of one that it didn't
}

func (s *site) serve(w http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body)
	got := seen{Target: r.RequestURI, Header: r.Header, Trailer: r.Trailer}
	if assertion := r.Header.Get("X-Goog-Iap-Jwt-Assertion"); assertion != "" {
		claims := jwt.MapClaims{}
		if _, err := jwt.ParseWithClaims(assertion, claims, s.publishedKey, jwt.WithValidMethods([]string{"ES256"}),
			jwt.WithIssuer("https://cloud.google.com/iap"), jwt.WithIssuedAt(), jwt.WithExpirationRequired()); err != nil {
			got.Refusal = err.Error()
		} else {
			got.Claims = claims
		}
	}
	w.Header().Set("Content-Type", "text/plain")
	_ = json.NewEncoder(w).Encode(got)
}

func (s *site) publishedKey(token *jwt.Token) (any, error) {
	var keys map[string]string
	if err := json.Unmarshal([]byte(harness.Get(s.plain+"/_turnout/iap/verify/public_key")), &keys); err != nil {
		return nil, err
	}
	return jwt.ParseECPublicKeyFromPEM([]byte(keys[fmt.Sprint(token.Header["kid"])]))
}

// audience works out a service's as an application's owner would, from the API.
func (s *site) audience(service string) string {
	id := func(path string) string {
		var resource struct{ ID string }
		harness.Check(s.t, json.Unmarshal([]byte(s.visitor(s.t).get(s.API.URL+"/compute/v1/projects/default"+path, bearer(s.API.Token)).is(200).body), &resource))
		return resource.ID
	}
	return "/projects/" + id("") + "/global/backendServices/" + id("/global/backendServices/"+service)
}

// visitor keeps cookies, and follows no redirect by itself.
type visitor struct {
	*http.Client
	t    *testing.T
	site *site
}

func (s *site) visitor(t *testing.T) visitor {
	jar, _ := cookiejar.New(nil)
	transport := &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, ForceAttemptHTTP2: true}
	t.Cleanup(transport.CloseIdleConnections)
	return visitor{&http.Client{Jar: jar, Transport: transport, Timeout: harness.Patience, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}, t, s}
}

type reply struct {
	t      *testing.T
	status int
	header http.Header
	body   string
}

func (v visitor) send(request *http.Request, lines ...string) reply {
	v.t.Helper()
	for _, line := range lines {
		name, value, _ := strings.Cut(line, ": ")
		request.Header[name] = append(request.Header[name], value)
	}
	response, err := v.Do(request)
	harness.Check(v.t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	harness.Check(v.t, err)
	return reply{v.t, response.StatusCode, response.Header, string(body)}
}

func (v visitor) request(method, url string, body io.Reader) *http.Request {
	request, err := http.NewRequest(method, url, body)
	harness.Check(v.t, err)
	return request
}

func (v visitor) get(url string, lines ...string) reply {
	v.t.Helper()
	return v.send(v.request(http.MethodGet, url, nil), lines...)
}

const wantsPage = "Accept: text/html,*/*"

func (v visitor) open(url string) reply {
	v.t.Helper()
	return v.get(url, wantsPage)
}

// callback begins at a URL, signs in at the provider, and returns the way back.
func (v visitor) callback(url, claims string) string {
	v.t.Helper()
	return v.site.provider.SignIn(v.Client, v.open(url).location(), "{"+claims+"}")
}

// signIn returns the session's cookie, as a line of a request.
func (v visitor) signIn(url, claims string) string {
	v.t.Helper()
	done := v.open(v.callback(url, claims))
	equal(v.t, done.location(), url)
	cookie, _, _ := strings.Cut(done.header.Get("Set-Cookie"), ";")
	return "Cookie: " + cookie
}

func (v visitor) token(client, claims string) string {
	return v.site.provider.Token(v.Client, `{"aud": "`+client+`", `+claims+`}`)
}

func bearer(token string) string { return "Authorization: Bearer " + token }

func (r reply) is(status int, parts ...string) reply {
	r.t.Helper()
	if r.status != status {
		r.t.Fatalf("got %d, want %d: %v\n%s", r.status, status, r.header, r.body)
	}
	fixture.Contains(r.t, r.body, parts...)
	return r
}

func (r reply) location() string {
	r.t.Helper()
	return r.is(http.StatusFound).header.Get("Location")
}

func (r reply) seen() (got seen) {
	r.t.Helper()
	harness.Check(r.t, json.Unmarshal([]byte(r.is(http.StatusOK).body), &got))
	return got
}

func equal[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}
