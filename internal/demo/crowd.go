package demo

import (
	"context"
	"io"
	"math"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"time"
)

const (
	// mostAtOnce bounds a stream's requests, whatever the visitor does to the balancer.
	mostAtOnce = 32
	// wave is the period in which a stream swells and ebbs.
	wave = 70 * time.Second
)

// stream is a flow of made-up requests.
type stream struct {
	client    *http.Client
	site      string
	paths     []string
	perSecond float64 // on average
}

// run returns once ctx has ended, and every request with it.
func (s stream) run(ctx context.Context) {
	var requests sync.WaitGroup
	defer requests.Wait()
	room, started := make(chan struct{}, mostAtOnce), time.Now()
	for next := started; ; {
		rate := s.perSecond * (1 + 0.25*math.Sin(2*math.Pi*float64(time.Since(started))/float64(wave)))
		if next = next.Add(time.Duration(float64(time.Second) * (0.5 + rand.Float64()) / rate)); time.Since(next) > time.Second {
			next = time.Now() // the machine slept
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(time.Until(next)):
		}
		select {
		case room <- struct{}{}:
			requests.Go(func() { s.request(ctx); <-room })
		default:
		}
	}
}

// request ignores failures, which are the console's to show.
func (s stream) request(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	method, path := http.MethodGet, s.paths[rand.IntN(len(s.paths))]
	if strings.HasSuffix(path, "/checkout") {
		method = http.MethodPost // which a balancer never sends twice
	}
	request, err := http.NewRequestWithContext(ctx, method, s.site+path, nil)
	if err != nil {
		return
	}
	if response, err := s.client.Do(request); err == nil {
		_, _ = io.Copy(io.Discard, response.Body)
		response.Body.Close()
	}
}
