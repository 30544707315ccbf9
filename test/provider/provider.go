// Package provider runs an OpenID Connect provider: mockoidc, from the module below this one.
package provider

import (
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"go.etcd.io/etcd/client/pkg/v3/fileutil"

	"turnout/test/harness"
)

// Provider has any client whose secret is its id and "-secret". Claims are a JSON object.
type Provider struct {
	*harness.Process
	Issuer string
	t      testing.TB
}

// build shares one file between the tests of all packages.
var build = sync.OnceValues(func() (string, error) {
	path := filepath.Join(harness.Root(), "bin", "mockoidc")
	lock, err := fileutil.LockFile(filepath.Join(harness.Root(), "bin", ".mockoidc.lock"), os.O_WRONLY|os.O_CREATE, 0o644)
	if err != nil {
		return "", err
	}
	defer lock.Close()
	if output, err := exec.Command("go", "build", "-C", filepath.Join(harness.Root(), "test", "provider", "mockoidc"), "-o", path, ".").CombinedOutput(); err != nil {
		return "", fmt.Errorf("building mockoidc: %w\n%s", err, output)
	}
	return path, nil
})

// Start starts a provider on a port of loopback, until the test ends. start may put it on a lab's host.
func Start(t testing.TB, port int, start func(*exec.Cmd) error) *Provider {
	t.Helper()
	harness.Binary(t) // which makes the directory
	path, err := build()
	harness.Check(t, err)
	address := fmt.Sprint("127.0.0.1:", port)
	return &Provider{harness.Launch(t, exec.Command(path, address), start).WaitForLog("serving"), "http://" + address + "/oidc", t}
}

// Settings returns the operator's, as an item of a list of resources. Its client is "shared".
func (p *Provider) Settings() string {
	return fmt.Sprintf("- {apiVersion: turnout/v1, kind: Settings, spec: {oidc: {issuer: %q, clientId: shared, clientSecret: shared-secret}}}\n", p.Issuer)
}

// Token returns an ID token. Unless the claims say otherwise, it is this issuer's and lasts an hour.
func (p *Provider) Token(client *http.Client, claims string) string {
	p.t.Helper()
	response, err := client.Post(p.Issuer+"/token?mint", "application/json", strings.NewReader(claims))
	harness.Check(p.t, err)
	defer response.Body.Close()
	token, err := io.ReadAll(response.Body)
	harness.Check(p.t, err)
	return string(token)
}

// SignIn fills in the page that a site has sent a browser to, and returns the URL that leads back.
func (p *Provider) SignIn(client *http.Client, page, claims string) string {
	p.t.Helper()
	if !strings.HasPrefix(page, p.Issuer) {
		p.t.Fatalf("%q is not the provider's page", page)
	}
	stay := *client
	stay.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	response, err := stay.PostForm(page, url.Values{"claims": {claims}})
	harness.Check(p.t, err)
	defer response.Body.Close()
	if text, _ := io.ReadAll(response.Body); response.StatusCode != http.StatusFound {
		p.t.Fatalf("the provider answered %d: %s", response.StatusCode, text)
	}
	return response.Header.Get("Location")
}
