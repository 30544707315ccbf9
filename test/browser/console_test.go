package browser_test

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"turnout/internal/api"
	"turnout/test/browser"
	"turnout/test/fixture"
	"turnout/test/harness"
)

func start(t *testing.T, failedCalls ...string) *browser.Browser {
	b := browser.Start(t)
	b.ForbidErrors(failedCalls...)
	b.Display(1440, 900, "light")
	return b
}

func signIn(b *browser.Browser, client *api.Client) {
	b.Open(client.URL)
	b.Fill("[name=token]", client.Token)
	b.Click("Sign in")
	b.Await("h1", "Balancers")
}

// goTo returns once the former page has gone.
func goTo(b *browser.Browser, address string) {
	browser.Call[bool](b, `(hash) => hash === location.hash || new Promise((done) => {
		addEventListener("hashchange", () => done(true), {once: true});
		location.hash = hash;
	})`, "#/"+address)
}

// agree confirms the open dialog, once it shows what a pattern matches.
func agree(b *browser.Browser, shows, verb string) {
	b.Await("dialog[open]", shows)
	b.Click(verb)
	b.Await("body:not(:has(dialog[open]))", "")
}

// answeredBy waits until some requests in a row are answered by exactly these backends.
func answeredBy(t *testing.T, url string, want ...string) {
	t.Helper()
	harness.Eventually(t, func() error {
		var got []string
		for range 40 {
			got = append(got, harness.Get(url))
		}
		slices.Sort(got)
		if got = slices.Compact(got); !slices.Equal(got, want) {
			return fmt.Errorf("the answers were %q, want %q", got, want)
		}
		return nil
	})
}

// fragile answers with some text, but hangs up on a request for /crash.
func fragile(text string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/crash" {
			panic(http.ErrAbortHandler)
		}
		fmt.Fprint(w, text)
	}
}

