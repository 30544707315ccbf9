package browser

import (
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"turnout/test/harness"
)

// These are for a page that changes without loading another.

// Call returns the result of a script's function, which gets its arguments as JSON.
func Call[T any](b *Browser, function string, args ...any) T {
	b.t.Helper()
	list, err := json.Marshal(append([]any{}, args...))
	harness.Check(b.t, err)
	return Evaluate[T](b, fmt.Sprintf("(%s)(...%s)", function, list))
}

// Await waits until an element that a selector finds shows some text that a pattern matches.
func (b *Browser) Await(selector, pattern string) {
	b.t.Helper()
	want := regexp.MustCompile(pattern)
	harness.Eventually(b.t, func() error {
		for _, text := range Call[[]string](b, `(selector) => [...document.querySelectorAll(selector)].map((e) => e.innerText)`, selector) {
			if want.MatchString(text) {
				return nil
			}
		}
		return fmt.Errorf("no %s shows %q, in:\n%s", selector, pattern, Evaluate[string](b, "document.body.innerText"))
	})
}

// Count returns how many elements a selector finds now.
func (b *Browser) Count(selector string) int {
	b.t.Helper()
	return Call[int](b, `(selector) => document.querySelectorAll(selector).length`, selector)
}

// Click waits for a link, a button or a label with a name that nothing covers, and clicks it with the mouse.
func (b *Browser) Click(name string) {
	b.t.Helper()
	var point []float64
	harness.Eventually(b.t, func() error {
		point = Call[[]float64](b, `(name) => {
			for (const e of document.querySelectorAll("a, button, label")) {
				if ((e.ariaLabel ?? e.innerText.trim()) !== name) continue;
				e.scrollIntoView({block: "center"});
				const box = e.getBoundingClientRect(), point = [box.x + box.width / 2, box.y + box.height / 2];
				if (e.contains(document.elementFromPoint(...point))) return point;
			}
			return [];
		}`, name)
		if len(point) == 0 {
			return fmt.Errorf("there is no %q to click, in:\n%s", name, Evaluate[string](b, "document.body.innerText"))
		}
		return nil
	})
	Run(b, chromedp.MouseClickXY(point[0], point[1]))
}

// Press sends keys to whatever has the focus. Package kb names those that aren't text.
func (b *Browser) Press(keys string) {
	b.t.Helper()
	Run(b, chromedp.KeyEvent(keys))
}

// Fill replaces a field's text, as pasting does.
func (b *Browser) Fill(selector, text string) {
	b.t.Helper()
	b.Await(selector, "")
	Call[bool](b, `(selector, text) => {
		const field = document.querySelector(selector);
		field.focus();
		field.select();
		return document.execCommand(text ? "insertText" : "delete", false, text);
	}`, selector, text)
}

// Display sets the window's size and the system's theme, "light" or "dark". It gives the window
// the focus, and stills animations, which are costly without a GPU.
func (b *Browser) Display(width, height int64, theme string) {
	b.t.Helper()
	Run(b, chromedp.EmulateViewport(width, height))
	_, err := chromedp.Call(b.tab, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{
		{Name: "prefers-color-scheme", Value: theme}, {Name: "prefers-reduced-motion", Value: "reduce"},
	}})
	harness.Check(b.t, err)
	_, err = chromedp.Call(b.tab, emulation.SetFocusEmulationEnabled, emulation.SetFocusEmulationEnabledParams{Enabled: true})
	harness.Check(b.t, err)
}

// ForbidErrors fails the test on each error, warning or exception in the browser's console, which is
// also where it reports a breach of a page's security policy. The browser logs every failed call there
// too, so a test names those that it causes, as "/path: text".
func (b *Browser) ForbidErrors(failedCalls ...string) {
	ctx, stop := context.WithCancel(b.tab)
	messages := chromedp.Console(ctx)
	var reading sync.WaitGroup
	b.t.Cleanup(func() { stop(); reading.Wait() })
	reading.Go(func() {
		for m, err := range messages {
			if err != nil {
				return
			}
			expected := slices.ContainsFunc(failedCalls, func(call string) bool {
				path, text, _ := strings.Cut(call, ": ")
				return m.Source == "network" && strings.Contains(m.URL, path) && strings.Contains(m.Text, text)
			})
			if !expected && m.Type != "debug" && m.Type != "info" {
				b.t.Errorf("in the browser's console: %v (%s:%d)", m, m.URL, m.Line+1)
			}
		}
	})
}
