package aip

import (
	"cmp"
	"encoding/json"
	"net/http"
	"slices"
	"strings"

	"github.com/google/uuid"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"turnout/internal/api/door"
	"turnout/internal/control"
	"turnout/internal/resource"
	"turnout/internal/resource/turnoutpb"
)

// Service Directory nests endpoints in services, and those in namespaces. The store
// has only the namespace, so a write below it is an edit of one of its lists.

// directoryLevel is a collection, which below the first is also the list that holds its entries.
type directoryLevel struct{ collection, singular string }

var directoryLevels = []directoryLevel{{"namespaces", "namespace"}, {"services", "service"}, {"endpoints", "endpoint"}}

func directoryRoutes(paging []string) (all []route) {
	one := ""
	for depth, level := range directoryLevels {
		many := strings.TrimPrefix(one+"/"+level.collection, "/")
		one = many + "/{" + level.wildcard(depth) + "}"
		add := func(method, path string, handle func(entry) error, parameters ...string) {
			all = append(all, newRoute(method, path, func(c *call) error { return handle(entryOf(c, depth)) }, parameters, resource.ServiceDirectory, resource.Namespace))
		}
		add(http.MethodPost, many, entry.create, level.singular+"Id")
		add(http.MethodGet, many, entry.list, paging...)
		add(http.MethodGet, one, entry.get)
		add(http.MethodPatch, one, entry.patch, "updateMask")
		add(http.MethodDelete, one, entry.remove)
		if level.singular == "service" {
			add(http.MethodPost, one, entry.resolve)
			all[len(all)-1].readOnly = true
		}
	}
	return all
}

func (l directoryLevel) wildcard(depth int) string {
	if depth == 0 {
		return "name"
	}
	return l.singular
}

// entry is a call about a namespace, or about something in it.
type entry struct {
	*call
	// names lead from the namespace down. The last is "" in a call to a collection.
	names []string
}

func entryOf(c *call, depth int) entry {
	e := entry{call: c}
	for i, level := range directoryLevels[:depth+1] {
		e.names = append(e.names, c.Request.PathValue(level.wildcard(i)))
	}
	return e
}

func (e entry) depth() int { return len(e.names) - 1 }

func (e entry) parent() entry { return entry{e.call, e.names[:e.depth()]} }

func (e entry) child(name string) entry { return entry{e.call, append(slices.Clip(e.names), name)} }

func (e entry) namespace() resource.Key {
	key := e.key
	key.Name = e.names[0]
	return key
}

func (e entry) fullName() string {
	name := e.key.Parent()
	for i, own := range e.names {
		name += "/" + directoryLevels[i].collection + "/" + own
	}
	return name
}

// inner returns the field of a message at the entry's depth that lists the next, or nil.
func (e entry) inner(message protoreflect.Message) protoreflect.FieldDescriptor {
	if len(e.names) == len(directoryLevels) {
		return nil
	}
	return message.Descriptor().Fields().ByTextName(directoryLevels[len(e.names)].collection)
}

func nameField(message protoreflect.Message) protoreflect.FieldDescriptor {
	return message.Descriptor().Fields().ByName("name")
}

func nameOf(message protoreflect.Message) string { return message.Get(nameField(message)).String() }

func indexOf(list protoreflect.List, name string) int {
	for i := range list.Len() {
		if nameOf(list.Get(i).Message()) == name {
			return i
		}
	}
	return -1
}

// in returns the entry's message inside its namespace, which may be nil.
func (e entry) in(namespace *resource.Resource) (protoreflect.Message, error) {
	if e.depth() == 0 {
		if namespace == nil {
			return nil, door.NotFound(e.fullName())
		}
		return namespace.Spec.ProtoReflect(), nil
	}
	parent, err := e.parent().in(namespace)
	if err != nil {
		return nil, err
	}
	list := parent.Get(e.parent().inner(parent)).List()
	if at := indexOf(list, e.names[e.depth()]); at >= 0 {
		return list.Get(at).Message(), nil
	}
	return nil, door.NotFound(e.fullName())
}

// shown returns a copy as the API has it: by its full name, and without what it holds.
func (e entry) shown(message protoreflect.Message) protoreflect.Message {
	shown := message.New()
	for field, value := range message.Range {
		if field != e.inner(message) {
			shown.Set(field, value)
		}
	}
	shown.Set(nameField(shown), protoreflect.ValueOfString(e.fullName()))
	shown.Set(shown.Descriptor().Fields().ByName("uid"), protoreflect.ValueOfString(uuid.NewSHA1(uuid.NameSpaceURL, []byte(e.fullName())).String()))
	return shown
}

func asJSON(message protoreflect.Message) (json.RawMessage, error) {
	return protojson.Marshal(message.Interface())
}

func (e entry) replyFrom(set *resource.Set) error {
	message, err := e.in(set.Get(e.namespace()))
	if err != nil {
		return err
	}
	text, err := asJSON(e.shown(message))
	if err != nil {
		return err
	}
	return door.Reply(e.Call, text)
}

func (e entry) get() error { return e.replyFrom(e.Control.Current().Set) }

func (e entry) list() error {
	set, found := e.Control.Current().Set, map[string]protoreflect.Message{}
	add := func(name string, message protoreflect.Message) { found[name] = e.parent().child(name).shown(message) }
	if e.key.Scope == "" {
		return door.Invalid("location: name a region")
	} else if e.depth() == 0 {
		for r := range set.List(resource.Namespace, e.key.Project) {
			if r.Key.Scope == e.key.Scope {
				add(r.Key.Name, r.Spec.ProtoReflect())
			}
		}
	} else if parent, err := e.parent().in(set.Get(e.namespace())); err != nil {
		return err
	} else {
		for list, i := parent.Get(e.parent().inner(parent)).List(), 0; i < list.Len(); i++ {
			add(nameOf(list.Get(i).Message()), list.Get(i).Message())
		}
	}
	return page(e.call, directoryLevels[e.depth()].collection, found, asJSON)
}