func TestABalancerFromItsCreationToARollback(t *testing.T) {
	t.Parallel()
	server, port := harness.Start(t, harness.Options{}), harness.FreePort(t)
	url := fmt.Sprintf("http://127.0.0.1:%d/", port)
	doomed := httptest.NewUnstartedServer(harness.Says("c"))
	doomed.Listener.Close()
	var err error
	doomed.Listener, err = net.Listen("tcp", fmt.Sprint("127.0.0.1:", harness.FreePort(t)))
	harness.Check(t, err)
	doomed.Start()
	defer doomed.Close()
	first, second, third := harness.Backend(t, fragile("a")), harness.Backend(t, fragile("b")), doomed.Listener.Addr().String()

	b := start(t, "/expose: 400", "/edit: 400", "/drain: 400", "/topology: 404", "/parts: 404", "/source: 404")
	signIn(b, server.API)
	b.Await(".empty", "No balancers yet")

	t.Log("create")
	b.Click("New balancer")
	b.Fill("[name=name]", "shop")
	b.Fill("[name=listen]", "eighty")
	b.Fill("[name=backends]", fmt.Sprint(first, "\n", third))
	b.Click("Add a zone")
	b.Fill(".zone-row + .zone-row [name=backends]", fmt.Sprint(second))
	b.Click("Review")
	b.Await("dialog [role=alert]", `"eighty": write PORT or IP:PORT`)
	b.Click("Close")
	b.Fill("[name=listen]", fmt.Sprint(port))
	b.Click("Review")
	b.Await("dialog", "forwardingRules/shop")
	if rules := server.Resources("forwardingRule"); len(rules) > 0 {
		t.Fatalf("a preview stored %v", rules)
	}
	agree(b, `\+zone: local-b`, "Create")
	b.Await(".header", "(?s)shop.*Healthy.*Global external Application Load Balancer")
	answeredBy(t, url, "a", "b", "c")

	t.Log("see traffic")
	harness.StartLoad(t, "requests", 50, func() error { harness.Get(url); return nil })
	harness.Eventually(t, func() error {
		if busy := b.Count(".edge.busy"); busy != 7 {
			return fmt.Errorf("%d edges carry traffic, of one route, one service, two zones and three endpoints", busy)
		}
		return nil
	})
	b.Await(".diagram .capacity", `[1-9]\d*%`)

	t.Log("stop a backend, and read why")
	doomed.Close()
	harness.Get(url + "crash")
	b.Await("section[aria-label='Unhealthy endpoints'] tr", "(?s)"+third+".*refused")
	b.Await("section[aria-label='Recent failures'] tr", `(?s)50\d.*GET .*/crash.*backend`)
	b.Await(".chart:has(path.line)", "Requests per second")

	t.Log("explain")
	b.Click("Explain traffic")
	b.Fill("[name=url]", url)
	b.Press(kb.Enter)
	b.Await(".steps", "(?s)Forwarding rule.*shop.*Service.*local-a.*local-b.*Left out.*"+third)

	t.Log("drain")
	goTo(b, "services/"+global+"backendServices/shop")
	b.Click("Drain shop in local-a")
	agree(b, `\+ +capacityScaler: 0`, "Drain")
	answeredBy(t, url, "b")
	b.Click("Drain shop in local-b")
	b.Await("dialog [role=alert]", "the only group that takes traffic")
	b.Click("Close")

	t.Log("roll back")
	b.Click("History")
	b.Await("section[aria-label^='Revision ']", `(?s)Drain shop in zone local-a of shop.*\+ +capacityScaler: 0`)
	b.Click("Undo this change")
	agree(b, `- +capacityScaler: 0`, "Roll back")
	b.Await(".commits li:first-child", "Roll back to")
	answeredBy(t, url, "a", "b")

	t.Log("drain an endpoint, and undo that")
	goTo(b, "services/"+global+"backendServices/shop")
	b.Click(fmt.Sprint("Drain 127.0.0.1:", first))
	agree(b, "turnout/drained", "Drain")
	answeredBy(t, url, "b")
	b.Click(fmt.Sprint("Undrain 127.0.0.1:", first))
	agree(b, "turnout/drained", "Undrain")
	answeredBy(t, url, "a", "b")

	t.Log("what if")
	b.Click("What if…")
	b.Fill("[name=demand]", "1000")
	b.Click("Simulate")
	b.Await(".answer", "(?s)over capacity.*local-a.*of 200.*local-b.*of 100")

	t.Log("edit")
	goTo(b, "edit/"+global+"backendServices/shop")
	b.Await("textarea", "")
	text := browser.Evaluate[string](b, "document.querySelector('textarea').value")
	b.Fill("textarea", fixture.Edit(t, text, "timeoutSec: 30", "timeoutSecs: 45"))
	b.Click("Review changes")
	b.Await("dialog [role=alert]", `shop.yaml:\d+.*timeoutSecs`)
	b.Click("Close")
	b.Fill("textarea", fixture.Edit(t, text, "timeoutSec: 30", "timeoutSec: 45"))
	b.Click("Review changes")
	agree(b, `(?s)-timeoutSec: 30.*\+timeoutSec: 45`, "Save")
	fixture.Contains(t, string(server.Resources("backendService")[0].Document), `"timeoutSec": 45`)

	t.Log("an application")
	b.Click("Applications")
	b.Click("New application")
	b.Fill("[name=name]", "store")
	b.Type("[type=checkbox]", " ")
	b.Click("Review")
	agree(b, "backendServices/shop", "Create")
	b.Await(".page", `(?s)store.*Degraded.*Healthy endpoints\s+2\s+of 3`)
	b.Click("Edit")
	b.Click("Delete")
	agree(b, "applications/store", "Delete")

	t.Log("delete")
	b.Click("shop")
	b.Click("Configuration")
	b.Click("Delete balancer")
	agree(b, "forwardingRules/shop", "Delete")
	b.Await(".empty", "No balancers yet")
}

func TestRolesProjectsAndFiles(t *testing.T) {
	t.Parallel()
	backend := harness.Backend(t, harness.Says("ok"))
	server := harness.Serve(t, harness.Balancer(t, harness.FreePort(t), backend))
	_, err := server.API.Expose(t.Context(), api.Exposure{
		Name: "theirs", Listen: fmt.Sprint(harness.FreePort(t)), Backends: []api.ExposedBackend{{Address: fmt.Sprint(backend)}},
	}, api.WriteOptions{Project: "team"})
	harness.Check(t, err)
	b := start(t, "/turnout/v1/: 401", "/topology: 404", "/turnout/v1/: ERR_CONNECTION", "/turnout/v1/: ERR_EMPTY_RESPONSE")
	lacks := func(pattern string) {
		t.Helper()
		if text := b.Text("main"); regexp.MustCompile(pattern).MatchString(text) {
			t.Errorf("the page has %q:\n%s", pattern, text)
		}
	}

	b.Open(server.API.URL)
	b.Fill("[name=token]", "wrong")
	b.Click("Sign in")
	b.Await("[role=alert]", "token")

	t.Log("a viewer of one project")
	b.Fill("[name=token]", server.Client(api.Token{Name: "guest", Role: "viewer", Projects: []string{"team"}}).Token)
	b.Click("Sign in")
	b.Await("table", "theirs")
	b.Await(".account", "viewer · team")
	lacks("New balancer|web")
	for address, shows := range map[string]string{
		"services/projects/team/global/backendServices/theirs":                    "Last probe",
		"balancers/projects/team/global/forwardingRules/theirs?tab=configuration": "takes the editor role in project team",
		"edit/projects/team/global/urlMaps/theirs":                                "takes the editor role in project team",
		"balancers/" + global + "forwardingRules/web":                             "Not found",
		"history": "forwardingRules/theirs", "nodes": "a token for all projects", "applications": "a token for all projects", "new-balancer": "takes an editor",
	} {
		goTo(b, address)
		b.Await("main", shows)
		lacks(`\bDrain\b|Edit|Delete|Undo|Roll back|Review|New application`)
	}
	_, err = server.API.RevokeToken(t.Context(), "guest")
	harness.Check(t, err)
	b.Await(".sign-in [role=alert]", "token")

	t.Log("an admin, and what a file manages")
	b.Fill("[name=token]", server.API.Token)
	b.Click("Sign in")
	b.Click("Services")
	b.Click("web")
	b.Await(".notice", "Read-only.*"+regexp.QuoteMeta(server.ConfigPath)+".*SIGHUP")
	if live := b.Count("td button:not([aria-disabled])"); live > 0 {
		t.Errorf("%d buttons would change a file's resource", live)
	}
	goTo(b, "edit/"+global+"urlMaps/web")
	b.Await("main:has(textarea[readonly])", "Read-only")
	b.Click("Nodes")
	b.Await("tbody tr", "(?s)this node.*Serving")

	t.Log("a server that stops")
	server.Stop()
	b.Await("main", "(?s)Not up to date.*doesn't answer.*this node")
	b.Click("Sign out")
	b.Await("h1", "Sign in")
	if kept := browser.Evaluate[int](b, "sessionStorage.length + localStorage.length"); kept > 0 {
		t.Errorf("%d items outlast signing out", kept)
	}
}

