package waf

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"turnout/internal/suggest"
)

// Find returns the set with a name.
func Find(name string) (*Set, error) {
	var names []string
	for _, set := range Sets() {
		if set.Name == name {
			return set, nil
		}
		names = append(names, set.Name)
	}
	fix := "`gcloud compute security-policies list-preconfigured-expression-sets` lists them"
	if near, alike := suggest.Nearest(name, names); alike {
		fix = "did you mean " + near + "?"
	}
	return nil, fmt.Errorf("no preconfigured set is named %.80q: %s", name, fix)
}

// ErrRetired is for an id that has its set's form, and so may be one that Google's older rules have.
var ErrRetired = errors.New("is not in version 4.25 of the Core Rule Set, which Turnout runs")

// Check returns why the set has no signature with an id, or nil.
func (s *Set) Check(id string) error {
	switch {
	case slices.ContainsFunc(s.Signatures, func(signature Signature) bool { return signature.ID == id }):
		return nil
	case strings.HasPrefix(id, "google-mrs-"):
		return fmt.Errorf("%.80q is one of Google's managed rules, which Turnout doesn't have: remove it", id)
	case s.prefix != "" && len(id) == len(s.Signatures[0].ID) && strings.HasPrefix(id, s.prefix) && strings.HasSuffix(id, s.suffix):
		return fmt.Errorf("%q %w", id, ErrRetired)
	}
	return fmt.Errorf("%.80q is not a signature of %s: write one such as %s", id, s.Name, s.Signatures[0].ID)
}

// Choice is some signatures of a set.
type Choice struct {
	Set           *Set
	Sensitivity   int
	OptIn, OptOut []string
}

func (c Choice) has(s Signature) bool {
	return slices.Contains(c.OptIn, s.ID) || s.Sensitivity <= c.Sensitivity && !slices.Contains(c.OptOut, s.ID)
}

// IsEmpty reports whether no signature is chosen.
func (c Choice) IsEmpty() bool { return !slices.ContainsFunc(c.Set.Signatures, c.has) }
