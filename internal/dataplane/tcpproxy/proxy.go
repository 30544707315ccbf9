// Package tcpproxy is the data plane of the proxy Network Load Balancers. It
// joins each client to one endpoint, and reads none of their bytes. Either side
// may have TLS.
package tcpproxy

import (
	"reflect"
	"sync/atomic"

	"turnout/internal/armor"
	"turnout/internal/balance"
	"turnout/internal/dataplane/front"
	"turnout/internal/netio"
	"turnout/internal/plan"
	"turnout/internal/secure"
)

// Proxy serves the TCP frontends of a plan.
type Proxy struct {
	// Guard is set before any frontend is served.
	Guard armor.Guard

	transport netio.Transport
	services  map[plan.ID]*service // those that some frontend has used
}

// service outlives its views, and is shared by the frontends that name it.
type service struct {
	view atomic.Pointer[balance.View]
	open atomic.Int64 // connections, for the circuit breaker
	tls  atomic.Pointer[secure.Client]
}

// secureClient returns the client for one state of the service, which keeps its sessions while that lasts.
func (s *service) secureClient(config *plan.BackendTLS) *secure.Client {
	client := s.tls.Load()
	if client == nil || client.Plan != config && !reflect.DeepEqual(client.Plan, config) {
		client = secure.NewClient(config)
		s.tls.Store(client)
	}
	return client
}

// site is one immutable state of a frontend. A connection keeps the one that accepted it.
type site struct {
	*front.Site
	transport netio.Transport
	service   *service
	account   *front.Account
	guard     armor.Guard
	policy    *armor.Policy // nil for none
}

// New returns a proxy to add to a server.
func New(server *front.Server) *Proxy {
	return &Proxy{transport: server.Transport, services: map[plan.ID]*service{}}
}

// Follow takes the new views of services.
func (p *Proxy) Follow(update balance.Update) {
	for _, id := range update.RemovedServices {
		delete(p.services, id)
	}
	for _, changed := range update.Services {
		if s := p.services[changed.ID]; s != nil {
			s.view.Store(changed.View())
		}
	}
}

// Handler returns what serves a TCP frontend, or nil for any other.
func (p *Proxy) Handler(at *front.Site, lookup func(plan.ID) *balance.Service) front.Handler {
	if at.TCP == nil {
		return nil
	}
	id := at.TCP.Service
	if p.services[id] == nil {
		view := &balance.View{Config: &plan.Service{ID: id}}
		if known := lookup(id); known != nil {
			view = known.View()
		}
		p.services[id] = new(service)
		p.services[id].view.Store(view)
	}
	next := &site{Site: at, transport: p.transport, service: p.services[id], account: at.OpenAccount(id), guard: p.Guard}
	if at.TCP.Policy != nil {
		next.policy = armor.Prepare(at.TCP.Policy)
	}
	return next
}

// Close has nothing to free: no connection to an endpoint outlives its session.
func (*Proxy) Close() {}
