package browser_test

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"turnout/test/browser"
	"turnout/test/harness"
	"turnout/test/need"
)

const global = "projects/default/global/"

// studio takes pictures for people to look at.
type studio struct {
	*browser.Browser
	t   *testing.T
	dir string
}

func newStudio(t *testing.T) studio {
	dir := os.Getenv("TURNOUT_SCREENSHOTS")
	if dir == "" {
		t.Skip("set TURNOUT_SCREENSHOTS to a directory")
	}
	harness.Check(t, os.MkdirAll(dir, 0o755))
	// Calls fail at the end, since the browser outlives the servers.
	return studio{start(t, "/turnout/v1/: Failed to load"), t, dir}
}

// shoot takes the whole page in both themes, and in a narrow window.
func (s studio) shoot(name string) {
	for _, look := range []struct {
		name, theme string
		width       int64
	}{{"narrow", "light", 420}, {"dark", "dark", 1440}, {"light", "light", 1440}} {
		s.Display(look.width, 900, look.theme)
		if browser.Evaluate[bool](s.Browser, "document.documentElement.scrollWidth > innerWidth") {
			s.t.Errorf("%s is wider than a window of %d", name, look.width)
		}
		if s.Count("dialog[open]") == 0 {
			s.Display(look.width, min(2400, browser.Evaluate[int64](s.Browser, "document.documentElement.scrollHeight")), look.theme)
		}
		s.save(name + "-" + look.name)
	}
	s.Display(1440, 900, "light")
}

func (s studio) save(name string) {
	harness.Check(s.t, os.WriteFile(filepath.Join(s.dir, name+".png"), browser.Run(s.Browser, chromedp.CaptureScreenshot()), 0o644))
}

// visit shoots a page once it has had the time to work out its rates.
func (s studio) visit(name, address string) {
	goTo(s.Browser, address)
	s.Await("h1, .empty", "")
	time.Sleep(time.Second)
	s.shoot(name)
}

// tour shoots every page, with a balancer, a service and an application.
func (s studio) tour(prefix, balancer, service, application string) {
	for name, address := range map[string]string{
		"balancers": "balancers", "services": "services", "applications": "applications", "nodes": "nodes", "history": "history",
		"balancer":               "balancers/" + global + "forwardingRules/" + balancer,
		"balancer-services":      "balancers/" + global + "forwardingRules/" + balancer + "?tab=services",
		"balancer-configuration": "balancers/" + global + "forwardingRules/" + balancer + "?tab=configuration",
		"service":                "services/" + global + "backendServices/" + service,
		"service-traffic":        "services/" + global + "backendServices/" + service + "?tab=traffic",
		"application":            "applications/turnout/applications/" + application,
		"new-balancer":           "new-balancer", "new-application": "new-application",
		"edit": "edit/" + global + "urlMaps/" + balancer,
	} {
		s.visit(prefix+name, address)
	}
	goTo(s.Browser, "explain?rule="+global+"forwardingRules/"+balancer)
	s.Fill("[name=url]", "http://shop.example/api/cart")
	s.Press("\r")
	s.Await(".answer .notice", "")
	s.shoot(prefix + "explain")
	goTo(s.Browser, "what-if?service="+global+"backendServices/"+service)
	s.Fill("[name=down]", "2")
	s.Click("Simulate")
	s.Await(".answer .notice", "")
	s.shoot(prefix + "what-if")
}

// The first picture is the README's. It waits until the charts have a past, and the demo's ailing endpoint fails.
func TestScreenshotsOfTheDemo(t *testing.T) {
	s := newStudio(t)
	link, _ := startDemo(t)
	s.Open(link)
	s.Display(1440, 1212, "light")
	s.Click("web")
	s.Await(".chip.bad", "")
	time.Sleep(25 * time.Second)
	s.save("console")
	s.tour("", "web", "api", "shop")
	goTo(s.Browser, "services/"+global+"backendServices/api")
	s.Click("Drain api in west-a")
	s.Await("dialog .diff", "")
	s.shoot("drain")
}

func TestScreenshotsOfNothing(t *testing.T) {
	s, server := newStudio(t), harness.Start(t, harness.Options{})
	s.Open(server.API.URL)
	s.Fill("[name=token]", "wrong")
	s.Click("Sign in")
	s.Await(".notice", "")
	s.shoot("sign-in")
	s.Fill("[name=token]", server.API.Token)
	s.Click("Sign in")
	for _, page := range []string{"balancers", "applications", "explain", "what-if", "history", "balancers/gone"} {
		s.visit("empty-"+strings.ReplaceAll(page, "/", "-"), page)
	}
}

