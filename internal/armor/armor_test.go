package armor

import (
	"fmt"
	"log/slog"
	"math"
	"math/rand/v2"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"turnout/internal/geo"
	"turnout/internal/http1"
	"turnout/internal/plan"
	"turnout/internal/ratelimit"
	"turnout/internal/route"
	"turnout/test/fixture"
)

var (
	everyone = []netip.Prefix{netip.MustParsePrefix("0.0.0.0/0"), netip.MustParsePrefix("::/0")}
	deny     = plan.Refusal{Status: 404}
)

// policyOf numbers the rules from 0, and adds one that allows.
func policyOf(rules ...plan.SecurityRule) *Policy {
	rules = append(rules, plan.SecurityRule{Ranges: everyone})
	for i := range rules {
		rules[i].Priority = int32(i)
	}
	return Prepare(&plan.SecurityPolicy{ID: "p", Name: "p", Rules: rules, UserAddressHeaders: []string{"true-ip"}})
}

func requestOf(client, target string, fields ...string) *Request {
	header := new(http1.Header)
	for _, line := range fields {
		name, value, _ := strings.Cut(line, ": ")
		header.AddNamed(http1.NameOf(name), []byte(value))
	}
	return &Request{Client: netip.MustParseAddr(client), Request: route.Request{Method: []byte("GET"), Target: []byte(target), Header: header}}
}

func TestRangesAgreeWithAScan(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		address := func() netip.Addr {
			var octets [16]byte
			for i := range octets {
				octets[i] = []byte{0, 0, 1, 128, 255, 255}[random.IntN(6)]
			}
			if random.IntN(2) == 0 {
				return netip.AddrFrom4([4]byte(octets[:]))
			}
			return netip.AddrFrom16(octets)
		}
		var claims []claim
		probes := []netip.Addr{netip.IPv4Unspecified(), netip.IPv6Unspecified(), netip.MustParseAddr("255.255.255.255")}
		for range random.IntN(60) {
			a := address()
			prefix, _ := a.Prefix(random.IntN(a.BitLen() + 1))
			claims, probes = append(claims, claim{prefix, random.IntN(20)}), append(probes, a, prefix.Addr(), address())
		}
		table := newRangeTable(slices.Clone(claims))
		for _, probe := range probes {
			want := noRule
			for _, c := range claims {
				if c.Contains(probe) {
					want = min(want, c.rule)
				}
			}
			if got := table.first(probe); got != want {
				t.Fatalf("seed %d, %v: rule %d, want %d", seed, probe, got, want)
			}
		}
	}
}

func TestTheFirstEnforcedMatchDecides(t *testing.T) {
	office := []netip.Prefix{netip.MustParsePrefix("10.0.0.0/8")}
	p := policyOf(
		plan.SecurityRule{Expression: "request.path == '/new'", Preview: true, Refusal: deny},
		plan.SecurityRule{Expression: "request.path == '/admin'", Refusal: deny},
		plan.SecurityRule{Ranges: office},
		plan.SecurityRule{Ranges: everyone, Preview: true, Refusal: plan.Refusal{Status: 302, Location: "http://a.test"}},
		plan.SecurityRule{Expression: "request.path != '/'", Refusal: deny},
	)
	show := func(v Verdict) string {
		if v.Rule == nil {
			return "none"
		}
		return fmt.Sprint(v.Rule.Priority, " ", v.Outcome)
	}
	for request, want := range map[*Request]string{
		requestOf("10.0.0.1", "/admin"):      "1 DENY, none",
		requestOf("::ffff:10.0.0.1", "/new"): "2 ACCEPT, 0 DENY",
		requestOf("192.0.2.1", "/new"):       "4 DENY, 0 DENY",
		requestOf("fe80::1%eth0", "/"):       "5 ACCEPT, 3 REDIRECT",
		{Client: netip.MustParseAddr("::1")}: "5 ACCEPT, 3 REDIRECT",
	} {
		if d := (Guard{}).Enforce(p, "s", request); show(d.Enforced)+", "+show(d.Preview) != want {
			t.Errorf("%v %s: got %s, %s; want %s", request.Client, request.Target, show(d.Enforced), show(d.Preview), want)
		}
	}
}

func TestAnExpensiveRequestIsDeniedByAnyEnforcedRule(t *testing.T) {
	const pattern, signatures = "request.query.matches('(ab){1000}')", "evaluatePreconfiguredWaf('scannerdetection-stable')"
	long := requestOf("10.0.0.1", "/?"+strings.Repeat("a&", 10_000))
	for _, expression := range []string{pattern, "!" + pattern, pattern + " && false", signatures} {
		for _, refusal := range []plan.Refusal{{}, deny} {
			if v := (Guard{}).Enforce(policyOf(plan.SecurityRule{Expression: expression, Refusal: refusal}), "s", long).Enforced; v.Outcome != Deny || v.Status() != 403 {
				t.Errorf("%s: %v", expression, v)
			}
		}
		p := policyOf(plan.SecurityRule{Expression: expression, Preview: true}, plan.SecurityRule{Expression: "request.path == '/'"})
		if d := (Guard{}).Enforce(p, "s", long); d.Enforced.Outcome != Accept || !d.Preview.Unjudged {
			t.Errorf("%s in preview: %+v", expression, d)
		}
	}
}

func limited(limit plan.RateLimit) *Policy {
	limit.Rate = plan.Threshold{Count: 1, Interval: time.Hour}
	return policyOf(plan.SecurityRule{Ranges: everyone, Refusal: deny, Limit: &limit})
}

