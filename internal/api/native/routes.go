// Package native is Turnout's own API, which the command line uses.
package native

import (
	"maps"
	"net/http"
	"strconv"
	"strings"

	"turnout/internal/access"
	"turnout/internal/api"
	"turnout/internal/api/door"
	"turnout/internal/resource"
)

// MaxBody limits the JSON of an apply or a delete, in bytes.
const MaxBody = 64 << 20

// call is a call whose query has been read and allowed.
type call struct {
	*door.Call
	project string // "" for all that the token reaches
	diff    bool
}

// route is a handler, and the role that it takes in the call's project.
type route struct {
	role   access.Role
	handle func(call) error
}

var routes = map[string]route{
	"GET status":                       {access.Viewer, status},
	"GET flows":                        {access.Viewer, listFlows},
	"GET resources":                    {access.Viewer, listResources},
	"GET descriptions":                 {access.Viewer, describe},
	"GET history":                      {access.Viewer, history},
	"GET history/{revision}":           {access.Viewer, showCommit},
	"POST apply":                       {access.Editor, apply},
	"POST put":                         {access.Editor, put},
	"POST delete":                      {access.Editor, remove},
	"POST history/{revision}/rollback": {access.Editor, rollback},
	"GET backup":                       {access.Admin, backup},
	"POST restore":                     {access.Admin, restore},
	"GET nodes":                        {access.Viewer, listNodes},
	"POST nodes/{name}/drain":          {access.Admin, drainNode},
	"POST nodes/{name}/undrain":        {access.Admin, undrainNode},
	"POST nodes/{name}/forget":         {access.Admin, forgetNode},
	"GET xds/clients":                  {access.Viewer, listXDSClients},
	"GET tokens":                       {access.Admin, listTokens},
	"POST tokens":                      {access.Admin, createToken},
	"POST tokens/{name}/revoke":        {access.Admin, revokeToken},
}

func init() {
	for _, more := range []map[string]route{explainRoutes, consoleRoutes, trafficRoutes} {
		maps.Copy(routes, more)
	}
}

// Patterns returns the pattern of every route.
func Patterns() []string {
	var patterns []string
	for name := range routes {
		patterns = append(patterns, pattern(name))
	}
	return patterns
}

func pattern(name string) string { return strings.Replace(name, " ", " "+api.Root, 1) }

// Register adds the routes to a mux.
func Register(mux *http.ServeMux, d *door.Door) {
	for name, r := range routes {
		guard := d.Writes
		if r.role == access.Viewer || strings.HasPrefix(name, http.MethodGet) {
			guard = d.Reads
		}
		mux.Handle(pattern(name), guard(r.serve))
	}
}

func (r route) serve(base *door.Call) (err error) {
	query := base.Request.URL.Query()
	c := call{Call: base, project: query.Get("project")}
	// With no project named, each of the token's own will do.
	project := c.project
	if project == "" && len(c.Caller.Projects) > 0 {
		project = c.Caller.Projects[0]
	}
	if err := c.Require(r.role, project); err != nil {
		return err
	}
	if c.project != "" {
		if err := resource.CheckName(c.project); err != nil {
			return door.Invalid("project: %v", err)
		}
	}
	for name, flag := range map[string]*bool{"dryRun": &c.DryRun, "diff": &c.diff} {
		if query.Has(name) {
			if *flag, err = strconv.ParseBool(query.Get(name)); err != nil {
				return door.Invalid("%s: use true or false", name)
			}
		}
	}
	return r.handle(c)
}

// shows reports whether a resource is one that the call is about, and may see.
func (c call) shows(key resource.Key) bool {
	return c.Caller.Sees(key) && c.showsProject(key.Project)
}

func (c call) showsProject(project string) bool {
	return c.Caller.Has(access.Viewer, project) && (c.project == "" || c.project == project)
}
