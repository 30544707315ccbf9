package resource

import "slices"

// The treatments of fields, for the Identity-Aware Proxy.

func serviceIAPFields() rows {
	return slices.Concat(
		in("iap",
			refuse("enabled oauth2ClientId oauth2ClientSecret", "the Identity-Aware Proxy"),
			output("oauth2ClientSecretSha256"),
		),
		refuse("iapPolicy", "the Identity-Aware Proxy"),
	)
}

func oidcFields() rows { return refuse("oidc", "the Identity-Aware Proxy") }