func TestKeys(t *testing.T) {
	full := requestOf("10.0.0.1", "/"+strings.Repeat("p", 200)+"?q", "X-Forwarded-For: 192.0.2.1, 10.9.9.9", "True-IP: ::1", "User: ann", "Cookie: a=1", "Cookie: user=\"bo\"")
	bare := requestOf("10.0.0.1", "/?q", "X-Forwarded-For: unknown")
	for want, keys := range map[string][]plan.RateKey{
		"|":                  {{Kind: plan.KeyAll}},
		"10.0.0.1|10.0.0.1":  {{Kind: plan.KeyAddress}},
		"192.0.2.1|10.0.0.1": {{Kind: plan.KeyForwardedAddress}},
		"::1|10.0.0.1":       {{Kind: plan.KeyUserAddress}},
		"ann,bo|,":           {{Kind: plan.KeyHeader, Name: "user"}, {Kind: plan.KeyCookie, Name: "user"}},

		"/" + strings.Repeat("p", 127) + "|/": {{Kind: plan.KeyPath}},
	} {
		p := limited(plan.RateLimit{Keys: keys})
		if got := fmt.Sprintf("%s|%s", Guard{}.Enforce(p, "s", full).Enforced.Key, Guard{}.Enforce(p, "s", bare).Enforced.Key); got != want {
			t.Errorf("%v: got %q, want %q", keys, got, want)
		}
	}
}

func TestKeysOfPlace(t *testing.T) {
	file, places := filepath.Join(t.TempDir(), "places.mmdb"), geo.Files{Log: slog.New(slog.DiscardHandler)}
	if err := os.WriteFile(file, fixture.GeoDatabase(t, fixture.Place{Range: "10.0.0.0/8", Region: "NZ", ASN: 64500}), 0o600); err != nil {
		t.Fatal(err)
	}
	places.Use([]string{file + ".missing", file})
	p := limited(plan.RateLimit{Keys: []plan.RateKey{{Kind: plan.KeyRegion}, {Kind: plan.KeyASN}}})
	for client, want := range map[string]string{"10.0.0.1": "NZ,64500", "2001:db8::1": ","} {
		if got := (Guard{Atlas: &places.Atlas}).Enforce(p, "s", requestOf(client, "/")).Enforced.Key; string(got) != want {
			t.Errorf("%s: got %q, want %q", client, got, want)
		}
	}
}

func TestWhatCountsTogether(t *testing.T) {
	g := Guard{Limits: ratelimit.New(nil)}
	limit := plan.RateLimit{Keys: []plan.RateKey{{Kind: plan.KeyHeader, Name: "a"}, {Kind: plan.KeyHeader, Name: "b"}}}
	p, r := limited(limit), requestOf("10.0.0.1", "/", "A: 1,2", "B: 3")
	got := []Decision{
		g.Predict(p, "s", r), g.Enforce(p, "s", r), g.Predict(p, "s", r),
		g.Enforce(p, "other", r), g.Enforce(p, "s", requestOf("10.0.0.1", "/", "A: 1", "B: 2,3")), g.Enforce(limited(limit), "s", r),
	}
	for i, want := range []Outcome{Accept, Accept, Deny, Accept, Accept, Deny} {
		if got[i].Enforced.Outcome != want {
			t.Errorf("step %d: %v", i, got[i].Enforced)
		}
	}
}

func TestABanThresholdThrottlesFirst(t *testing.T) {
	g, p := Guard{Limits: ratelimit.New(nil)}, limited(plan.RateLimit{Ban: time.Hour, BanRate: plan.Threshold{Count: 3, Interval: time.Hour}})
	for i, want := range []string{"RATE_LIMIT_THRESHOLD_CONFORM", "RATE_LIMIT_THRESHOLD_EXCEED", "RATE_LIMIT_THRESHOLD_EXCEED", "BAN_THRESHOLD_EXCEED"} {
		if v := g.Enforce(p, "s", requestOf("10.0.0.1", "/")).Enforced; v.RateOutcome() != want || v.Rule.Action() != "RATE_BASED_BAN" {
			t.Errorf("request %d: %v", i, v)
		}
	}
}

func TestRangesExpressionsAndLimitsAllocateNothing(t *testing.T) {
	g, r := Guard{Limits: ratelimit.New(nil)}, requestOf("10.0.0.1", "/a", "User-Agent: Mozilla")
	p := policyOf(
		plan.SecurityRule{Ranges: []netip.Prefix{netip.MustParsePrefix("192.0.2.0/24")}, Refusal: deny},
		plan.SecurityRule{Expression: "inIpRange(origin.ip, '11.0.0.0/8') || request.headers['user-agent'].lower().contains('bot') || request.path.urlDecode() == '/b'", Refusal: deny},
		plan.SecurityRule{Ranges: everyone, Refusal: deny, Limit: &plan.RateLimit{Keys: []plan.RateKey{{Kind: plan.KeyAddress}}, Rate: plan.Threshold{Count: 9, Interval: time.Hour}}},
	)
	// Under the race detector a pool drops some of what it is given, so the best of many counts.
	least := math.Inf(1)
	for range 100 {
		least = min(least, testing.AllocsPerRun(1, func() { g.Enforce(p, "s", r) }))
	}
	if least != 0 {
		t.Errorf("a request allocates %v times", least)
	}
}
