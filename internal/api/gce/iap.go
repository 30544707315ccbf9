package gce

import (
	"crypto/sha256"
	"fmt"

	"cloud.google.com/go/compute/apiv1/computepb"

	"turnout/internal/resource"
)

func showIAP(r *resource.Resource, shown *computepb.BackendService) {
	if secret := r.Spec.(*computepb.BackendService).GetIap().GetOauth2ClientSecret(); secret != "" {
		shown.Iap.Oauth2ClientSecretSha256 = new(fmt.Sprintf("%x", sha256.Sum256([]byte(secret))))
	}
}
