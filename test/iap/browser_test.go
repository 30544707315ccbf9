package iap

import (
	"strings"
	"testing"

	"turnout/test/browser"
	"turnout/test/fixture"
)

func TestChromiumSignsInAndTheBackendVerifiesWho(t *testing.T) {
	t.Parallel()
	b, s := browser.Start(t), newSite(t)
	signIn := func(claims string) int {
		t.Helper()
		equal(t, b.Text("h1"), "Who are you?")
		b.Type("input", "{"+claims+"}")
		return b.Follow("button")
	}
	shown := func() seen { return reply{t: t, status: 200, body: b.Text("body")}.seen() }
	home := strings.Replace(s.secure, "127.0.0.1", "shop.test", 1) + "/app/orders?page=2"

	b.Open(home)
	equal(t, signIn(`"sub": "2", "email": "<b>eve</b>@example.net", "email_verified": true`), 403)
	fixture.Contains(t, b.Text("body"), "<b>eve</b>@example.net, who has no access")
	equal(t, b.Follow("a"), 200)
	equal(t, b.Text("h1"), "Signed out")

	b.Follow("a")
	equal(t, signIn(ada), 200)
	equal(t, b.URL(), home)
	got := shown()
	equal(t, got.Refusal, "")
	equal(t, got.Target, "/orders?page=2")
	equal[any](t, got.Claims["aud"], s.audience("app"))
	equal[any](t, got.Claims["email"], "Ada@example.com")
	equal[any](t, got.Claims["sub"], "accounts.google.com:1")
	equal(t, got.Claims["exp"].(float64)-got.Claims["iat"].(float64), 600)
	equal(t, got.Header.Get("X-Goog-Authenticated-User-Email"), "accounts.google.com:Ada@example.com")
	equal(t, got.Header.Get("X-Goog-Authenticated-User-Id"), "accounts.google.com:1")
	equal(t, got.Header.Get("Cookie"), "")

	equal(t, browser.Evaluate[string](b, `document.cookie`), "")
	equal(t, browser.Evaluate[int](b, `fetch("/app/data", {method: "POST", body: "x"}).then(r => r.status)`), 200)
	equal(t, browser.Evaluate[int](b, `fetch("/own").then(r => r.status)`), 401)

	b.Open(home + "&gcp-iap-mode=CLEAR_LOGIN_COOKIE")
	b.Open(home)
	equal(t, b.Text("h1"), "Who are you?")
}
