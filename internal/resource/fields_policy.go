package resource

import "slices"

// The treatments of what a URL map does to a request on its way, at every level.

// routePolicyRows lie inside a route action.
func routePolicyRows() rows {
	return slices.Concat(
		honour("timeout").note("it counts from the start of the request, not from its end"),
		honour("retryPolicy corsPolicy faultInjectionPolicy"),
		in("requestMirrorPolicy", honour("backendService").to(BackendService).require(), honour("mirrorPercent")),
		in("cachePolicy", honour("cacheMode cacheBypassRequestHeaderNames cacheKeyPolicy clientTtl defaultTtl maxTtl"),
			honour("negativeCaching negativeCachingPolicy requestCoalescing serveWhileStale")),
	)
}

func headerActionRows() rows { return honour("headerAction") }

func errorPolicyRows(name string) rows {
	return in(name,
		honour("errorResponseRules"),
		honour("errorService").to(BackendService, BackendBucket),
	)
}
