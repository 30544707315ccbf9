// Package expose makes the resources of a whole balancer from a few words, for
// `turnout expose` and the console's form.
package expose

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"

	"turnout/internal/api"
	"turnout/internal/resource"
)

// Labels are what a door calls the parts of a request, for its errors.
type Labels struct{ Name, Listen, HealthPath string }

// Balancer is a request that has been checked.
type Balancer struct {
	Name   string
	Listen netip.AddrPort

	tcp        bool
	healthPath string
	zones      []string // in the order of their first backends
	backends   map[string][]netip.AddrPort
}

const defaultZone = "local-a"

var localhost = netip.AddrFrom4([4]byte{127, 0, 0, 1})

// New checks a request.
func New(request api.Exposure, labels Labels) (b *Balancer, err error) {
	b = &Balancer{Name: request.Name, tcp: request.Protocol == "TCP", healthPath: request.HealthPath, backends: map[string][]netip.AddrPort{}}
	if !b.tcp && request.Protocol != "HTTP" && request.Protocol != "" {
		return nil, fmt.Errorf("the protocol %.40q: use HTTP or TCP", request.Protocol)
	}
	if strings.HasPrefix(request.Listen, ":") {
		request.Listen = "0.0.0.0" + request.Listen
	}
	if b.Listen, err = parseEndpoint(request.Listen); err != nil {
		return nil, fmt.Errorf("%s %w", labels.Listen, err)
	}
	if err := b.addBackends(request.Backends); err != nil {
		return nil, err
	}
	if b.healthPath != "" && b.healthPath[0] != '/' {
		return nil, fmt.Errorf("%s %.200q: start it with /", labels.HealthPath, b.healthPath)
	}
	b.Name = cmp.Or(b.Name, b.defaultName())
	if err := resource.CheckName(b.Name); err != nil {
		return nil, fmt.Errorf("%s: %w", labels.Name, err)
	} else if resource.CheckName(b.Set()) != nil {
		return nil, fmt.Errorf("%s is too long: use at most 56 characters", labels.Name)
	}
	return b, nil
}

func (b *Balancer) addBackends(backends []api.ExposedBackend) error {
	if len(backends) == 0 {
		return errors.New("give at least one backend")
	}
	named := map[netip.AddrPort]bool{}
	for _, given := range backends {
		backend, err := parseEndpoint(given.Address)
		zone := cmp.Or(given.Zone, defaultZone)
		switch {
		case err != nil:
			return fmt.Errorf("the backend %w", err)
		case backend == b.Listen, b.Listen.Addr().IsUnspecified() && backend.Addr().IsLoopback() && backend.Port() == b.Listen.Port():
			return fmt.Errorf("the backend %q is the balancer itself: give it another port", given.Address)
		case named[backend]:
			return fmt.Errorf("the backend %v is named twice", backend)
		}
		if b.backends[zone] == nil {
			if err := resource.InZone(zone).Check(); err != nil {
				return fmt.Errorf("the zone of %v: %w", backend, err)
			}
			b.zones = append(b.zones, zone)
		}
		b.backends[zone], named[backend] = append(b.backends[zone], backend), true
	}
	return nil
}

func (b *Balancer) defaultName() string {
	protocol, place := "http-", b.Listen.String()
	if b.tcp {
		protocol = "tcp-"
	}
	if b.Listen.Addr() == localhost || b.Listen.Addr().IsUnspecified() {
		place = strconv.Itoa(int(b.Listen.Port()))
	}
	return protocol + strings.NewReplacer(".", "-", ":", "-", "[", "", "]", "").Replace(place)
}

// parseEndpoint reads IP:PORT. With no host, or localhost, the address is 127.0.0.1.
func parseEndpoint(text string) (netip.AddrPort, error) {
	whole := text
	if !strings.Contains(text, ":") {
		whole = ":" + text
	}
	host, portText, err := net.SplitHostPort(whole)
	port, portErr := strconv.ParseUint(portText, 10, 16)
	if err != nil || portErr != nil || port == 0 {
		return netip.AddrPort{}, fmt.Errorf("%.200q: write PORT or IP:PORT, with a port from 1 to 65535", text)
	}
	address := localhost
	if host != "" && host != "localhost" {
		if address, err = netip.ParseAddr(host); err != nil || address.Zone() != "" {
			return netip.AddrPort{}, fmt.Errorf("%.200q: %.200q is not an IP address or localhost", text, host)
		}
	}
	return netip.AddrPortFrom(address.Unmap(), uint16(port)), nil
}

// Set names the applies that manage the balancer.
func (b *Balancer) Set() string { return "expose-" + b.Name }
