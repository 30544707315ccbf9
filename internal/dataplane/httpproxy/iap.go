package httpproxy

import "turnout/internal/plan"

// iapParts is what the gates of all sites share.
type iapParts struct{}

func (b routeBuilder) withIAP(_ *plan.Target, next handler) handler { return next }
