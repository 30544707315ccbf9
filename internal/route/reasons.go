package route

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"turnout/internal/plan"
)

// mostMisses is how many rules Reasons lists.
const mostMisses = 20

// Reasons says in words why a request got its match.
type Reasons struct {
	Name plan.RouteName
	// Host is the pattern that matched, or "".
	Host string
	Why  string
	// Misses are the rules that would have won, in their order. Of too many it
	// has those that came nearest, and More counts the rest.
	Misses []Miss
	More   int
}

// Miss is a rule that a request didn't fit.
type Miss struct{ Name, Why string }

// nearMiss puts off its words until it is known to be listed.
type nearMiss struct {
	order, nearness int
	word            func() Miss
}

// HostPattern returns the pattern that takes a host, or "".
func HostPattern(routes *plan.Routes, host []byte) string {
	index := hostIndex[string]{ignorePort: routes.IgnorePort}
	for _, rule := range routes.Hosts {
		for _, pattern := range rule.Patterns {
			index.add(pattern, pattern)
		}
	}
	pattern, _ := index.find(host)
	return pattern
}

// Reasons takes the routes that the match's table was compiled from. Its cost grows with them.
func (m *Match[T]) Reasons(routes *plan.Routes, r *Request) Reasons {
	reasons := Reasons{Name: plan.NameRoute(m.Matcher, m.Rule, m.Route), Host: HostPattern(routes, r.Host)}
	path, _ := splitTarget(r.Target)
	var misses []nearMiss
	switch {
	case m.Matcher == nil && len(routes.Hosts) == 0:
		reasons.Why = "the map has no host rule"
	case m.Matcher == nil:
		reasons.Why, misses = fmt.Sprintf("no host rule matches %.200q", r.Host), missedHosts(routes, string(r.Host))
	case len(m.Matcher.Routes) > 0:
		reasons.Why, misses = missedRoutes(m.Matcher, m.Route, r, path)
	default:
		reasons.Why, misses = missedPaths(m.Matcher, m.Rule, string(path))
	}
	if reasons.More = max(0, len(misses)-mostMisses); reasons.More > 0 {
		slices.SortStableFunc(misses, func(a, b nearMiss) int { return b.nearness - a.nearness })
		misses = misses[:mostMisses]
		slices.SortFunc(misses, func(a, b nearMiss) int { return a.order - b.order })
	}
	for _, miss := range misses {
		reasons.Misses = append(reasons.Misses, miss.word())
	}
	return reasons
}

func sharedStart(a, b string) (n int) {
	for n < min(len(a), len(b)) && a[n] == b[n] {
		n++
	}
	return n
}

func missedHosts(routes *plan.Routes, host string) (misses []nearMiss) {
	host = strings.ToLower(host)
	for _, rule := range routes.Hosts {
		for _, pattern := range rule.Patterns {
			misses = append(misses, nearMiss{len(misses), sharedStart(pattern, host), func() Miss {
				if name := pattern[:nameLength([]byte(pattern))]; name == host[:nameLength([]byte(host))] {
					return Miss{"host " + pattern, "the request's host has another port, or none"}
				}
				return Miss{"host " + pattern, "is another host"}
			}})
		}
	}
	return misses
}

func missedPaths(matcher *plan.PathMatcher, winner *plan.PathRule, path string) (why string, misses []nearMiss) {
	switch {
	case len(matcher.Rules) == 0:
		return "the path matcher has no rule", nil
	case winner == nil:
		why = "no path rule matches"
	case !winner.Prefix:
		return "the path is exactly that, which beats every prefix", nil
	default:
		why = "it is the longest prefix of the path"
	}
	for i := range matcher.Rules {
		rule := &matcher.Rules[i]
		if winner != nil && rule.Prefix && len(rule.Path) <= len(winner.Path) {
			continue
		}
		misses = append(misses, nearMiss{i, sharedStart(rule.Path, path), func() Miss {
			test := plan.TextMatch{Kind: plan.MatchExact, Text: rule.Path}
			if rule.Prefix {
				test.Kind = plan.MatchPrefix
			}
			return Miss{"path " + plan.NameRoute(nil, rule, nil).Rule, "the path " + wording(test, false)}
		}})
	}
	return why, misses
}

