// Package trafficlog writes the entries of requests and connections, as lines of JSON in Google's shape.
//
// Traffic only ever adds a line to a ring in memory. The sink and `turnout logs` read that at their own pace.
package trafficlog

import (
	"io"
	"log/slog"
	"math/rand/v2"
	"strconv"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"turnout/internal/wake"
)

const (
	sampledChunks, failureChunks = 128, 16
	// failuresPerSecond bounds the work of a flood that nobody asked to log.
	failuresPerSecond = 100
	// flushAfter is the longest that a line waits for more.
	flushAfter = 100 * time.Millisecond
	batchSize  = 512 << 10
)

// Log is a node's. It is safe for concurrent use.
type Log struct {
	// Sampled has what the services' logConfig asks for. Failures has the latest that failed, asked for or not.
	Sampled, Failures Ring
	// Run tells this process's entries from another's.
	Run  string
	node string

	serial   atomic.Uint64
	failures *rate.Limiter

	filling       wake.Signal
	stop, stopped chan struct{}
	// taken is the number of the first line that the sink hasn't had.
	taken, dropped atomic.Uint64
}

// New returns a log that has no sink.
func New(node string) *Log {
	return &Log{
		Sampled: Ring{most: sampledChunks}, Failures: Ring{most: failureChunks}, node: node, Run: strconv.FormatUint(rand.Uint64N(1<<40), 36),
		failures: rate.NewLimiter(failuresPerSecond, failuresPerSecond), filling: wake.New(),
	}
}

// Samples is true for a share of its calls.
func Samples(share float64) bool { return share > 0 && rand.Float64() < share }

// TakesFailure reports whether there is time for another entry in Failures.
func (l *Log) TakesFailure() bool { return l.failures.Allow() }

// WriteTo has the sampled lines written, whole and in batches, until Close. It comes before any line.
func (l *Log) WriteTo(sink io.Writer, trouble *slog.Logger) {
	l.stop, l.stopped = make(chan struct{}), make(chan struct{})
	go func() {
		defer close(l.stopped)
		w := writer{Log: l, sink: sink, trouble: trouble}
		for l.awaitBatch() {
			w.flush()
		}
		w.flush()
	}()
}

func (l *Log) awaitBatch() bool {
	if first := l.Sampled.Await(l.taken.Load()); first != nil {
		select {
		case <-first:
		case <-l.stop:
			return false
		}
	}
	for timeout := time.After(flushAfter); ; {
		select {
		case <-l.filling:
			if _, next := l.Sampled.Bounds(); next-l.taken.Load() < 256 {
				continue
			}
		case <-timeout:
		case <-l.stop:
			return false
		}
		return true
	}
}

type writer struct {
	*Log
	sink    io.Writer
	trouble *slog.Logger
	batch   []byte
	failing bool
}

func (w *writer) flush() {
	for _, end := w.Sampled.Bounds(); w.taken.Load() < end; {
		var first, next uint64
		w.batch, first, next = w.Sampled.Read(w.batch[:0], w.taken.Load(), batchSize)
		w.dropped.Add(first - w.taken.Swap(next))
		if w.failing { // that write may have ended inside a line
			_, _ = w.sink.Write([]byte{'\n'})
		}
		_, err := w.sink.Write(w.batch)
		if err != nil {
			if w.dropped.Add(next - first); !w.failing {
				w.trouble.Error("the traffic log can't be written, so its lines are dropped", "error", err)
			}
		}
		w.failing = err != nil
	}
}

// Counts returns how many lines have been sampled, and how many of them the sink will never have.
func (l *Log) Counts() (lines, dropped uint64) {
	first, lines := l.Sampled.Bounds()
	if l.stop == nil {
		return lines, 0
	}
	// In this order a gap may be missed for a moment, but isn't counted twice.
	dropped = l.dropped.Load()
	return lines, dropped + first - min(first, l.taken.Load())
}

// Close writes what is left, unless the sink is stuck.
func (l *Log) Close() {
	if l.stop == nil {
		return
	}
	close(l.stop)
	select {
	case <-l.stopped:
	case <-time.After(time.Second):
	}
}
