package front

import (
	"turnout/internal/balance"
	"turnout/internal/meter"
	"turnout/internal/plan"
	"turnout/internal/trafficlog"
)

// Account is where a site's traffic to one service is counted and logged.
type Account struct {
	*meter.Path
	Source   *trafficlog.Source
	IsBucket bool
}

// OpenAccount may be called only while the site's Handler is being made. "" stands for no service.
func (s *Site) OpenAccount(service plan.ID) *Account {
	if s.accounts[service] == nil {
		s.accounts[service] = &Account{Path: s.Meters.Path(service), Source: s.Logs.Source(s.Frontend, service)}
	}
	return s.accounts[service]
}

// Meters returns those of each frontend that is served. Any goroutine may call it.
func (s *Server) Meters() map[plan.ID]*meter.Sheet {
	s.mu.Lock()
	defer s.mu.Unlock()
	all := make(map[plan.ID]*meter.Sheet, len(s.frontends))
	for id, l := range s.frontends {
		all[id] = l.site().Meters
	}
	return all
}

// Carried counts the bytes of a splice as they pass. Its own totals may be read once that has ended.
type Carried struct {
	Received, Sent int64
	meters         [3]*meter.Counter
}

// On says whose meters the bytes are added to. It comes before the splice.
func (c *Carried) On(account *Account, endpoint *balance.Endpoint) {
	c.meters[0] = &account.Counter
	c.meters[1], c.meters[2] = endpoint.Meters()
}

func (c *Carried) add(fromClient bool, n int64) {
	for _, m := range c.meters {
		if fromClient {
			m.Carry(n, 0)
		} else {
			m.Carry(0, n)
		}
	}
	if fromClient {
		c.Received += n
	} else {
		c.Sent += n
	}
}
