package passthrough

import (
	"cmp"
	"errors"
	"log/slog"
	"slices"
	"sync"

	"github.com/cilium/ebpf"
)

// journalFlows is how many flows can be logged in one interval.
const journalFlows = 1 << 17

// journal is where the program adds up the packets of the flows that are logged. It is safe for concurrent use.
type journal struct {
	kernel  *kernel
	trouble *slog.Logger

	mu    sync.Mutex
	size  uint32
	users int       // the pools that log
	page  *ebpf.Map // that the program writes to; nil while it has none
}

// use says that a pool has begun to log, or has ceased. Forwarding doesn't depend
// on the journal, so a failure is only logged, and the next turn tries again.
func (j *journal) use(begun bool) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if !begun {
		j.users--
	} else if j.users++; j.page == nil {
		j.replaceLocked(true)
	}
}

// turn returns the flows since the last turn, by the time of their last packet. After the final one there are no more.
func (j *journal) turn(final bool) []bpfNotice {
	j.mu.Lock()
	written := j.replaceLocked(j.users > 0 && !final)
	j.mu.Unlock()
	if written == nil {
		return nil
	}
	defer written.Close()
	const batch = 1024
	var notices []bpfNotice
	var cursor ebpf.MapBatchCursor
	var err error
	for subjects, tallies := make([]bpfSubject, batch), make([]bpfTally, batch); err == nil; {
		var n int
		n, err = written.BatchLookup(&cursor, subjects, tallies, nil)
		for i := range n {
			notices = append(notices, bpfNotice{Subject: subjects[i], Tally: tallies[i]})
		}
	}
	if !errors.Is(err, ebpf.ErrKeyNotExist) {
		j.trouble.Error("passthrough could not read the flows that it logs", "error", err)
	}
	slices.SortFunc(notices, func(a, b bpfNotice) int { return cmp.Compare(a.Tally.Last, b.Tally.Last) })
	return notices
}

// replaceLocked gives the program an empty page or none, and returns the former
// one, if any. The kernel waits for the packets that are still writing to that.
func (j *journal) replaceLocked(wanted bool) (former *ebpf.Map) {
	var next *ebpf.Map
	var err error
	if wanted {
		spec := j.kernel.journalSpec.Copy()
		spec.MaxEntries = j.size
		if next, err = ebpf.NewMap(spec); err == nil {
			err = j.kernel.Journals.Put(uint32(0), next)
		}
	} else if j.page != nil {
		err = j.kernel.Journals.Delete(uint32(0))
	}
	if err != nil {
		j.trouble.Error("passthrough could not renew the table of the flows that it logs", "error", errors.Join(err, next.Close()))
		return nil
	}
	former, j.page = j.page, next
	return former
}
