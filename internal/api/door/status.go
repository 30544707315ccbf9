package door

import (
	"cmp"
	"net/http"

	"turnout/internal/api"
	"turnout/internal/resource"
)

// WithStatuses returns a door whose refusals also name their google.rpc.Code,
// as those of Compute's sister APIs do.
func (d *Door) WithStatuses() *Door {
	sister := *d
	sister.statuses = true
	return &sister
}

var statuses = map[int]string{
	http.StatusUnauthorized:        "UNAUTHENTICATED",
	http.StatusForbidden:           "PERMISSION_DENIED",
	http.StatusNotFound:            "NOT_FOUND",
	http.StatusConflict:            "ALREADY_EXISTS",
	http.StatusServiceUnavailable:  "UNAVAILABLE",
	http.StatusInsufficientStorage: "RESOURCE_EXHAUSTED",
}

func statusOf(refusal *api.Error) string {
	if Reason(refusal) == string(resource.InUse) {
		return "FAILED_PRECONDITION"
	}
	if Reason(refusal) == "aborted" {
		return "ABORTED"
	}
	return cmp.Or(statuses[refusal.Code], "INVALID_ARGUMENT")
}
