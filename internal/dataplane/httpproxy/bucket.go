package httpproxy

import "turnout/internal/plan"

// bucketParts is what the buckets of all sites share.
type bucketParts struct{}

func (*bucketParts) close() {}

// end returns the last handler of a target's chain.
func (b routeBuilder) end(*plan.Target) handler { return forward }