// greeter returns the port of a server that sends some text on each connection.
func greeter(t *testing.T, text string) int {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	harness.Check(t, err)
	t.Cleanup(func() { listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			fmt.Fprint(conn, text)
			conn.Close()
		}
	}()
	return listener.Addr().(*net.TCPAddr).Port
}

func TestWhatUsersAndBackendsWriteStaysText(t *testing.T) {
	t.Parallel()
	const markup = `<img src=x onerror=alert(1)></textarea><script>alert(2)</script>`
	server, port := harness.Start(t, harness.Options{}), harness.FreePort(t)
	server.Apply(fmt.Sprintf(`
{kind: compute#healthCheck, name: odd, type: TCP, tcpHealthCheck: {portSpecification: USE_SERVING_PORT, response: "220 a greeting that is long enough"}}
---
{kind: compute#networkEndpointGroup, name: odd, zone: local-a, networkEndpointType: NON_GCP_PRIVATE_IP_PORT, networkEndpoints: [{ipAddress: 127.0.0.1, port: %[2]d}]}
---
{kind: compute#backendService, name: odd, description: %[3]q, loadBalancingScheme: EXTERNAL_MANAGED, healthChecks: [odd], backends: [{group: odd, balancingMode: RATE, maxRate: 1}]}
---
{kind: compute#urlMap, name: odd, defaultService: odd, hostRules: [{hosts: ["*"], pathMatcher: all}], pathMatchers: [{name: all, defaultService: odd,
  routeRules: [{priority: 1, service: odd, matchRules: [{prefixMatch: /, headerMatches: [{headerName: x, exactMatch: %[4]q}]}]}]}]}
---
{kind: compute#targetHttpProxy, name: odd, urlMap: odd}
---
{kind: compute#forwardingRule, name: odd, description: %[3]q, loadBalancingScheme: EXTERNAL_MANAGED, IPAddress: 127.0.0.1, portRange: "%[1]d", target: odd}
---
{apiVersion: turnout/v1, kind: Application, metadata: {name: odd}, spec: {description: %[3]q, backendServices: [odd]}}
`, port, greeter(t, markup), markup+"\u202e\x1b[31m", markup))
	// Opaque is sent as it is, with nothing escaped.
	response, err := http.DefaultClient.Do(&http.Request{URL: &url.URL{Scheme: "http", Host: fmt.Sprint("127.0.0.1:", port), Opaque: "/<img/src=x>"}})
	harness.Check(t, err)
	response.Body.Close()

	b := start(t, "/topology: 404", "/expose: 400")
	signIn(b, server.API)
	shown := func(selector, text string) {
		t.Helper()
		b.Await(selector, regexp.QuoteMeta(text))
		if made := b.Count("body :is(script, img:not(.brand img))"); made > 0 {
			t.Errorf("%s: text became %d elements", b.URL(), made)
		}
	}
	b.Click("odd")
	shown(".description", markup+`\u202e\u001b[31m`)
	shown(".diagram", markup)
	shown("section[aria-label='Unhealthy endpoints']", "<img src=x")
	shown("section[aria-label='Recent failures']", "<img/src=x>")
	goTo(b, "services/"+global+"backendServices/odd")
	shown(".probe", "<img src=x")
	b.Click("Edit")
	b.Await("textarea", "")
	fixture.Contains(t, browser.Evaluate[string](b, "document.querySelector('textarea').value"), markup)
	b.Click("Review changes")
	shown("dialog", "Nothing would change")
	goTo(b, "applications")
	shown("table", markup)
	b.Click("History")
	shown(".diff", markup)
	goTo(b, "explain")
	b.Fill("[name=headers]", "x: <img src=y>")
	b.Type("[name=url]", kb.Enter)
	shown(".steps", "<img src=x")
	goTo(b, "balancers/<img/src=x>")
	shown(".empty", "img/src=x")

	t.Log("a name can't be markup, and its refusal quotes it")
	goTo(b, "new-balancer")
	b.Fill("[name=name]", markup)
	b.Fill("[name=listen]", fmt.Sprint(harness.FreePort(t)))
	b.Fill("[name=backends]", fmt.Sprint(port))
	b.Click("Review")
	shown("dialog h2", markup)
	shown("dialog [role=alert]", markup)
}

