package resource

import (
	"math"
	"slices"
)

// The treatments of a URL map's fields.

func urlMapFields() *fieldTable {
	defaults := func() rows {
		return slices.Concat(actionRows("defaultService", "defaultRouteAction", "defaultUrlRedirect"),
			headerActionRows(), errorPolicyRows("defaultCustomErrorResponsePolicy"))
	}
	rule := func() rows {
		return slices.Concat(actionRows("service", "routeAction", "urlRedirect"), errorPolicyRows("customErrorResponsePolicy"))
	}
	return table(
		defaults(),
		honour("region"),
		output("fingerprint"),
		in("tests",
			honour("host path").require(),
			honour("expectedOutputUrl expectedRedirectResponseCode"),
			honour("service").to(BackendService, BackendBucket),
			in("headers", honour("name").require(), honour("value")),
			store("description"),
		),
		in("hostRules", honour("hosts pathMatcher").require(), store("description")),
		in("pathMatchers",
			defaults(),
			honour("name").require(),
			store("description"),
			in("pathRules", rule(), honour("paths").require()),
			in("routeRules",
				rule(),
				headerActionRows(),
				honour("priority").within(0, math.MaxInt32),
				store("description"),
				in("matchRules", matchRows()),
			),
		),
	)
}

func matchRows() rows {
	return slices.Concat(
		honour("prefixMatch fullPathMatch regexMatch pathTemplateMatch ignoreCase"),
		in("headerMatches", honour("headerName").require(), honour("exactMatch prefixMatch suffixMatch regexMatch presentMatch rangeMatch invertMatch")),
		in("queryParameterMatches", honour("name").require(), honour("exactMatch regexMatch presentMatch")),
		honour("metadataFilters").note(meshNote),
	)
}

// actionRows are the fields that every level of a map has, under its own names.
func actionRows(service, routeAction, redirect string) rows {
	return slices.Concat(
		honour(service).to(BackendService, BackendBucket),
		in(redirect, honour("hostRedirect httpsRedirect pathRedirect prefixRedirect redirectResponseCode stripQuery")),
		in(routeAction,
			in("urlRewrite",
				honour("hostRewrite pathPrefixRewrite pathTemplateRewrite"),
				in("regexRewrite", honour("pathPattern pathSubstitution").require()),
			),
			in("weightedBackendServices",
				honour("backendService").to(BackendService).require(),
				honour("weight").within(0, 1000),
				headerActionRows(),
			),
			honour("maxStreamDuration").note(meshNote),
			routePolicyRows(),
		),
	)
}
