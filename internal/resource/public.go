package resource

import (
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"
)

// Public returns a copy that may be shown: it has no secret, and link has
// rewritten the path in each reference.
func (r *Resource) Public(link func(path string) string) *Resource {
	public := r.Clone()
	public.walk(func(at site) {
		if at.rule.secret {
			at.message.Clear(at.field)
		} else if at.rule.targets != nil && r.Key.Kind.HasProject() { // or no project goes without saying
			at.values(func(_ string, value protoreflect.Value) protoreflect.Value {
				return protoreflect.ValueOfString(link(value.String()))
			})
		}
	})
	return public
}

// WithinProject shortens a path to the form that holds in any project.
func WithinProject(path string) string {
	parts := strings.SplitN(path, "/", 3)
	return parts[len(parts)-1]
}

// HasSecret reports whether the resource must be sealed in a store.
func (r *Resource) HasSecret() bool { return len(r.secrets()) > 0 }

// secrets returns the secrets of a resource, which may be nil, by field.
func (r *Resource) secrets() map[string]protoreflect.Value {
	if r == nil || !r.Key.Kind.table.hasSecrets {
		return nil
	}
	found := map[string]protoreflect.Value{}
	r.walk(func(at site) {
		if at.rule.secret && at.isSet() {
			found[at.secretName()] = at.message.Get(at.field)
		}
	})
	return found
}

// secretName is the same for a secret in every version of its resource.
func (s site) secretName() string {
	name := s.rule.Path
	for _, owner := range s.rule.owners {
		name += "\x00" + s.message.Get(s.message.Descriptor().Fields().ByJSONName(owner)).String()
	}
	return name
}

// keepSecrets takes from old the secrets that r leaves out.
func (r *Resource) keepSecrets(old *Resource) {
	secrets := old.secrets()
	if len(secrets) == 0 || r.IsManagedCertificate() { // which has no use for its former key
		return
	}
	r.walk(func(at site) {
		if secret, had := secrets[at.secretName()]; had && !at.isSet() {
			at.message.Set(at.field, secret)
		}
	})
}
