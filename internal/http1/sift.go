package http1

import "slices"

// RemoveOthers deletes the fields that have no Name, and whose spelling unwanted chooses.
func (h *Header) RemoveOthers(unwanted func(name []byte) bool) {
	h.fields = slices.DeleteFunc(h.fields, func(f Field) bool { return f.Known == Other && unwanted(f.Name) })
}
