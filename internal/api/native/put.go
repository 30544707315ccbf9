package native

import (
	"net/http"
	"slices"

	"turnout/internal/api"
	"turnout/internal/api/door"
	"turnout/internal/control"
	"turnout/internal/manifest"
	"turnout/internal/resource"
)

func put(c call) error {
	request, err := door.Decode[api.Put](c.Call, MaxBody)
	if err != nil {
		return err
	}
	if len(request.Document) == 0 {
		return door.Invalid("document: is required: give a resource")
	}
	document := c.parse([]manifest.File{{Name: "document.json", Content: request.Document}})
	key, err := onlyKey(document, "document")
	if err != nil {
		return err
	}
	return c.replace(key, document, request.Revision, withoutPlaces)
}

// edit is put for text that a person wrote.
func edit(c call) error {
	request, err := door.Decode[api.Edit](c.Call, MaxBody)
	if err != nil {
		return err
	}
	want, err := resource.ParsePath(request.Path)
	if err != nil {
		return door.Invalid("path: %v", err)
	}
	document := manifest.ParseInto(manifest.Defaults{Project: want.Project, Zone: c.Zone}, []manifest.File{{Name: want.Name + ".yaml", Content: []byte(request.Text)}})
	key, err := onlyKey(document, "text")
	if err != nil {
		return err
	} else if key != want {
		return door.Invalid("the text is of %.300s, and not of %.300s: an edit can't change a resource's kind, name, project or scope", key.Path(), want.Path())
	}
	return c.replace(key, document, request.Revision, document.Locate)
}

func onlyKey(document *manifest.Manifest, field string) (resource.Key, error) {
	keys, err := document.Keys()
	if err != nil {
		return resource.Key{}, err
	} else if len(keys) != 1 {
		return resource.Key{}, door.Invalid("%s: holds %d resources: give one", field, len(keys))
	}
	return keys[0], nil
}

// replace writes a document in place of one revision of its resource, or of none for 0.
func (c call) replace(key resource.Key, document *manifest.Manifest, revision int64, locate func(resource.Problems) resource.Problems) error {
	if err := c.RequireEdit([]resource.Key{key}); err != nil {
		return err
	}
	verb := "update "
	if revision == 0 {
		verb = "create "
	}
	return c.commit(control.Request{Summary: verb + key.String(), Locate: locate, Edit: func(draft *resource.Draft) error {
		switch old := draft.Base().Get(key); {
		case old != nil && revision == 0:
			return door.AlreadyExists(key.Path())
		case old == nil && revision != 0:
			return door.NotFound(key.Path())
		case old != nil && old.Revision != revision:
			return door.Errorf(http.StatusPreconditionFailed, "conditionNotMet", "%v changed in revision %d: read it again", key, old.Revision)
		}
		err := document.Stage(draft, resource.API)
		draft.KeepManagers()
		return err
	}})
}

// withoutPlaces is for a document that a program wrote, whose lines tell its user nothing.
func withoutPlaces(problems resource.Problems) resource.Problems {
	problems = slices.Clone(problems)
	for i := range problems {
		problems[i].File, problems[i].Line = "", 0
	}
	return problems
}
