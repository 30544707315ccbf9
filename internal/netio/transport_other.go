//go:build !linux

package netio

// New returns the one transport that there is.
func New(Options) Transport { return Portable() }
