// Package memo keeps what was worked out from an immutable value, for as long as that value lives.
package memo

import (
	"runtime"
	"sync"
	"weak"
)

// Table is safe for concurrent use. Its zero value is empty.
type Table[Source, Result any] struct{ results sync.Map }

// Of returns the result for a source, and calls work only the first time.
// A result that points to its source keeps both for ever.
func (t *Table[Source, Result]) Of(source *Source, work func(*Source) Result) Result {
	key := weak.Make(source)
	stored, known := t.results.LoadOrStore(key, new(slot[Result]))
	if !known {
		runtime.AddCleanup(source, func(key weak.Pointer[Source]) { t.results.Delete(key) }, key)
	}
	s := stored.(*slot[Result])
	s.once.Do(func() { s.result = work(source) })
	return s.result
}

type slot[Result any] struct {
	once   sync.Once
	result Result
}
