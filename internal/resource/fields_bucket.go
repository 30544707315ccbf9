package resource

// The treatments of fields, for backend buckets.

func backendBucketFields() *fieldTable {
	return table(
		honour("region"),
		store("bucketName").require(),
		store("compressionMode customResponseHeaders loadBalancingScheme"),
		store("params"),
		output("usedBy"),
		bucketCDNFields(),
		bucketSecurityFields(),
	)
}

func bucketSettingsFields() rows { return refuse("buckets", "serving backend buckets") }
