package passthrough

import "sync"

// names says what the program's indexes stand for. Reports come late, so one that
// is retired is still known until it has aged twice. It is safe for concurrent use.
type names[T any] struct {
	mu                   sync.Mutex
	live, retired, older map[uint16]T
}

func newNames[T any]() *names[T] { return &names[T]{live: map[uint16]T{}, retired: map[uint16]T{}} }

func (n *names[T]) set(index uint16, value T) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.live[index] = value
}

func (n *names[T]) retire(index uint16) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.retired[index] = n.live[index]
	delete(n.live, index)
}

func (n *names[T]) age() {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.older, n.retired = n.retired, map[uint16]T{}
}

// find returns the zero value for an index that isn't known.
func (n *names[T]) find(index uint16) T {
	n.mu.Lock()
	defer n.mu.Unlock()
	if value, ok := n.live[index]; ok {
		return value
	} else if value, ok := n.retired[index]; ok {
		return value
	}
	return n.older[index]
}
