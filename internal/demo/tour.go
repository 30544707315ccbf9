// Package demo shows a balancer at work, with sample backends of its own.
package demo

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"turnout/internal/api"
	"turnout/internal/datadir"
	"turnout/internal/manifest"
)

// Options are the settings of a demo.
type Options struct {
	Out io.Writer
	// Once ends the demo after its tour. Otherwise it serves until ctx ends.
	Once bool
	// Port is the HTTP balancer's, or 0 for a free one.
	Port uint16
}

const (
	requestsPerStep = 30
	stepTimeout     = 30 * time.Second
)

// tour sends traffic through a balancer while one of its backends stops and returns.
type tour struct {
	Options
	backends []*backend
	url      string       // of the balancer
	visitor  *http.Client // reaches url
	dataDir  datadir.Dir  // of the balancer
	operator *http.Client // reaches the balancer's API
	// commands are what the user can try afterwards.
	commands []string
	service  string // that has the backends
	// files, unless the balancer reads its own, are applied to it, so that the user may edit them.
	files []manifest.File
	// crowd keeps the console's pictures moving.
	crowd []stream
	// console is where a browser reaches the API, if that isn't where it listens.
	console string

	client *api.Client
}

func (t *tour) run(ctx context.Context) error {
	if err := t.connect(ctx); err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	var streams sync.WaitGroup
	defer streams.Wait()
	defer stop()
	all, victim := len(t.backends), t.backends[1]
	if err := t.step(ctx, all, fmt.Sprintf("A balancer at %s has %d backends.", t.url, all)); err != nil {
		return err
	}
	for _, s := range t.crowd {
		streams.Go(func() { s.run(ctx) })
	}
	victim.stop()
	if err := t.step(ctx, all-1, fmt.Sprintf("Stopping %s.", victim.name)); err != nil {
		return err
	}
	if err := victim.start(); err != nil {
		return err
	}
	if err := t.step(ctx, all, fmt.Sprintf("Starting %s again.", victim.name)); err != nil {
		return err
	}
	fmt.Fprintf(t.Out, "Try it yourself:\n  %s\n", strings.Join(t.commands, "\n  "))
	fmt.Fprintf(t.Out, "\nWatch live traffic in the console. This link signs you in:\n  %s/#token=%s\n\n", cmp.Or(t.console, t.client.URL), t.client.Token)
	if !t.Once {
		fmt.Fprintln(t.Out, "Press Ctrl-C to stop and clean up.")
		<-ctx.Done()
	}
	return nil
}

// step waits until that many backends are healthy, then shows where requests go.
func (t *tour) step(ctx context.Context, healthy int, heading string) error {
	fmt.Fprintln(t.Out, heading)
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	service, err := t.awaitHealthy(ctx, healthy)
	if err != nil {
		return err
	}
	for _, endpoint := range service.Endpoints {
		if !endpoint.Healthy {
			fmt.Fprintf(t.Out, "  %s is unhealthy: %s\n", endpoint.Name, endpoint.LastResult)
		}
	}
	served := map[string]int{}
	for _, b := range t.backends {
		served[b.name] = 0
	}
	for range requestsPerStep {
		name, err := t.visit(ctx)
		if err != nil {
			return err
		}
		served[name]++
	}
	fmt.Fprintf(t.Out, "  %d requests went to:\n", requestsPerStep)
	for _, name := range slices.Sorted(maps.Keys(served)) {
		fmt.Fprintln(t.Out, strings.TrimRight(fmt.Sprintf("    %s %3d %s", name, served[name], strings.Repeat("█", served[name])), " "))
	}
	fmt.Fprintln(t.Out)
	return nil
}

func (t *tour) visit(ctx context.Context) (backend string, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, t.url, nil)
	if err != nil {
		return "", err
	}
	request.Close = true // passthrough balances connections, not requests
	response, err := t.visitor.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return "", fmt.Errorf("%s answered %s", t.url, response.Status)
	}
	return response.Header.Get("X-Backend"), nil
}

// await asks a condition again and again, until it holds or fails.
func await(ctx context.Context, what string, condition func() (bool, error)) error {
	poll := time.NewTicker(50 * time.Millisecond)
	defer poll.Stop()
	for {
		if holds, err := condition(); holds || err != nil {
			return err
		}
		select {
		case <-poll.C:
		case <-ctx.Done():
			return fmt.Errorf("waiting for %s: %w", what, context.Cause(ctx))
		}
	}
}

// connect waits for the balancer to start, and applies the configuration if there is one.
func (t *tour) connect(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	err := await(ctx, "the balancer to start", func() (bool, error) {
		url, urlErr := datadir.ReadLine(t.dataDir.APIURL())
		token, tokenErr := datadir.ReadLine(t.dataDir.AdminToken())
		t.client = &api.Client{URL: url, Token: token, HTTP: t.operator}
		return urlErr == nil && tokenErr == nil, nil
	})
	if err != nil || t.files == nil {
		return err
	}
	result, err := t.client.Apply(ctx, api.Apply{Files: t.files}, api.WriteOptions{})
	if err == nil && result.NotServing != "" {
		return fmt.Errorf("the balancer can't serve: %s", result.NotServing)
	}
	return cmp.Or(context.Cause(ctx), err)
}

func (t *tour) awaitHealthy(ctx context.Context, healthy int) (service api.ServiceStatus, err error) {
	err = await(ctx, fmt.Sprint(healthy, " healthy backends"), func() (bool, error) {
		status, err := t.client.Status(ctx)
		at := slices.IndexFunc(status.Services, func(s api.ServiceStatus) bool { return s.Name == t.service })
		if ready := err == nil && status.Ready && at >= 0; !ready {
			return false, nil
		}
		for _, frontend := range status.Frontends {
			if !frontend.Serving {
				return false, fmt.Errorf("the balancer can't serve: %s", frontend.Error)
			}
		}
		service = status.Services[at]
		return service.Healthy == healthy, nil
	})
	return service, err
}
