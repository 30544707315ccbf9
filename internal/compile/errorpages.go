package compile

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"cloud.google.com/go/compute/apiv1/computepb"

	"turnout/internal/http1"
	"turnout/internal/plan"
)

type errorPolicy = located[*computepb.CustomErrorResponsePolicy]

// errorPages flattens the policies of a level and of those around it, the innermost first.
func (m *urlMapUnit) errorPages(policies []errorPolicy) []plan.ErrorPage {
	if len(policies) == 0 {
		return nil
	}
	return once(&m.layers.pages, policies[0].value, func() []plan.ErrorPage {
		return slices.Concat(m.ownErrorPages(policies), m.errorPages(policies[1:]))
	})
}

func (m *urlMapUnit) ownErrorPages(policies []errorPolicy) []plan.ErrorPage {
	field, spec := policies[0].field, policies[0].value
	if !says(spec) {
		return nil
	}
	m.needs(field, func(p *product) bool { return p.atEdge() && p.managed() })
	if spec.GetErrorService() != "" {
		m.service(field+".errorService", spec.GetErrorService())
	}
	var target plan.Target
	if i := slices.IndexFunc(policies, func(p errorPolicy) bool { return p.value.GetErrorService() != "" }); i < 0 {
		m.Refuse(field+".errorService", "is required, since no level around this one has it: name the bucket or service that has the pages")
	} else {
		m.equip(&target, policies[i].value.GetErrorService(), nil)
	}

	var pages []plan.ErrorPage
	seen := map[string]bool{}
	for i, rule := range spec.ErrorResponseRules {
		field := item(field+".errorResponseRules", i)
		m.checkErrorRule(field, rule)
		for j, code := range rule.MatchResponseCodes {
			page := plan.ErrorPage{Target: target, Path: rule.GetPath(), Status: int(rule.GetOverrideResponseCode())}
			page.First, page.Last = errorStatuses(code)
			switch field := item(field+".matchResponseCodes", j); {
			case page.First == 0:
				m.Refuse(field, "%.80q is not an error status: use a number from 400 to 599, 4xx or 5xx", code)
			case seen[code]:
				m.Refuse(field, "%s is already in a rule of this policy: remove one of the two", code)
			}
			pages, seen[code] = append(pages, page), true
		}
	}
	// One status wins over its class.
	slices.SortStableFunc(pages, func(a, b plan.ErrorPage) int { return cmp.Compare(a.Last-a.First, b.Last-b.First) })
	return pages
}

func (u *unit) checkErrorRule(field string, rule *computepb.CustomErrorResponsePolicyCustomErrorResponseRule) {
	const longestPath = 1024
	if len(rule.MatchResponseCodes) == 0 {
		u.Refuse(field+".matchResponseCodes", "is required: add it")
	}
	if path := rule.GetPath(); !http1.IsTarget([]byte(path)) || !isVisibleASCII(path) || strings.HasSuffix(path, "/") || len(path) > longestPath {
		u.Refuse(field+".path", "%.80q is not the path of a page: write one such as /errors/404.html, percent-encoded, of up to %d characters", path, longestPath)
	}
	switch status := rule.GetOverrideResponseCode(); {
	case status != 0 && (status < 200 || status > 599):
		u.Refuse(field+".overrideResponseCode", "%d is out of range: use 200 to 599", status)
	case status == 204 || status == 205 || status == 304:
		u.Refuse(field+".overrideResponseCode", "a response with status %d can't carry a page: use another", status)
	}
}

// errorStatuses returns the range that a code stands for, or zeros.
func errorStatuses(code string) (first, last int) {
	switch status, _ := strconv.Atoi(code); {
	case code == "4xx":
		return 400, 499
	case code == "5xx":
		return 500, 599
	case len(code) == 3 && status >= 400 && status <= 599:
		return status, status
	}
	return 0, 0
}
