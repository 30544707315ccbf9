package compile

import (
	"turnout/internal/plan"
	"turnout/internal/resource"
	"turnout/internal/resource/turnoutpb"
)

func (s *serviceUnit) checkIAP() {}

func (u *unit) checkOIDC(*turnoutpb.Oidc) {}

func (m *urlMapUnit) iapOf(*resource.Resource) *plan.IAP { return nil }

func (r *Result) readersOfIAP(*resource.Set, []resource.Change) []resource.Key { return nil }
