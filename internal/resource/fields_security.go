package resource

import "math"

// The treatments of fields, for security policies.

func securityPolicyFields() *fieldTable {
	return table(
		honour("region"),
		store("type advancedOptionsConfig userDefinedFields"),
		in("rules",
			store("priority").within(0, math.MaxInt32).require(),
			store("action").require(),
			store("description headerAction match networkMatch preconfiguredWafConfig preview rateLimitOptions redirectOptions"),
			output("kind"),
		),
		store("labels"),
		output("fingerprint labelFingerprint"),
		refuse("adaptiveProtectionConfig ddosProtectionConfig", "Google's DDoS protection"),
		refuse("recaptchaOptionsConfig", "reCAPTCHA"),
		refuse("associations parent shortName", "an organization's security policies"),
	)
}

func serviceSecurityFields() rows {
	return refuse("edgeSecurityPolicy securityPolicy", "security policies")
}

func bucketSecurityFields() rows { return refuse("edgeSecurityPolicy", "security policies") }

func geoFields() rows { return refuse("geoDatabases", "data on where addresses are") }
