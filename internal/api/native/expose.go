package native

import (
	"net/http"

	"turnout/internal/api"
	"turnout/internal/api/door"
	"turnout/internal/control"
	"turnout/internal/expose"
	"turnout/internal/resource"
)

// exposeBalancer only creates, where `turnout expose` also replaces: a form doesn't show what it would overwrite.
func exposeBalancer(c call) error {
	request, err := door.Decode[api.Exposure](c.Call, mostFormBytes)
	if err != nil {
		return err
	}
	balancer, err := expose.New(request, expose.Labels{Name: "the name", Listen: "the address to listen on", HealthPath: "the health check's path"})
	if err != nil {
		return door.Invalid("%v", err)
	}
	files, err := balancer.Files(c.project)
	if err != nil {
		return err
	}
	documents := c.parse(files)
	keys, err := documents.Keys()
	if err != nil {
		return err
	} else if err := c.RequireEdit(keys); err != nil {
		return err
	}
	return c.commit(control.Request{Summary: "create the balancer " + balancer.Name, Locate: withoutPlaces, Edit: func(draft *resource.Draft) error {
		for _, key := range keys {
			if draft.Base().Get(key) != nil {
				return door.Errorf(http.StatusConflict, "alreadyExists", "%v already exists: choose another name", key)
			}
		}
		return documents.Stage(draft, resource.ApplySet(balancer.Set()))
	}})
}

// mostFormBytes limits the body of a request that holds no file.
const mostFormBytes = 1 << 20
