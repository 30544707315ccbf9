package native

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"turnout/internal/api"
	"turnout/internal/api/door"
	"turnout/internal/manifest"
	"turnout/internal/resource"
)

// readOnly returns why the caller can't change a resource, or "". The resource may be nil.
func (c call) readOnly(r *resource.Resource) string {
	if r == nil {
		return "It is not a resource of its own."
	}
	cluster, ofCluster := r.Manager.Cluster()
	switch {
	case c.ServesFiles && r.Manager == resource.Files:
		return fmt.Sprintf("It comes from the server's file %s: change it there, and send the server SIGHUP.", r.Origin)
	case ofCluster:
		return fmt.Sprintf("The Kubernetes cluster %s manages it: change it there.", cluster)
	case r.HasAgent():
		return "Its agent registers it: change the agent's flags."
	case r.Manager == resource.GroupManager:
		return "Its instance group manager makes it: change that."
	case !c.Caller.Edits(r.Key) && r.Key.Kind.IsOperators():
		return "Changing it takes an admin's token for all projects."
	case !c.Caller.Edits(r.Key):
		return "Changing it takes the editor role in project " + r.Key.Project + "."
	}
	return ""
}

func (c call) part(r *resource.Resource) api.Part {
	return api.Part{Path: r.Key.Path(), Kind: r.Key.Kind.Name, Summary: summary(r), Manager: string(r.Manager), Revision: r.Revision, ReadOnly: c.readOnly(r)}
}

func (c call) queriedResource(set *resource.Set) (*resource.Resource, error) {
	path := c.queriedID().Path()
	if r := set.Follow(path); r != nil && c.shows(r.Key) {
		return r, nil
	}
	return nil, door.NotFound(path)
}

// listParts answers with a resource and all the stored ones that it leads to, from front to back.
func listParts(c call) error {
	set := c.Control.Current().Set
	root, err := c.queriedResource(set)
	if err != nil {
		return err
	}
	found, seen := []*resource.Resource{root}, map[resource.Key]bool{root.Key: true}
	for i := 0; i < len(found); i++ {
		for key := range found[i].Uses() {
			if r := set.Stored(key); r != nil && !seen[key] && c.Caller.Sees(key) {
				found, seen[key] = append(found, r), true
			}
		}
	}
	slices.SortFunc(found[1:], func(a, b *resource.Resource) int {
		return cmp.Or(slices.Index(resource.Kinds, a.Key.Kind)-slices.Index(resource.Kinds, b.Key.Kind), strings.Compare(a.Key.Path(), b.Key.Path()))
	})
	parts := make([]api.Part, len(found))
	for i, r := range found {
		parts[i] = c.part(r)
	}
	return door.Reply(c.Call, parts)
}

func showSource(c call) error {
	r, err := c.queriedResource(c.Control.Current().Set)
	if err != nil {
		return err
	}
	text, err := asYAML(r)
	if err != nil {
		return err
	}
	return door.Reply(c.Call, api.Source{Part: c.part(r), Text: text})
}

func asYAML(r *resource.Resource) (string, error) {
	document, err := manifest.Export(r)
	if err != nil {
		return "", err
	}
	return manifest.ToYAML(document)
}
