// Package browser drives a real Chromium, which reaches loopback and nothing else.
package browser

import (
	"context"
	"os"
	"slices"
	"testing"

	"github.com/chromedp/chromedp"

	"turnout/test/harness"
	"turnout/test/need"
)

// resolverRules apply to addresses too. A name under .test leads to loopback.
const resolverRules = "MAP *.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.0.0.1"

// Browser is one tab of a Chromium with an empty profile. A step that fails, or
// outlasts harness.Patience, ends the test.
type Browser struct {
	t   testing.TB
	tab context.Context
}

// Start starts Chromium, until the test ends. It accepts any certificate.
func Start(t testing.TB) *Browser {
	t.Helper()
	options := slices.Concat(chromedp.DefaultExecAllocatorOptions[:], []chromedp.ExecAllocatorOption{
		chromedp.ExecPath(need.Program(t, "chromium")), chromedp.DisableGPU, chromedp.IgnoreCertErrors, chromedp.WSURLReadTimeout(harness.Patience),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", resolverRules),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), // its sandbox refuses root
	})
	process, end := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(end)
	tab, closeTab := chromedp.NewContext(process)
	t.Cleanup(closeTab)
	harness.Check(t, chromedp.Do(tab)) // the browser lives as long as the context of its first use
	return &Browser{t, tab}
}

// Run takes any of chromedp's actions, and returns its result.
func Run[T any](b *Browser, action chromedp.Action[T]) T {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.tab, harness.Patience)
	defer cancel()
	result, err := chromedp.Run(ctx, action)
	harness.Check(b.t, err)
	return result
}

// load takes a step that leads to another page, and returns that page's status.
func (b *Browser) load(step chromedp.Action[chromedp.Void]) int {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.tab, harness.Patience)
	defer cancel()
	response, err := chromedp.RunResponse(ctx, step)
	harness.Check(b.t, err)
	return int(response.Status)
}

// Open loads a URL, and returns the status after any redirects.
func (b *Browser) Open(url string) int {
	b.t.Helper()
	return b.load(chromedp.Navigate(url))
}

// Follow clicks a link or a form's button, and returns the status of the page that it leads to.
func (b *Browser) Follow(selector string) int {
	b.t.Helper()
	return b.load(chromedp.Click(chromedp.CSS(selector)))
}

// Type types into a field.
func (b *Browser) Type(selector, text string) {
	b.t.Helper()
	Run(b, chromedp.SendKeys(chromedp.CSS(selector), text))
}

// Text returns what an element shows, once it is there.
func (b *Browser) Text(selector string) string {
	b.t.Helper()
	return Run(b, chromedp.Text(chromedp.CSS(selector)))
}

// URL returns what the address bar shows.
func (b *Browser) URL() string {
	b.t.Helper()
	return Run(b, chromedp.Location())
}

// Evaluate returns the value of a script in the page, or what its promise resolves to.
func Evaluate[T any](b *Browser, script string) T {
	b.t.Helper()
	return Run(b, chromedp.Evaluate[T](script, chromedp.EvalAwaitPromise))
}
