package passthrough

import (
	"encoding/binary"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/cilium/ebpf/ringbuf"

	"turnout/internal/plan"
	"turnout/internal/trafficlog"
)

const (
	// logInterval is the time that one entry of a flow covers at most.
	logInterval = 5 * time.Second
	// An interval's entries are written in bursts, so that the log's readers can keep up.
	burstEntries, burstPause = 512, 5 * time.Millisecond
)

// reports passes what the program tells of flows and drops on to the traffic log. It never takes the engine's lock.
type reports struct {
	kernel    *kernel
	logs      *trafficlog.Log
	trouble   *slog.Logger
	frontends *names[*plan.Frontend]
	backends  *names[destination]
	journal   journal
	drops     *ringbuf.Reader

	stop    chan struct{}
	running sync.WaitGroup

	flushing sync.Mutex
	lost     uint64 // that the log has been told of
}

func startReports(kernel *kernel, logs *trafficlog.Log, trouble *slog.Logger) (*reports, error) {
	drops, err := ringbuf.NewReader(kernel.Drops)
	if err != nil {
		return nil, fmt.Errorf("listening for dropped packets: %w", err)
	}
	r := &reports{
		kernel: kernel, logs: logs, trouble: trouble, frontends: newNames[*plan.Frontend](), backends: newNames[destination](),
		journal: journal{kernel: kernel, trouble: trouble, size: journalFlows}, drops: drops, stop: make(chan struct{}),
	}
	r.running.Go(r.followDrops)
	r.running.Go(r.followFlows)
	return r, nil
}

// close logs the flows so far. A program that stays then keeps no journal.
func (r *reports) close() error {
	close(r.stop)
	err := r.drops.Close()
	r.running.Wait()
	r.flush(true)
	return err
}

func (r *reports) followDrops() {
	var record ringbuf.Record
	for {
		var notice bpfNotice
		err := r.drops.ReadInto(&record)
		if err == nil {
			_, err = binary.Decode(record.RawSample, binary.LittleEndian, &notice)
		}
		if errors.Is(err, ringbuf.ErrClosed) {
			return
		} else if err != nil {
			r.trouble.Error("passthrough can't read of dropped packets, and will only count them", "error", err)
			return
		}
		if r.logs.TakesFailure() {
			if entry := r.newScribe().entry(&notice); entry != nil {
				entry.Fail()
			}
		}
	}
}

func (r *reports) followFlows() {
	ticker := time.NewTicker(logInterval)
	defer ticker.Stop()
	for {
		select {
		case <-r.stop:
			return
		case <-ticker.C:
			r.flush(false)
		}
	}
}

// flush ends an interval.
func (r *reports) flush(final bool) {
	r.flushing.Lock()
	defer r.flushing.Unlock()
	r.frontends.age()
	r.backends.age()
	scribe := r.newScribe()
	for burst := range slices.Chunk(r.journal.turn(final), burstEntries) {
		for i := range burst {
			if entry := scribe.entry(&burst[i]); entry != nil {
				entry.Sample()
			} else {
				r.logs.Lose(1)
			}
		}
		if len(burst) == burstEntries {
			time.Sleep(burstPause)
		}
	}
	r.countLost()
}

func (r *reports) countLost() {
	var perCPU []bpfReporter
	if err := r.kernel.Reporters.Lookup(uint32(0), &perCPU); err != nil {
		r.trouble.Error("passthrough could not read its counters", "error", err)
		return
	}
	var lost uint64
	for _, reporter := range perCPU {
		lost += reporter.Lost
	}
	r.logs.Lose(lost - r.lost)
	r.lost = lost
}
