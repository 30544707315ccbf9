package httpproxy

import "turnout/internal/plan"

// securityParts is what the policies of all sites share.
type securityParts struct{}

// verdicts are what policies made of a request.
type verdicts struct{}

func (b routeBuilder) withSecurity(_ *plan.SecurityPolicy, _ *plan.Target, next handler) handler {
	return next
}
