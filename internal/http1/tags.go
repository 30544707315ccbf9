package http1

import "strings"

// IsWeakTag reports whether an entity tag is weak (RFC 9110 section 8.8.3).
func IsWeakTag(tag string) bool { return strings.HasPrefix(tag, "W/") }

// ListsTag reads a list of entity tags, which may have commas inside them.
func ListsTag(list, tag string, strong bool) bool {
	if list == "*" {
		return true
	}
	for {
		before, rest, _ := strings.Cut(list, `"`)
		opaque, rest, closed := strings.Cut(rest, `"`)
		if !closed {
			return false
		}
		if `"`+opaque+`"` == strings.TrimPrefix(tag, "W/") && (!strong || !IsWeakTag(tag) && !strings.HasSuffix(before, "W/")) {
			return true
		}
		list = rest
	}
}
