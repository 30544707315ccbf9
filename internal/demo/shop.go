package demo

import (
	"bytes"
	_ "embed"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"text/template"
	"time"
)

//go:embed shop.yaml.tmpl
var shopConfig string

var zones = []string{"east-a", "east-b", "west-a"}

// shop is the HTTP demo's servers, and what its configuration is filled in with.
type shop struct {
	WebPort, OrdersPort      int
	Web, API, Canary, Orders service
}

type service struct {
	Name     string
	Rate     int // that each endpoint is meant to take
	Zones    []zone
	backends []*backend
}

type zone struct {
	Name  string
	Ports []int
}

// open starts the backends. close stops them, whether or not it succeeded.
func (s *shop) open() (err error) {
	s.Web, s.API, s.Canary, s.Orders = service{Name: "web", Rate: 25}, service{Name: "api", Rate: 15}, service{Name: "api-canary", Rate: 20}, service{Name: "orders"}
	if err := errors.Join(
		s.Web.start("backend", zones, 1, behaviour{latency: 4 * time.Millisecond}),
		s.API.start("api", zones, 2, behaviour{latency: 12 * time.Millisecond}),
		s.Canary.start("canary", zones[:1], 1, behaviour{latency: 30 * time.Millisecond, crashes: 0.05}),
		s.Orders.start("orders", zones, 1, behaviour{latency: time.Second}),
	); err != nil {
		return err
	}
	s.API.backends[3].ails.Store(true)
	if s.WebPort == 0 {
		if s.WebPort, err = freePort(8080); err != nil {
			return err
		}
	}
	s.OrdersPort, err = freePort(0)
	return err
}

func (s *shop) close() {
	for _, b := range slices.Concat(s.Web.backends, s.API.backends, s.Canary.backends, s.Orders.backends) {
		b.stop()
	}
}

func (s *service) start(prefix string, zones []string, perZone int, how behaviour) error {
	for _, name := range zones {
		z := zone{Name: name}
		for range perZone {
			b, port, err := startOnLoopback(fmt.Sprintf("%s-%d", prefix, len(s.backends)+1), how)
			if err != nil {
				return err
			}
			s.backends, z.Ports = append(s.backends, b), append(z.Ports, port)
		}
		s.Zones = append(s.Zones, z)
	}
	return nil
}

func (s *shop) config() ([]byte, error) {
	var text bytes.Buffer
	err := template.Must(template.New("shop").Parse(shopConfig)).Execute(&text, s)
	return text.Bytes(), err
}

// crowd returns the shop's customers.
func (s *shop) crowd() []stream {
	web := &http.Client{
		Transport:     &http.Transport{MaxIdleConnsPerHost: mostAtOnce},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	site := fmt.Sprint("http://127.0.0.1:", s.WebPort)
	return []stream{
		{client: web, site: site, perSecond: 45, paths: []string{"/", "/products", "/offers", "/cart"}},
		{client: web, site: site, perSecond: 60, paths: []string{"/api/search", "/api/cart", "/api/checkout"}},
		{client: web, site: site, perSecond: 2, paths: []string{"/sale"}},
		{client: &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}, site: fmt.Sprint("http://127.0.0.1:", s.OrdersPort), perSecond: 8, paths: []string{"/"}},
	}
}
