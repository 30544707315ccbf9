package resource

import "slices"

// The treatments of fields, for the cache.

func serviceCDNFields() rows {
	return slices.Concat(store("cdnPolicy"), refuse("enableCDN signedUrlKeys", "caching"))
}

func bucketCDNFields() rows {
	return slices.Concat(store("cdnPolicy"), refuse("enableCdn signedUrlKeys", "caching"))
}
