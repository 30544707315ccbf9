package resource

// The treatments of fields, for backend buckets.

func backendBucketFields() *fieldTable {
	return table(
		honour("region"),
		honour("bucketName").require().note("the Settings' buckets say where it leads"),
		honour("compressionMode customResponseHeaders loadBalancingScheme"),
		store("params"),
		output("usedBy"),
		bucketCDNFields(),
		bucketSecurityFields(),
	)
}

func bucketSettingsFields() rows {
	return in("buckets",
		in("roots",
			honour("name").require(),
			honour("directory endpoint region accessKeyId trustedCa virtualHosted"),
			honour("secretAccessKey").secret("name", "accessKeyId"),
		),
		in("grants", honour("bucketNames projects root").require(), honour("mainPageSuffix notFoundPage")),
	)
}