func TestTheKeyboardReachesAllAndARefreshDisturbsNothing(t *testing.T) {
	t.Parallel()
	server := harness.Start(t, harness.Options{})
	server.Apply(manyServices(t, harness.FreePort(t), 30, 150))
	b := start(t)
	focused := func() string {
		return browser.Evaluate[string](b, "document.activeElement.ariaLabel ?? document.activeElement.innerText.trim()")
	}
	enter := func(name string) {
		t.Helper()
		for range 100 {
			if b.Press(kb.Tab); focused() == name {
				b.Press(kb.Enter)
				return
			}
		}
		t.Fatalf("the Tab key doesn't reach %q", name)
	}

	b.Open(server.API.URL)
	b.Await("input:focus", "")
	b.Press(server.API.Token + kb.Enter)
	b.Await("table", "big")
	enter("Skip to the page")
	enter("big")
	b.Await(".pager", "1–8 of 30")
	b.Press("/" + kb.Backspace + "other") // chromedp types the slash even though the page has taken it
	b.Await(".diagram", `(?s)any other path.*wide.*and 47 more`)
	enter("wide")
	b.Await(".pager", "1–50 of 150")
	b.Await("section[aria-label=Endpoints] tbody tr:first-child", "Unhealthy")

	enter("Drain wide in east-b")
	b.Await("dialog[open] .diff", "capacityScaler")
	b.Press(kb.Escape)
	b.Await("body:not(:has(dialog[open]))", "")
	if got := focused(); got != "Drain wide in east-b" {
		t.Fatalf("after the dialog, the focus is on %q", got)
	}
	b.Press(kb.Enter)
	b.Await("dialog[open] .diff", "capacityScaler")
	enter("Drain")
	b.Await("button:focus", "Undrain")

	t.Log("rows move around the focus and the selection")
	const place = `[document.activeElement.ariaLabel, getSelection().toString(), scrollY > 0].join()`
	moved := browser.Evaluate[string](b, `{
		const rows = document.querySelectorAll("section[aria-label=Endpoints] tbody tr");
		rows[30].querySelector("button").focus();
		getSelection().selectAllChildren(rows[31].querySelector("strong"));
		rows[30].querySelector("strong").innerText
	}`)
	before := browser.Evaluate[string](b, place)
	wide, err := server.API.ServiceDetail(t.Context(), global+"backendServices/wide")
	harness.Check(t, err)
	_, err = server.API.DrainBackend(t.Context(), api.BackendDrain{Service: wide.Service.ID, Group: wide.Endpoints[30].Group, Endpoint: moved}, api.WriteOptions{})
	harness.Check(t, err)
	b.Await("section[aria-label=Endpoints] tbody tr:nth-child(8)", "(?s)"+moved+".*Undrain")
	if after := browser.Evaluate[string](b, place); after != strings.Replace(before, "Drain", "Undrain", 1) {
		t.Errorf("the focus, the selection and the scrolling were %q, and are %q", before, after)
	}

	t.Log("a refresh leaves what is typed")
	goTo(b, "edit/"+global+"healthChecks/big")
	b.Fill("textarea", "half typed")
	server.Apply("{kind: compute#healthCheck, name: big, type: TCP, checkIntervalSec: 61, tcpHealthCheck: {portSpecification: USE_SERVING_PORT}}")
	b.Await(".notice.warn", "Someone changed it")
	if got := browser.Evaluate[string](b, "document.activeElement.value"); got != "half typed" {
		t.Errorf("the focus is on %q", got)
	}

	background := "getComputedStyle(document.body).backgroundColor"
	light := browser.Evaluate[string](b, background)
	b.Click("Switch to the dark theme")
	if dark := browser.Evaluate[string](b, background); dark == light {
		t.Errorf("both themes are %s", dark)
	}
}