// resolve answers with a service and its endpoints.
func (e entry) resolve() error {
	const usual, most = 25, 100
	name, called := strings.CutSuffix(e.names[1], ":resolve")
	if e.names[1] = name; !called {
		return door.NotFound(e.Request.URL.Path)
	}
	request := &turnoutpb.ResolveServiceRequest{}
	if err := e.json.MergeInto(request, e.key); err != nil {
		return err
	} else if request.GetEndpointFilter() != "" {
		return door.Invalid("endpointFilter: Turnout doesn't filter endpoints: remove it")
	} else if request.GetMaxEndpoints() < 0 || request.GetMaxEndpoints() > most {
		return door.Invalid("maxEndpoints: %d is out of range: use 0 to %d", request.GetMaxEndpoints(), most)
	}
	message, err := e.in(e.Control.Current().Set.Get(e.namespace()))
	if err != nil {
		return err
	}
	service, field := e.shown(message), e.inner(message)
	for list, i := message.Get(field).List(), 0; i < min(list.Len(), int(cmp.Or(request.GetMaxEndpoints(), usual))); i++ {
		endpoint := list.Get(i).Message()
		service.Mutable(field).List().Append(protoreflect.ValueOfMessage(e.child(nameOf(endpoint)).shown(endpoint)))
	}
	text, err := asJSON(service)
	if err != nil {
		return err
	}
	return door.Reply(e.Call, object{"service": text})
}

// given reads the call's body as a message of the entry's type.
func (e entry) given() (protoreflect.Message, error) {
	message := []proto.Message{&turnoutpb.Namespace{}, &turnoutpb.Namespace_Service{}, &turnoutpb.Namespace_Endpoint{}}[e.depth()].ProtoReflect()
	if err := e.json.MergeInto(message.Interface(), e.namespace()); err != nil {
		return nil, err
	}
	if inner := e.inner(message); inner != nil && message.Has(inner) {
		return nil, door.Invalid("%s: have their own collection: remove the field, and create each there", inner.JSONName())
	}
	message.Set(nameField(message), protoreflect.ValueOfString(e.names[e.depth()]))
	return message, nil
}

// write has edit change a copy of the namespace, which may be nil, and return it or nil. It waits for the change to serve.
func (e entry) write(edit func(*resource.Resource) (*resource.Resource, error)) (*resource.Set, error) {
	return writeAndServe(e.Call, control.Request{Summary: strings.ToLower(e.method) + " " + e.fullName(), Edit: func(draft *resource.Draft) (err error) {
		r := draft.Base().Get(e.namespace())
		if r != nil {
			r = r.Clone()
		}
		if r, err = edit(r); r != nil && err == nil {
			draft.Put(r)
		} else if err == nil {
			draft.Delete(e.namespace())
		}
		return err
	}})
}

func (e entry) writeAndReply(edit func(*resource.Resource) (*resource.Resource, error)) error {
	set, err := e.write(edit)
	if err != nil {
		return err
	}
	return e.replyFrom(set)
}

// siblings returns the list that holds the entry, for changing.
func (e entry) siblings(namespace *resource.Resource) (protoreflect.List, error) {
	parent, err := e.parent().in(namespace)
	if err != nil {
		return nil, err
	}
	return parent.Mutable(e.parent().inner(parent)).List(), nil
}

func (e entry) create() error {
	parameter := directoryLevels[e.depth()].singular + "Id"
	e.names[e.depth()] = e.query.Get(parameter)
	if err := resource.CheckName(e.names[e.depth()]); err != nil {
		return door.Invalid("%s: %v", parameter, err)
	}
	given, err := e.given()
	if err != nil {
		return err
	}
	return e.writeAndReply(func(r *resource.Resource) (*resource.Resource, error) {
		if _, err := e.in(r); err == nil {
			return nil, door.AlreadyExists(e.fullName())
		} else if e.depth() == 0 {
			return &resource.Resource{Key: e.namespace(), Spec: given.Interface(), Manager: resource.API}, nil
		}
		list, err := e.siblings(r)
		if err == nil {
			list.Append(protoreflect.ValueOfMessage(given))
		}
		return r, err
	})
}

func (e entry) patch() error {
	given, err := e.given()
	if err != nil {
		return err
	}
	fields, err := parseMask(e.query["updateMask"], given.Descriptor())
	if err != nil {
		return door.Invalid("updateMask: %v", err)
	}
	return e.writeAndReply(func(r *resource.Resource) (*resource.Resource, error) {
		message, err := e.in(r)
		for i := 0; err == nil && i < len(fields); i++ {
			if fields[i][0] != e.inner(message) {
				fields[i].copy(message, given)
			}
		}
		return r, err
	})
}

// remove takes along what the entry holds.
func (e entry) remove() error {
	_, err := e.write(func(r *resource.Resource) (*resource.Resource, error) {
		if _, err := e.in(r); err != nil || e.depth() == 0 {
			return nil, err
		}
		list, _ := e.siblings(r) // it has the entry
		for i := indexOf(list, e.names[e.depth()]); i+1 < list.Len(); i++ {
			list.Set(i, list.Get(i+1))
		}
		list.Truncate(list.Len() - 1)
		return r, nil
	})
	if err != nil {
		return err
	}
	return door.Reply(e.Call, object{})
}
