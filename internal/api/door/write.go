package door

import (
	"net/http"
	"time"

	"turnout/internal/access"
	"turnout/internal/control"
	"turnout/internal/resource"
)

// Write commits a request, if the caller may make every change in it.
func (c *Call) Write(request control.Request) (*control.Outcome, error) {
	edit := request.Edit
	request.Edit = func(draft *resource.Draft) error {
		if err := edit(draft); err != nil {
			return err
		}
		// This comes before validation, whose messages tell what exists.
		if err := c.RequireEdit(draft.Keys()); err != nil {
			return err
		}
		draft.ProtectClusters()
		return nil
	}
	return c.WriteGuarded(request)
}

// WriteGuarded is Write for a handler that has checked which resources the
// caller may write. It still refuses what only an operator may put in them.
func (c *Call) WriteGuarded(request control.Request) (*control.Outcome, error) {
	if !c.Caller.IsOperator() {
		own, err := access.OwnRanges()
		if err != nil {
			return nil, err
		}
		request.Admit = func(outcome *control.Outcome) resource.Problems { return access.Guard(outcome, own) }
	}
	return c.WriteUnchecked(request)
}

// RequireEdit refuses a caller who may not write all of some resources.
func (c *Call) RequireEdit(keys []resource.Key) error {
	for _, key := range keys {
		if key.Kind == resource.Invalidations {
			key = resource.Key{Project: key.Name, Kind: resource.URLMap}
		}
		if !c.Caller.Edits(key) {
			role, project := access.Editor, key.Project
			if key.Kind.IsOperators() {
				role, project = access.Admin, ""
			}
			return Errorf(http.StatusForbidden, "forbidden", "changing a resource of kind %s: %s", key.Kind.Name, c.Caller.Lacks(role, project))
		}
	}
	return nil
}

// WriteUnchecked is Write for a handler that has checked the caller's rights itself.
func (c *Call) WriteUnchecked(request control.Request) (*control.Outcome, error) {
	edit := request.Edit
	request.Author, request.Edit = c.Caller.Name, func(draft *resource.Draft) error {
		if c.ServesFiles {
			draft.ProtectFiles()
		}
		return edit(draft)
	}
	if c.DryRun {
		return c.Control.Current().Try(request, time.Now())
	}
	outcome, err := c.Control.Write(c.Request.Context(), request)
	// A cluster repeats its report for as long as it runs.
	if err == nil && (len(outcome.Changes) > 0 || c.Caller.Role != access.Cluster) {
		c.Audit.Record(*c.audit, outcome)
		c.audit = nil
	}
	return outcome, err
}

// Record audits a call that has changed something other than resources.
func (c *Call) Record() {
	c.Audit.Record(*c.audit, nil)
	c.audit = nil
}
