package compile

import (
	"slices"

	"turnout/internal/plan"
	"turnout/internal/resource"
	"turnout/internal/resource/turnoutpb"
)

// mostApplicationServices lets one query for traffic name them all.
const mostApplicationServices = 200

func (u *unit) application(spec *turnoutpb.Application_Spec) {
	services := spec.GetBackendServices()
	if len(services) > mostApplicationServices {
		u.Refuse("spec.backendServices", "lists more than %d services: make several applications", mostApplicationServices)
		return
	}
	for i, path := range services {
		if path != "" && slices.Contains(services[:i], path) {
			u.Refuse(item("spec.backendServices", i), "%s is listed twice: remove one", path)
		}
	}
}

// ServicesOf returns the services of an Application, in its own order.
func (r *Result) ServicesOf(application *resource.Resource) (services []plan.ID) {
	for _, path := range application.Spec.(*turnoutpb.Application).GetSpec().GetBackendServices() {
		if object := r.Object(keyOf(plan.ID(path))); object != nil {
			services = append(services, object.Services...)
		} else {
			services = append(services, plan.ID(path))
		}
	}
	return services
}
