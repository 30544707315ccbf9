package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"turnout/bench/measure"
	"turnout/internal/datadir"
	"turnout/internal/meter"
	"turnout/internal/netio"
)

// The most that each may add to a request.
const mostForMetrics, mostForLogging = 0.03, 0.15

// measureObserving compares a service that logs every request to a file with one that logs none.
// Metrics can't be turned off, so their cost is timed apart: a request's counting, and its part of a scrape each second.
func (l *lab) measureObserving(turnout *server, o options) (met bool, _ error) {
	logging := *turnout
	logging.Plain = turnout.Logged
	figures, err := l.rounds([]*server{turnout, &logging}, workloads[0], o)
	if err != nil {
		return false, err
	}
	scrape, err := l.secondsPerScrape(turnout)
	if err != nil {
		return false, err
	}
	metrics, counting := make(measure.Series, o.rounds), secondsToCount()
	for i, perSecond := range figures[0] {
		metrics[i] = 1 + counting*perSecond + scrape
	}
	rows := [][]string{{"cost of", "× a request without", "target"}}
	met = true
	for _, row := range []struct {
		name   string
		ratios measure.Series
		most   float64
	}{{fmt.Sprintf("metrics: %.0f ns a request, %.1f ms a scrape", counting*1e9, scrape*1e3), metrics, mostForMetrics}, {"logging every request", figures[0].Over(figures[1]), mostForLogging}} {
		within := row.ratios.Median() < 1+row.most
		rows, met = append(rows, []string{row.name, row.ratios.Summary(3), fmt.Sprintf("under %.2f: %s", 1+row.most, measure.Verdict(within))}), met && within
	}
	return met, measure.Table(os.Stdout, rows...)
}

// secondsToCount does what the proxy does for a request: its route, its endpoint and group, the clock and its path.
func secondsToCount() float64 {
	var route atomic.Uint64
	var path meter.Path
	var backends [2]meter.Counter
	result := testing.Benchmark(func(b *testing.B) {
		for start := netio.Now(); b.Loop(); {
			route.Add(1)
			for i := range backends {
				backends[i].Count.Add(1)
				backends[i].Carry(200, 200)
			}
			path.Carry(200, 200)
			path.Request(http.StatusOK, time.Duration(netio.Now()-start))
		}
	})
	return result.T.Seconds() / float64(result.N)
}

func (l *lab) secondsPerScrape(turnout *server) (float64, error) {
	const scrapes = 500
	dir := datadir.Dir(filepath.Join(l.dir, "data"))
	url, err := datadir.ReadLine(dir.APIURL())
	if err != nil {
		return 0, err
	}
	token, err := datadir.ReadLine(dir.AdminToken())
	if err != nil {
		return 0, err
	}
	before, err := measure.CPUTime(turnout.cmd.Process)
	for i := 0; i < scrapes && err == nil; i++ {
		err = scrapeOnce(l.ctx, url, token)
	}
	if err != nil {
		return 0, err
	}
	after, err := measure.CPUTime(turnout.cmd.Process)
	return (after - before).Seconds() / scrapes, err
}

func scrapeOnce(ctx context.Context, url, token string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url+"/metrics", nil)
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if _, err = io.Copy(io.Discard, response.Body); err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("a scrape got %s", response.Status)
	}
	return err
}