func missedRoutes(matcher *plan.PathMatcher, winner *plan.RouteRule, r *Request, path []byte) (why string, misses []nearMiss) {
	for i := range matcher.Routes {
		rule := &matcher.Routes[i]
		var whys []func() string
		nearness := 0
		for j := range rule.Matches {
			match := &rule.Matches[j]
			c := compileConditions(match)
			switch {
			case match.Audience != nil:
				whys = append(whys, func() string { return "it is for some clients of a mesh" })
			case c.fit(r, path):
				if rule == winner {
					return c.met(), misses
				}
			case c.path.fits(path):
				whys, nearness = append(whys, func() string { return c.unmetField(r, path) }), len(path)+1
			default:
				whys = append(whys, func() string { return "the path " + wording(match.Path, false) })
				nearness = max(nearness, sharedStart(c.path.start(), string(path)))
			}
		}
		misses = append(misses, nearMiss{i, nearness, func() Miss { return Miss{fmt.Sprint("priority ", rule.Priority), joinWhys(whys)} }})
	}
	return "no route rule matches", misses
}

func joinWhys(whys []func() string) string {
	const most = 4
	var texts []string
	for _, why := range whys[:min(len(whys), most)] {
		texts = append(texts, why())
	}
	if len(whys) > most {
		texts = append(texts, fmt.Sprintf("nor do its %d other matches fit", len(whys)-most))
	}
	return cmp.Or(strings.Join(texts, "; "), "it has no match rule")
}

// met words conditions that all hold.
func (c *conditions) met() string {
	var texts []string
	if c.path.Kind != plan.MatchAny {
		texts = append(texts, "the path "+wording(c.path.TextMatch, true))
	}
	for _, test := range c.headers {
		texts = append(texts, test.wording("header", true))
	}
	for _, test := range c.query {
		texts = append(texts, test.wording("parameter", true))
	}
	return cmp.Or(strings.Join(texts, ", and "), "it matches every request")
}

// unmetField words the first condition on a header or a parameter that fails.
func (c *conditions) unmetField(r *Request, path []byte) string {
	for i, test := range c.headers {
		if alone := (conditions{headers: c.headers[i : i+1]}); !alone.fit(r, path) {
			return test.unmet("header", (&fieldTest{name: test.name, header: test.header}).fitsHeader(r))
		}
	}
	for i, test := range c.query {
		if alone := (conditions{query: c.query[i : i+1]}); !alone.fit(r, path) {
			return test.unmet("parameter", (&fieldTest{name: test.name}).fitsQuery(r.Target[len(path):]))
		}
	}
	return ""
}

func (t *fieldTest) unmet(noun string, present bool) string {
	switch {
	case !present:
		return fmt.Sprintf("the %s %s is absent", noun, t.name)
	case t.invert:
		return t.wording(noun, false) + ", which the rule inverts"
	}
	return t.wording(noun, false)
}

func (t *fieldTest) wording(noun string, met bool) string {
	return fmt.Sprintf("the %s %s %s", noun, t.name, wording(t.value.TextMatch, met != t.invert))
}

// verbs say that text fits a kind of match, and that it doesn't.
var verbs = map[plan.MatchKind][2]string{
	plan.MatchAny:      {"is present", "is absent"},
	plan.MatchExact:    {"is", "isn't"},
	plan.MatchPrefix:   {"starts with", "doesn't start with"},
	plan.MatchSuffix:   {"ends with", "doesn't end with"},
	plan.MatchRegex:    {"matches the expression", "doesn't match the expression"},
	plan.MatchTemplate: {"fits the template", "doesn't fit the template"},
	plan.MatchRange:    {"is a number from", "isn't a number from"},
}

func wording(match plan.TextMatch, fits bool) string {
	verb := verbs[match.Kind][0]
	if !fits {
		verb = verbs[match.Kind][1]
	}
	switch {
	case match.Kind == plan.MatchAny:
		return verb
	case match.Kind == plan.MatchRange:
		return fmt.Sprintf("%s %d to below %d", verb, match.Start, match.End)
	case match.IgnoreCase:
		return fmt.Sprintf("%s %.200q in any case", verb, match.Text)
	}
	return fmt.Sprintf("%s %.200q", verb, match.Text)
}
