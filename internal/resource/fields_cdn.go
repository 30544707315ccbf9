package resource

import "slices"

// The treatments of fields, for the cache.

func cdnFields(enable string) rows {
	return slices.Concat(
		honour(enable),
		in("cdnPolicy",
			honour("cacheMode"),
			honour("bypassCacheOnRequestHeaders cacheKeyPolicy clientTtl defaultTtl maxTtl negativeCaching negativeCachingPolicy"),
			honour("requestCoalescing serveWhileStale signedUrlCacheMaxAgeSec"),
			output("signedUrlKeyNames"),
		),
		honour("signedUrlKeys").secret(),
	)
}

func serviceCDNFields() rows { return cdnFields("enableCDN") }

func bucketCDNFields() rows { return cdnFields("enableCdn") }
