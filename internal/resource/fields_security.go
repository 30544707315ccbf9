package resource

import "math"

// The treatments of fields, for security policies.

func securityPolicyFields() *fieldTable {
	const ofNetwork = "for a CLOUD_ARMOR_NETWORK policy, which can't be attached"
	return table(
		honour("region"),
		honour("type").note("CLOUD_ARMOR and CLOUD_ARMOR_EDGE can be attached; the others are only stored"),
		honour("advancedOptionsConfig").note("but for STANDARD_WITH_GRAPHQL, which is refused"),
		store("userDefinedFields").note(ofNetwork),
		in("rules",
			honour("priority").within(0, math.MaxInt32).require(),
			honour("action").require(),
			honour("match").note("an expression that needs reCAPTCHA, threat intelligence, Adaptive Protection or address groups is refused"),
			honour("headerAction preconfiguredWafConfig preview"),
			honour("rateLimitOptions redirectOptions").note("but for GOOGLE_RECAPTCHA, which is refused"),
			store("description"),
			store("networkMatch").note(ofNetwork),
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
	return honour("edgeSecurityPolicy securityPolicy").to(SecurityPolicy)
}

func bucketSecurityFields() rows { return honour("edgeSecurityPolicy").to(SecurityPolicy) }

func geoFields() rows { return honour("geoDatabases") }
