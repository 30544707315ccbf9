package browser_test

import (
	"fmt"
	"net/http"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"turnout/internal/api"
	"turnout/test/browser"
	"turnout/test/harness"
)

// startDemo returns the link that the demo prints, and a client with that link's token.
func startDemo(t *testing.T, args ...string) (string, *api.Client) {
	cmd := exec.Command(harness.Binary(t), append([]string{"demo"}, args...)...)
	cmd.Env = append(cmd.Environ(), "TMPDIR="+t.TempDir())
	demo := harness.Launch(t, cmd, (*exec.Cmd).Start).WaitForLog("Press Ctrl-C")
	t.Cleanup(func() { demo.Terminate(); demo.Ends(0) })
	link := regexp.MustCompile(`http://\S+#token=\S+`).FindString(demo.Log())
	url, token, _ := strings.Cut(link, "/#token=")
	return link, &api.Client{URL: url, Token: token, HTTP: http.DefaultClient}
}

func TestTheDemosLinkShowsLiveTrafficInThreeZones(t *testing.T) {
	t.Parallel()
	link, client := startDemo(t, "--port", fmt.Sprint(harness.FreePort(t)))
	b := start(t)
	b.Open(link)
	b.Click("web")
	b.Await(".diagram", `(?s)/api/\*.*301 to /offers.*east-a.*east-b.*west-a.*api-canary`)
	if text := b.URL() + browser.Evaluate[string](b, "navigation.entries().map((entry) => entry.url).join()"); strings.Contains(text, client.Token) {
		t.Errorf("the token stayed in %s", text)
	}
	b.Await(".rate", `(?s)[1-9].*/s\s+90%`)
	b.Await(".capacity", `[1-9]\d*%`)

	b.Click("Applications")
	b.Click("shop")
	b.Await("section[aria-label=Services]", `(?s)api-canary.*orders.*web.*[1-9][\d.]*/s`)

	b.Click("web")
	b.Click("Drain web in east-b")
	b.Click("Drain")
	b.Await("section[aria-label=Groups] tr", `(?s)east-b.*Drained`)
}
