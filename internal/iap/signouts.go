package iap

import (
	"cmp"
	"slices"
	"sync"
	"time"
)

const mostSignOuts = 1 << 14

// SignOut is a session that was ended early.
type SignOut struct {
	Session uint64 `json:"session"`
	Expires int64  `json:"expires"` // when it would have ended, in Unix time
}

// SignOuts keeps each until it expires. When it is full, the nearest to that goes first.
type SignOuts struct {
	// Changed, if it is set before any use, hears of each that is added or dropped.
	Changed func(s SignOut, kept bool)

	sessions sync.Map
	mu       sync.Mutex
	byExpiry []SignOut
}

func (all *SignOuts) has(session uint64) bool {
	_, found := all.sessions.Load(session)
	return found
}

// Add takes a sign-out, from this node or another.
func (all *SignOuts) Add(s SignOut, now time.Time) {
	all.mu.Lock()
	defer all.mu.Unlock()
	at, known := slices.BinarySearchFunc(all.byExpiry, s, func(a, b SignOut) int {
		return cmp.Or(cmp.Compare(a.Expires, b.Expires), cmp.Compare(a.Session, b.Session))
	})
	// To tell of one that is dropped at once would have full nodes tell each other without end.
	if known || s.Expires <= now.Unix() || at == 0 && len(all.byExpiry) == mostSignOuts {
		return
	}
	all.byExpiry = slices.Insert(all.byExpiry, at, s)
	all.sessions.Store(s.Session, struct{}{})
	all.tell(s, true)
	for len(all.byExpiry) > mostSignOuts || all.byExpiry[0].Expires <= now.Unix() {
		all.sessions.Delete(all.byExpiry[0].Session)
		all.tell(all.byExpiry[0], false)
		all.byExpiry = all.byExpiry[1:]
	}
}

func (all *SignOuts) tell(s SignOut, kept bool) {
	if all.Changed != nil {
		all.Changed(s, kept)
	}
}
