// Package resource holds what users describe balancers with: Compute Engine
// resources, their defaults, the checks that one resource can fail by itself,
// and the references between them.
//
// Every door writes through a Draft, so all pass the same validation.
package resource

import (
	"net/netip"
	"time"

	"google.golang.org/protobuf/proto"
)

// Manager is the door that made a resource, or last applied it. A manager prunes only its own.
type Manager string

// The managers. An apply may also manage under the name of a set.
const (
	Files Manager = "files" // what a node reads with `serve -f`
	API   Manager = "api"
	Apply Manager = "apply"
	// GroupManager manages the instance group of an instance group manager.
	GroupManager Manager = "instanceGroupManager"
	// Implicit marks what exists without being stored.
	Implicit Manager = "implicit"
)

// ApplySet returns the manager of the applies that name a set, which may be "".
func ApplySet(name string) Manager {
	if name == "" {
		return Apply
	}
	return Apply + Manager("/"+name)
}

// Resource is one resource. Once it is in a Set it is immutable.
type Resource struct {
	Key Key
	// Spec is the kind's Compute message. In a Set it holds neither its name
	// nor any output-only field, and its references are paths.
	Spec proto.Message
	// Members is what a file adds to Spec: a group's *EndpointList or *InstanceList, the
	// extras of a backend service or bucket, or nil.
	Members proto.Message

	Manager Manager
	Origin  string // the file that it came from, or the session of its agent
	// Tunnel is where an instance's agent takes passthrough's packets, if it does.
	Tunnel netip.Addr
	// Allocation is an object's addresses.
	Allocation Allocation

	ID       uint64
	Created  time.Time
	Updated  time.Time // zero if the store doesn't say
	Revision int64     // of its last change
}

// Clone returns a copy that may be changed.
func (r *Resource) Clone() *Resource {
	clone := *r
	clone.Spec, clone.Members = proto.Clone(r.Spec), proto.Clone(r.Members)
	return &clone
}

// Parts returns the messages whose fields make up the resource in a file.
func (r *Resource) Parts() []proto.Message {
	if r.Members == nil {
		return []proto.Message{r.Spec}
	}
	return []proto.Message{r.Spec, r.Members}
}

func (r *Resource) sameAs(other *Resource) bool {
	return r.Manager == other.Manager && r.Origin == other.Origin && r.Tunnel == other.Tunnel && r.SaysTheSame(other)
}

// SaysTheSame reports whether two resources have equal fields, whoever manages them.
func (r *Resource) SaysTheSame(other *Resource) bool {
	return proto.Equal(r.Spec, other.Spec) && proto.Equal(r.Members, other.Members) && r.Allocation.Equal(other.Allocation)
}

// Change is one resource written, or deleted if Resource is nil.
type Change struct {
	Key      Key
	Resource *Resource
}