func TestScreenshotsOfPassthrough(t *testing.T) {
	s := newStudio(t)
	need.Root(t)
	link, _ := startDemo(t, "--passthrough")
	s.Open(link)
	s.visit("passthrough-balancer", "balancers/projects/default/regions/local/forwardingRules/app")
	s.visit("passthrough-service", "services/projects/default/regions/local/backendServices/app")
	s.visit("passthrough-edit", "edit/projects/default/regions/local/backendServices/app")
	goTo(s.Browser, "explain?rule=projects/default/regions/local/forwardingRules/app")
	s.Fill("[name=from]", "203.0.113.7:40000")
	s.Press("\r")
	s.Await(".answer .notice", "")
	s.shoot("passthrough-explain")
}

func TestScreenshotsOf500Services(t *testing.T) {
	s, server, port := newStudio(t), harness.Start(t, harness.Options{}), harness.FreePort(t)
	server.Apply(manyServices(t, port, 500, 3000))
	paths := []string{"/", "/", "/", "/s1/", "/s2/", "/s2/", "/s5/"}
	sent := 0
	harness.StartLoad(t, "requests", 60, func() error {
		sent++
		harness.Get(fmt.Sprintf("http://127.0.0.1:%d%s", port, paths[sent%len(paths)]))
		return nil
	})
	signIn(s.Browser, server.API)
	s.tour("many-", "big", "wide", "big")
	goTo(s.Browser, "balancers/"+global+"forwardingRules/big")
	s.Fill("[type=search]", "any other")
	s.Await(".diagram .rate", "")
	s.shoot("many-endpoints")
}

// manyServices is a balancer "big" with a path for each service. Its default, "wide", has many endpoints, of which some are down.
func manyServices(t *testing.T, port, services, endpoints int) string {
	backend := &http.Server{Handler: harness.Says("ok"), ReadHeaderTimeout: time.Minute}
	t.Cleanup(func() { _ = backend.Close() })
	var text strings.Builder
	add := func(format string, args ...any) { fmt.Fprintf(&text, "---\n{"+format+"}\n", args...) }
	groups := func(name string, size, down int) (backends string) {
		for _, zone := range []string{"east-a", "east-b", "west-a"} {
			var members strings.Builder
			for range size {
				var at int
				if down--; down >= 0 {
					at = harness.FreePort(t)
				} else {
					listener, err := net.Listen("tcp", "127.0.0.1:0")
					harness.Check(t, err)
					go backend.Serve(listener) //nolint:errcheck // it returns at the end of the test
					at = listener.Addr().(*net.TCPAddr).Port
				}
				fmt.Fprintf(&members, "{ipAddress: 127.0.0.1, port: %d}, ", at)
			}
			add("kind: compute#networkEndpointGroup, name: %s, zone: %s, networkEndpointType: NON_GCP_PRIVATE_IP_PORT, networkEndpoints: [%s]", name, zone, &members)
			backends += fmt.Sprintf("{group: zones/%s/networkEndpointGroups/%s, balancingMode: RATE, maxRate: 20}, ", zone, name)
		}
		return backends
	}
	const service = "kind: compute#backendService, name: %s, loadBalancingScheme: EXTERNAL_MANAGED, healthChecks: [big], backends: [%s]"
	add("kind: compute#healthCheck, name: big, type: TCP, checkIntervalSec: 60, tcpHealthCheck: {portSpecification: USE_SERVING_PORT}")
	add(service, "wide", groups("wide", endpoints/3, 7))
	shared, names, rules := []string{groups("ailing", 2, 1), groups("shared", 2, 0)}, []string{"wide"}, ""
	for i := 1; i < services; i++ {
		names = append(names, fmt.Sprintf("%s-%d", []string{"search", "cart", "recommendations-for-returning-customers-in-europe"}[i%3], i))
		add(service, names[i], shared[min(1, i%7)])
		rules += fmt.Sprintf("{paths: [/s%d/*], service: %s}, ", i, names[i])
	}
	add(`kind: compute#urlMap, name: big, defaultService: wide, hostRules: [{hosts: ["*"], pathMatcher: all}], pathMatchers: [{name: all, defaultService: wide, pathRules: [%s]}]`, rules)
	add("kind: compute#targetHttpProxy, name: big, urlMap: big")
	add(`kind: compute#forwardingRule, name: big, loadBalancingScheme: EXTERNAL_MANAGED, IPAddress: 127.0.0.1, portRange: "%d", target: big`, port)
	add("apiVersion: turnout/v1, kind: Application, metadata: {name: big}, spec: {backendServices: [%s]}", strings.Join(names[:min(services, 200)], ", "))
	return text.String()
}
