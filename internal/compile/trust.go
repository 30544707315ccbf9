package compile

import (
	"turnout/internal/pki"
	"turnout/internal/plan"
	"turnout/internal/resource/turnoutpb"
)

// trustIn returns the trust of the config that a field refers to, or nil for no
// reference. One that leads nowhere trusts nothing.
func (u *unit) trustIn(field, reference string) *plan.Trust {
	if reference == "" {
		return nil
	}
	if r := u.followInScope(field, reference); r != nil {
		return u.reading(r).trustConfig(r.Spec.(*turnoutpb.TrustConfig))
	}
	return &plan.Trust{}
}

func (u *unit) trustConfig(spec *turnoutpb.TrustConfig) *plan.Trust {
	trust := &plan.Trust{Allowed: u.trusted("allowlistedCertificates", spec.AllowlistedCertificates, false)}
	for i, store := range spec.TrustStores {
		field := item("trustStores", i)
		if i > 0 {
			u.Refuse(field, "a trust config has one trust store: merge them")
			break
		}
		trust.Anchors = u.trusted(field+".trustAnchors", store.TrustAnchors, true)
		trust.Intermediates = u.trusted(field+".intermediateCas", store.IntermediateCas, true)
	}
	if trust.Anchors == nil && trust.Allowed == nil && !u.Refused() {
		u.Warn("trustStores", "has no trust anchor, and no certificate is allowlisted, so none is valid")
	}
	return trust
}

// trusted returns the certificates of a list, in DER. An entry may hold several.
func (u *unit) trusted(list string, entries []*turnoutpb.TrustConfig_Entry, authorities bool) (all []string) {
	for i, entry := range entries {
		field := item(list, i) + ".pemCertificate"
		certificates, err := pki.Certificates(entry.GetPemCertificate())
		if pki.HoldsKey(entry.GetPemCertificate()) {
			u.Refuse(field, "holds a private key, and every viewer can read this field: remove the key")
		} else if err != nil {
			u.Refuse(field, "%v", err)
		}
		for _, certificate := range certificates {
			// Version 1 has no way to say that it is an authority's.
			if authorities && !certificate.IsCA && certificate.Version > 1 {
				u.Refuse(field, "%.100q is not a certificate authority: give its issuer, or list it in allowlistedCertificates", certificate.Subject)
			}
			all = append(all, string(certificate.Raw))
		}
	}
	return all
}

func (u *unit) serverTLSPolicy(spec *turnoutpb.ServerTlsPolicy) *plan.ClientCertificates {
	const trustField = "mtlsPolicy.clientValidationTrustConfig"
	mutual := spec.MtlsPolicy
	clients := &plan.ClientCertificates{
		Required: mutual.GetClientValidationMode() != "ALLOW_INVALID_OR_MISSING_CLIENT_CERT",
		Trust:    u.trustIn(trustField, mutual.GetClientValidationTrustConfig()),
	}
	if mutual == nil {
		u.Refuse("mtlsPolicy", "is required: give it a clientValidationMode")
	} else if mutual.GetClientValidationMode() == "REJECT_INVALID" && mutual.ClientValidationTrustConfig == nil {
		u.Refuse(trustField, "is required with REJECT_INVALID, or no client could connect: name a trustConfig")
	}
	return clients
}

// backendAuthentication returns the trust and the certificate that a config gives its services.
func (u *unit) backendAuthentication(spec *turnoutpb.BackendAuthenticationConfig) (trust *plan.Trust, own *plan.Certificate) {
	if trust = u.trustIn("trustConfig", spec.GetTrustConfig()); trust == nil {
		trust = &plan.Trust{}
	}
	if trust.PublicRoots = spec.GetWellKnownRoots() == "PUBLIC_ROOTS"; !trust.PublicRoots && spec.TrustConfig == nil {
		u.Refuse("trustConfig", "is required, unless wellKnownRoots is PUBLIC_ROOTS: name a trustConfig")
	}
	if r := u.followInScope("clientCertificate", spec.GetClientCertificate()); r != nil {
		if own = new(certificateOf(r)); !isForClients(r) {
			u.Refuse("clientCertificate", "%v is for servers: give it scope CLIENT_AUTH", r.Key)
		}
	}
	return trust, own
}

// checkTrustedCA checks the PEM, which may be nil, that verifies a server in the Settings.
func (u *unit) checkTrustedCA(field string, text *string) {
	if text == nil {
		return
	}
	if pki.HoldsKey(*text) {
		u.Refuse(field, "holds a private key: give only the certificate")
	} else if _, err := pki.Certificates(*text); err != nil {
		u.Refuse(field, "%v", err)
	}
}
