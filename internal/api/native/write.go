package native

import (
	"cmp"
	"maps"
	"net/http"
	"slices"

	"github.com/aymanbagabas/go-udiff"

	"turnout/internal/access"
	"turnout/internal/api"
	"turnout/internal/api/door"
	"turnout/internal/control"
	"turnout/internal/manifest"
	"turnout/internal/resource"
)

func (c call) parse(files []manifest.File) *manifest.Manifest {
	return manifest.ParseInto(manifest.Defaults{Project: c.project, Zone: cmp.Or(c.Request.URL.Query().Get("zone"), c.Zone)}, files)
}

func checkSetName(name string) error {
	if err := resource.CheckName(name); name != "" && err != nil {
		return door.Invalid("set: %v", err)
	}
	return nil
}

func apply(c call) error {
	request, err := door.Decode[api.Apply](c.Call, MaxBody)
	if err = cmp.Or(err, checkSetName(request.Set)); err != nil {
		return err
	}
	if len(request.Files) == 0 {
		return door.Invalid("files: is required: give at least one")
	}
	files, manager := c.parse(request.Files), resource.ApplySet(request.Set)
	return c.commit(control.Request{Summary: string(manager), Locate: files.Locate, Edit: func(draft *resource.Draft) error {
		if err := files.Stage(draft, manager); err != nil {
			return err
		}
		// This comes first, since the rest tells what exists.
		if err := c.RequireEdit(draft.Keys()); err != nil {
			return err
		}
		if request.Set == "" && !request.Prune && !request.OwnOnly {
			draft.KeepManagers()
		} else {
			c.reportTakeovers(draft, manager, request.OwnOnly)
		}
		projects := map[string]bool{}
		for _, key := range draft.Keys() {
			projects[key.Project] = true
		}
		if c.project != "" && !projects[c.project] && slices.ContainsFunc(draft.Keys(), func(key resource.Key) bool { return key.Project != "" }) {
			draft.Report(resource.Problems{{Reason: resource.Warning, Message: "no resource goes into project " + c.project + ", since each names its own"}})
		}
		if !request.Prune {
			return nil
		}
		return c.prune(draft, manager, projects)
	}})
}

// prune deletes the rest of a set in some projects or, if there are none, in the call's.
func (c call) prune(draft *resource.Draft, manager resource.Manager, projects map[string]bool) error {
	if len(projects) == 0 {
		project := cmp.Or(c.project, resource.DefaultProject)
		// The answer must not depend on what the project holds.
		if err := c.Require(access.Editor, project); err != nil {
			return err
		}
		projects[project] = true
	}
	draft.Prune(func(r *resource.Resource) bool { return r.Manager == manager && projects[r.Key.Project] })
	return nil
}

// reportTakeovers warns of, or refuses, each resource that an apply takes from another manager.
func (c call) reportTakeovers(draft *resource.Draft, manager resource.Manager, refuse bool) {
	for _, key := range draft.Keys() {
		report := resource.Report{Key: key}
		switch old := draft.Base().Stored(key); {
		case old == nil || old.Manager == manager:
		case refuse:
			report.Refuse("", "exists, and is managed by %s: choose another name", old.Manager)
		case !c.ServesFiles || old.Manager != resource.Files:
			report.Warn("", "was managed by %s, and now belongs to %s", old.Manager, manager)
		}
		draft.Report(report.Problems)
	}
}

func remove(c call) error {
	request, err := door.Decode[api.Delete](c.Call, MaxBody)
	if err = cmp.Or(err, checkSetName(request.Set)); err != nil {
		return err
	}
	keys, err := c.parse(request.Files).Keys()
	if err != nil {
		return err
	}
	for _, path := range request.Paths {
		key, err := resource.ParsePath(path)
		if err != nil {
			return door.Invalid("paths: %v", err)
		}
		keys = append(keys, key)
	}
	if err := c.RequireEdit(keys); err != nil {
		return err
	}
	return c.commit(control.Request{Summary: "delete", Edit: func(draft *resource.Draft) error {
		for _, key := range keys {
			if draft.Base().Get(key) == nil && !request.IgnoreMissing {
				return door.NotFound(key.Path())
			}
			draft.Delete(key)
		}
		if request.Set == "" {
			return nil
		}
		return c.removeSet(draft, request)
	}})
}

// removeSet works in one project, since those of several may have a set's name by chance.
func (c call) removeSet(draft *resource.Draft, request api.Delete) error {
	projects := map[string]bool{}
	draft.Prune(func(r *resource.Resource) bool {
		member := r.Manager == resource.ApplySet(request.Set) && c.shows(r.Key)
		if member {
			projects[r.Key.Project] = true
		}
		return member
	})
	if len(projects) == 0 && !request.IgnoreMissing {
		return door.Errorf(http.StatusNotFound, string(resource.NotFound), "no resource is in the set %q", request.Set)
	}
	if delete(projects, ""); len(projects) > 1 {
		return door.Invalid("the set %q is ambiguous: give --project %s", request.Set, resource.OneOf(slices.Sorted(maps.Keys(projects))))
	}
	return nil
}

// commit writes a request, waits for it to serve, and answers with what it did.
func (c call) commit(request control.Request) error {
	outcome, err := c.Write(request)
	if err != nil {
		return err
	}
	result := api.Result{Revision: outcome.After.Revision, DryRun: c.DryRun, Changes: []api.Change{}}
	// The write may have freed an address for another project's object.
	hidden := func(key resource.Key) bool {
		return key.Kind != nil && key.Kind.Family == resource.Object && !c.Caller.Sees(key)
	}
	for _, warning := range outcome.Warnings {
		if !hidden(warning.Key) {
			result.Warnings = append(result.Warnings, warning.String())
		}
	}
	for _, change := range outcome.Changes {
		if hidden(change.Key) {
			continue
		}
		shown, err := showChange(change.Key, outcome.Before.Set.Stored(change.Key), change.Resource, c.diff)
		if err != nil {
			return err
		}
		result.Changes = append(result.Changes, shown)
	}
	if c.DryRun {
		result.Revision = outcome.Before.Revision
	} else if err := c.Node.Await(c.Request.Context(), outcome.Goal()); err != nil {
		result.NotServing = err.Error()
	}
	return door.Reply(c.Call, result)
}

// showChange words the step between two versions, either of which may be nil.
func showChange(key resource.Key, old, next *resource.Resource, withDiff bool) (api.Change, error) {
	change := api.Change{Action: control.Verb(old, next), Path: key.Path()}
	if !withDiff || change.Action == "adopt" || key.Kind.Family == resource.Private {
		return change, nil
	}
	var texts [2]string
	for i, r := range []*resource.Resource{old, next} {
		if r == nil {
			continue
		}
		var err error
		if texts[i], err = asYAML(r); err != nil {
			return change, err
		}
	}
	if texts[0] == texts[1] {
		texts[1] += "# a secret changes\n"
	}
	change.Diff = udiff.Unified("old/"+change.Path, "new/"+change.Path, texts[0], texts[1])
	return change, nil
}
