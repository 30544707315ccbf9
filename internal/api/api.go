// Package api holds the messages of Turnout's own HTTP API, and a client for it.
// The handlers are in the packages below it.
package api

import (
	"cmp"
	"encoding/json"
	"strings"
	"time"

	"turnout/internal/manifest"
)

// DefaultAddress is where the API listens unless told otherwise.
const DefaultAddress = "127.0.0.1:7070"

// Where the APIs lie on a server.
const (
	ComputeRoot = "/compute/v1/"
	Root        = "/turnout/v1/"
)

// SisterRoot returns where one of Compute's sister APIs lies, such as "networkservices".
func SisterRoot(name string) string { return "/" + name + "/v1/" }

// Error is a refusal or a failure of any API, in Google's shape.
type Error struct {
	Code    int           `json:"code"`
	Message string        `json:"message"`
	Errors  []ErrorDetail `json:"errors"`
	Status  string        `json:"status,omitempty"` // only from a sister API
}

// ErrorDetail is one cause of an Error.
type ErrorDetail struct {
	Message string `json:"message"`
	Domain  string `json:"domain"`
	Reason  string `json:"reason"`
}

func (e *Error) Error() string {
	var lines []string
	for _, detail := range e.Errors {
		lines = append(lines, detail.Message)
	}
	return cmp.Or(strings.Join(lines, "\n"), e.Message)
}

// ErrorBody is the body of a reply that holds an Error.
type ErrorBody struct {
	Error *Error `json:"error"`
}

// Query chooses resources. What it leaves empty matches all that the token sees.
type Query struct{ Project, Kind, Name, Scope string }

// OwnZone is a Query's Scope for the zone that the server gives an object that names none.
const OwnZone = "zones/"

// Resource is a resource, with what the server knows about it.
type Resource struct {
	Path     string    `json:"path"`
	Manager  string    `json:"manager"`
	Origin   string    `json:"origin,omitempty"`
	Created  time.Time `json:"created"`
	Revision int64     `json:"revision"`
	Summary  string    `json:"summary,omitempty"`
	// Document is the resource as a file holds it.
	Document json.RawMessage `json:"document"`
	// Status is an object's, which its Document holds too.
	Status *ObjectStatus `json:"status,omitempty"`
}

// Description is a resource, with the state of the traffic that it has a part in.
type Description struct {
	Resource
	UsedBy   []string        `json:"usedBy,omitempty"`
	Frontend *FrontendStatus `json:"frontend,omitempty"`
	// MoreFrontends has the rest of an object that has several protocols, families or mapped ports.
	MoreFrontends []FrontendStatus `json:"moreFrontends,omitempty"`
	Services      []ServiceStatus  `json:"services,omitempty"`
	Buckets       []BucketStatus   `json:"buckets,omitempty"`
	Agent         *AgentStatus     `json:"agent,omitempty"`
	Managed       *ManagedStatus   `json:"managed,omitempty"`
}

// AgentStatus is the lease of an instance, and its agent's last report.
type AgentStatus struct {
	State string `json:"state"` // live, draining, gone, or unknown while its node is out of reach
	// Reported is zero until the server has heard from the agent since it started.
	Reported time.Time `json:"reported,omitzero"`
	CPU      *float64  `json:"cpu,omitempty"` // the fraction in use
}

// WriteOptions go with every write, as its query.
type WriteOptions struct {
	// Project holds the resources that name none. For a rollback, it is the
	// only project that is rolled back.
	Project string
	// Zone holds the zonal objects that name none, in place of the server's own.
	Zone   string
	DryRun bool
	Diff   bool // fill in each change's Diff
}

// Apply writes the resources of some files, all or nothing.
type Apply struct {
	Files []manifest.File `json:"files"`
	// Set names the applies that manage these resources; "" is a set too. With
	// neither Set nor Prune, a resource that exists keeps its manager.
	Set string `json:"set,omitempty"`
	// Prune deletes the rest of the set, in the projects that the files write to.
	Prune bool `json:"prune,omitempty"`
	// OwnOnly refuses to replace a resource that isn't in the set.
	OwnOnly bool `json:"ownOnly,omitempty"`
}

// Put writes one resource, unless another writer has come between.
type Put struct {
	Document json.RawMessage `json:"document"`
	// Revision is that of the version that it replaces, or 0 if there must be none.
	Revision int64 `json:"revision,omitempty"`
}

// Delete removes resources, all or nothing.
type Delete struct {
	Paths         []string        `json:"paths,omitempty"`
	Files         []manifest.File `json:"files,omitempty"`
	Set           string          `json:"set,omitempty"`
	IgnoreMissing bool            `json:"ignoreMissing,omitempty"`
}

// Result is what a write did or, in a dry run, would do.
type Result struct {
	Revision int64    `json:"revision"`
	DryRun   bool     `json:"dryRun,omitempty"`
	Changes  []Change `json:"changes"`
	Warnings []string `json:"warnings,omitempty"`
	// NotServing says why the change, though stored, wasn't serving at its deadline.
	NotServing string `json:"notServing,omitempty"`
}

// Change is one resource's part in a write.
type Change struct {
	Action string `json:"action"` // create, update, delete or adopt
	Path   string `json:"path"`
	Diff   string `json:"diff,omitempty"`
}

// Commit is an entry of the history.
type Commit struct {
	Revision int64     `json:"revision"`
	Time     time.Time `json:"time"`
	Author   string    `json:"author"`
	Summary  string    `json:"summary"`
	Changes  int       `json:"changes"`
}

// Token describes a bearer token.
type Token struct {
	Name     string    `json:"name"`
	Role     string    `json:"role"`
	Projects []string  `json:"projects,omitempty"` // none means all
	Created  time.Time `json:"created,omitzero"`
	Expires  time.Time `json:"expires,omitzero"`
	Join     *Join     `json:"join,omitempty"`    // only for the agent role
	Cluster  string    `json:"cluster,omitempty"` // only for the cluster role
	Network  string    `json:"network,omitempty"` // only for the mesh role
	// Secret is the token itself. Only the reply that makes it holds it.
	Secret string `json:"secret,omitempty"`
}

// Join is what the agents that hold a token may register.
type Join struct {
	Group        string            `json:"group,omitempty"` // an instanceGroupManager's name or path
	Labels       map[string]string `json:"labels,omitempty"`
	Addresses    []string          `json:"addresses"`              // ranges
	MaxInstances int32             `json:"maxInstances,omitempty"` // 0 for DefaultMaxInstances
}

// DefaultMaxInstances is how many instances a join token holds at once, unless it says otherwise.
const DefaultMaxInstances = 1000

// The headers of a backup and of a restore.
const (
	// SecretsHeader counts the resources in a backup that only the server's key opens.
	SecretsHeader = "Turnout-Secrets"
	// KeyHeader gives the key of the server that made a backup.
	KeyHeader = "Turnout-Key"
)
