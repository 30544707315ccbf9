package plan

import (
	"iter"
	"strconv"
)

// RouteName tells an action from the others of its Routes, from one revision to the next.
type RouteName struct {
	// Matcher is empty for the map's own default.
	Matcher string
	// Rule is a path as its rule has it, a route rule's priority, or empty for a default.
	Rule string
}

// NameRoute takes nil for each part that a request didn't match.
func NameRoute(matcher *PathMatcher, rule *PathRule, route *RouteRule) (name RouteName) {
	if matcher != nil {
		name.Matcher = matcher.Name
	}
	switch {
	case route != nil:
		name.Rule = strconv.Itoa(int(route.Priority))
	case rule != nil && rule.Prefix:
		name.Rule = rule.Path + "*"
	case rule != nil:
		name.Rule = rule.Path
	}
	return name
}

// Actions yields each action once: a matcher's rules and then its default, and last the map's default.
func (r *Routes) Actions() iter.Seq2[RouteName, *Action] {
	return func(yield func(RouteName, *Action) bool) {
		seen := map[*PathMatcher]bool{}
		for _, host := range r.Hosts {
			if !seen[host.Paths] && !host.Paths.actions(yield) {
				return
			}
			seen[host.Paths] = true
		}
		yield(RouteName{}, &r.Default)
	}
}

func (m *PathMatcher) actions(yield func(RouteName, *Action) bool) bool {
	for i := range m.Rules {
		if !yield(NameRoute(m, &m.Rules[i], nil), &m.Rules[i].Action) {
			return false
		}
	}
	for i := range m.Routes {
		if !yield(NameRoute(m, nil, &m.Routes[i]), &m.Routes[i].Action) {
			return false
		}
	}
	return yield(NameRoute(m, nil, nil), &m.Default)
}
