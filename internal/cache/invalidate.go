package cache

import (
	"slices"
	"strings"
)

// Label is what an invalidation can tell of an object.
type Label struct {
	Target string // the id of the service or bucket
	Host   string // in lower case; empty if the object serves every host
	Path   string
	Tags   []string
}

// Invalidation covers the objects that meet all of its conditions. One that is empty sets none.
type Invalidation struct {
	Targets func(id string) bool // is required
	// Host may have "*" as its first label, and matches any port unless it has one.
	Host string
	// Path may end in "*".
	Path string
	// Tags needs only one of them.
	Tags []string
}

func (i *Invalidation) covers(l *Label) bool {
	prefix, isPrefix := strings.CutSuffix(i.Path, "*")
	return (i.Path == "" || l.Path == i.Path || isPrefix && strings.HasPrefix(l.Path, prefix)) &&
		(i.Host == "" || l.Host == "" || hostMatches(i.Host, l.Host)) &&
		(len(i.Tags) == 0 || slices.ContainsFunc(l.Tags, func(tag string) bool { return slices.Contains(i.Tags, tag) })) &&
		i.Targets(l.Target)
}

func hostMatches(pattern, host string) bool {
	if suffix, wild := strings.CutPrefix(pattern, "*."); wild {
		pattern = suffix
		_, host, _ = strings.Cut(host, ".")
	}
	rest, found := strings.CutPrefix(host, pattern)
	rest = strings.TrimPrefix(rest, ".") // of a name that is written in full
	return found && (rest == "" || rest[0] == ':')
}

// remembered is how many invalidations a fetch may overlap and still be stored.
const remembered = 256

// Invalidate removes objects, and keeps out those that are being fetched. It takes a pass over the store.
func (s *Store) Invalidate(all ...*Invalidation) {
	if !s.IsOn() || len(all) == 0 {
		return
	}
	s.invalidating.Lock()
	s.invalidations += uint64(len(all))
	s.recent = append(s.recent, all...)
	s.recent = slices.Delete(s.recent, 0, max(0, len(s.recent)-remembered))
	s.invalidating.Unlock()
	for key, o := range s.objects.All() {
		if coveredBy(all, o) {
			s.objects.Invalidate(key)
		}
	}
}

func (s *Store) invalidatedLocked(o *Object, since Epoch) bool {
	missed := int(s.invalidations - uint64(since))
	return missed > len(s.recent) || coveredBy(s.recent[len(s.recent)-missed:], o)
}

func coveredBy(all []*Invalidation, o *Object) bool {
	return o.Label != nil && slices.ContainsFunc(all, func(i *Invalidation) bool { return i.covers(o.Label) })
}
