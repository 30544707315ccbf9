package resource

import (
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"time"
)

// Draft is a change to a Set that is still being written. It is not safe for
// concurrent use.
type Draft struct {
	base    *Set
	changes []Change
	index   map[Key]int // into changes
	aliases map[Key]Key
	earlier Problems
	// enrolled is what the draft writes only to register an instance or to change members.
	enrolled map[Key]bool
	// allocated is what it writes only to give it the addresses that it waited for.
	allocated map[Key]bool

	protectsFiles  bool
	assumesTargets bool
}

// Edit starts a change to the set.
func (s *Set) Edit() *Draft {
	return &Draft{base: s, index: map[Key]int{}, aliases: map[Key]Key{}, enrolled: map[Key]bool{}, allocated: map[Key]bool{}}
}

// Base returns the set that the draft started from.
func (d *Draft) Base() *Set { return d.base }

// Put creates or replaces a resource with a copy of r.
func (d *Draft) Put(r *Resource) { d.record(Change{Key: r.Key, Resource: r.Clone()}) }

// Delete removes a resource, if it exists.
func (d *Draft) Delete(key Key) { d.record(Change{Key: key}) }

// Prune deletes the resources that the draft has not written, and unwanted chooses.
func (d *Draft) Prune(unwanted func(*Resource) bool) {
	for r := range d.base.All() {
		if !d.writes(r.Key) && unwanted(r) {
			d.Delete(r.Key)
		}
	}
}

// ProtectFiles refuses any change to what the node's files manage.
func (d *Draft) ProtectFiles() { d.protectsFiles = true }

// AssumeTargets takes it on trust that what the draft refers to exists, in the
// user's own project. The result is for checking, and not fit to store.
func (d *Draft) AssumeTargets() { d.assumesTargets = true }

// KeepManagers leaves what the draft replaces with the API or the apply that manages it.
func (d *Draft) KeepManagers() {
	for _, change := range d.changes {
		if old := d.base.Stored(change.Key); old != nil && change.Resource != nil && old.Manager != Files && old.Manager != GroupManager {
			change.Resource.Manager = old.Manager
		}
	}
}

// Keys returns what the draft writes or deletes, changed or not.
func (d *Draft) Keys() []Key {
	keys := make([]Key, len(d.changes))
	for i, change := range d.changes {
		keys[i] = change.Key
	}
	return keys
}

func (d *Draft) writes(key Key) bool {
	_, written := d.index[key]
	return written
}

// Alias makes references to link lead to key. It lets resources that were
// exported from one project go on referring to each other in another.
func (d *Draft) Alias(link string, key Key) {
	if from, err := ParsePath(link); err == nil {
		d.aliases[from] = key
	}
}

// Report adds problems that were found while reading the resources.
func (d *Draft) Report(problems Problems) { d.earlier = append(d.earlier, problems...) }

func (d *Draft) record(change Change) {
	delete(d.enrolled, change.Key)
	if at, ok := d.index[change.Key]; ok {
		d.changes[at] = change
		return
	}
	d.index[change.Key] = len(d.changes)
	d.changes = append(d.changes, change)
}

// Finish applies defaults, resolves references, assigns addresses and checks
// the result. It returns the new set and the changes that make a difference,
// stamped with revision and now. The set is fit to store only if no problem
// refuses it.
func (d *Draft) Finish(revision int64, now time.Time) (*Set, []Change, Problems) {
	problems := slices.Concat(d.earlier, d.followGroupManagers())
	maps.DeleteFunc(d.aliases, func(from, _ Key) bool { return d.writes(from) })
	names := &resolver{set: d.base.withoutIndexes(d.changes), aliases: d.aliases, hints: mostProblemsShown, assumes: d.assumesTargets}
	problems = append(problems, d.normalizeAll(names)...)
	problems = append(problems, d.assignAddresses(names, problems)...)
	d.allocate(names.set, problems)

	var changes []Change
	for _, change := range d.changes {
		if old := d.base.Stored(change.Key); d.makesADifference(old, change.Resource) {
			stamp(change.Resource, old, revision, now)
			changes = append(changes, change)
		} else if change.Resource == nil && d.base.Get(change.Key) != nil {
			problems = append(problems, Problem{Key: change.Key, Reason: Invalid, Message: "exists without being stored, so it can't be deleted"})
		}
	}
	set := d.base.With(changes)
	for _, change := range changes {
		problems = append(problems, d.checkChange(change, set)...)
	}
	return set, changes, append(problems, checkNewObjects(changes, set, now)...)
}

func (d *Draft) normalizeAll(names *resolver) Problems {
	// What a misread resource seems to lack may be its misspelt field.
	misread := d.earlier.refused()
	var problems Problems
	for _, change := range d.changes {
		r := change.Resource
		if r == nil {
			continue
		}
		report := Report{Key: r.Key}
		checkKey(&report)
		clearEmptyText(r)
		if r.Key.Kind.Family == Object {
			prepareObject(r)
		}
		if defaults := r.Key.Kind.defaults; defaults != nil {
			defaults(r)
		}
		r.keepSecrets(d.base.Stored(r.Key))
		maps.DeleteFunc(r.SignedURLKeys(), func(_, key string) bool { return key == "" }) // how the last one is removed
		checkFields(r, &report)
		names.resolveAll(r, &report)
		if r.Key.Kind.Family == Object {
			checkMeta(r, &report)
			checkFixed(r, d.base.Stored(r.Key), &report)
		}
		// A managed group's problems are its manager's too.
		if !misread[r.Key] && r.Manager != GroupManager {
			problems = append(problems, report.Problems...)
		}
	}
	return problems
}

func (d *Draft) makesADifference(old, next *Resource) bool {
	switch {
	case old == nil || next == nil:
		return old != next
	case d.protectsFiles && old.Manager == Files:
		return !next.SaysTheSame(old)
	}
	return !next.sameAs(old)
}

// stamp gives a resource, which may be nil, its revision and its identity. One
// that returns from a backup or from history brings its own.
func stamp(r, old *Resource, revision int64, now time.Time) {
	if r == nil {
		return
	}
	r.Revision, r.Updated = revision, now
	if old != nil {
		r.ID, r.Created = old.ID, old.Created
	} else if r.ID == 0 {
		// Some clients read ids as signed numbers.
		r.ID, r.Created = 1+rand.Uint64N(math.MaxInt64), now
	}
}
