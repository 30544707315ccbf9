package gce

import (
	"cloud.google.com/go/compute/apiv1/computepb"

	"turnout/internal/resource"
)

func showIAP(*resource.Resource, *computepb.BackendService) {}
