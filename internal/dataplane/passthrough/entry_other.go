//go:build !linux

package passthrough

import "turnout/internal/plan"

// Entry finds none.
func (*Engine) Entry(plan.ID, Tuple) (*Entry, error) { return nil, nil }
