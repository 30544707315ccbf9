package balance

import (
	"encoding/binary"
	"math"
	"math/bits"
	"math/rand/v2"
	"net/netip"
	"slices"

	"github.com/cespare/xxhash/v2"

	"turnout/internal/plan"
)

// Every function here is safe for concurrent use, and a pick returns nil if no endpoint can serve.

// Pick chooses an endpoint for work that has no affinity key.
func (v *View) Pick() *Endpoint {
	if v.Config.Choice.Policy.Hashes() {
		return v.PickHashed(rand.Uint64())
	}
	if g := v.drawGroup(); g != nil {
		return g.pick(v.Config.Choice.Policy)
	}
	return nil
}

// PickHashed chooses by a key's hash, for a policy that hashes. A key keeps its
// endpoint while membership, health and the groups' shares stand.
func (v *View) PickHashed(hash uint64) *Endpoint {
	s := v.split.Load()
	if s == nil || len(s.groups) == 0 {
		return nil
	}
	g := s.groups[0].view
	if len(s.groups) > 1 {
		g = s.rendezvous(hash)
	}
	slot, _ := bits.Mul64(hash, uint64(len(g.table)))
	return g.eligible[g.table[slot]]
}

// Candidates lists, by name, the endpoints that Pick may return now. It takes no turn.
func (v *View) Candidates() (all []*Endpoint) {
	s := v.split.Load()
	if s == nil || len(s.groups) == 0 {
		return nil
	}
	groups := s.groups
	if v.Config.Spread.Unit == plan.Open && !v.Config.Choice.Policy.Hashes() &&
		slices.ContainsFunc(groups, func(g sharer) bool { return g.fullness() >= 1 }) {
		groups = s.reachable // see withRoom
	}
	for _, g := range groups {
		all = append(all, g.view.eligible...)
	}
	slices.SortFunc(all, func(a, b *Endpoint) int { return a.Index - b.Index })
	return all
}

// HashAddresses returns the hash of a connection for an affinity by its addresses.
func HashAddresses(key plan.AffinityKey, client, frontend netip.AddrPort) uint64 {
	var text [36]byte
	from, to := client.Addr().As16(), frontend.Addr().As16()
	copy(text[copy(text[:], from[:]):], to[:])
	if key == plan.Connection {
		binary.BigEndian.PutUint32(text[32:], uint32(client.Port())<<16|uint32(frontend.Port()))
	}
	return xxhash.Sum64(text[:])
}

// PickPinned returns the endpoint that a strong cookie names, however full its group is.
func (v *View) PickPinned(token []byte) *Endpoint { return v.byToken[string(token)] }

// place is an endpoint's address, with port 0 for any of its ports.
type place = netip.AddrPort

// PickOriginal returns the endpoint at the address that a client had dialled.
// Only a member can be reached so, or a client could aim the proxy anywhere.
func (v *View) PickOriginal(destination netip.AddrPort) *Endpoint {
	if endpoint := v.byPlace[destination]; endpoint != nil {
		return endpoint
	}
	return v.byPlace[netip.AddrPortFrom(destination.Addr(), 0)]
}

// PickOther picks for a retry: in the group of failed, which came from this
// view, or else in another. It returns failed only when there is no other.
func (v *View) PickOther(failed *Endpoint) *Endpoint {
	if v.Config.Choice.Policy == plan.OriginalDestination {
		return failed
	}
	// A retry takes no turn. If it did, with two endpoints every first attempt
	// would go to the one that fails.
	if other := v.groups[failed.in].other(failed); other != nil {
		return other
	}
	for _, next := range v.split.Load().reachable {
		if other := next.view.other(failed); other != nil {
			return other
		}
	}
	return failed
}

func (g *groupView) other(failed *Endpoint) *Endpoint {
	n := uint64(len(g.eligible))
	for i, from := uint64(0), rand.Uint64N(n+1); i < min(n, 2); i++ {
		if endpoint := g.eligible[(from+i)%n]; endpoint != failed {
			return endpoint
		}
	}
	return nil
}

// goldenRatio, as a fraction of 2^64, steps through a range as evenly as any
// number can. So even a few draws follow the shares closely.
const goldenRatio = 0x9e3779b97f4a7c15

func (v *View) drawGroup() *groupView {
	s := v.split.Load()
	switch {
	case s == nil || len(s.groups) == 0:
		return nil
	case len(s.reachable) == 1:
		return s.groups[0].view
	}
	at, _ := slices.BinarySearch(s.bounds, v.turn.Add(goldenRatio))
	if v.Config.Spread.Unit == plan.Open {
		return s.withRoom(&s.groups[at])
	}
	return s.groups[at].view
}

// withRoom corrects a draw by what is open now. Connections come in bursts and
// last, so the shares of a moment ago would leave a group far over its capacity.
func (s *split) withRoom(drawn *sharer) *groupView {
	for i := range s.groups {
		if g := &s.groups[i]; g.filled && g.fullness() < 1 {
			return g.view
		}
	}
	if drawn.fullness() < 1 {
		return drawn.view
	}
	best := drawn
	for i := range s.reachable { // nearest first
		g := &s.reachable[i]
		if best.fullness() < 1 && g.rank > best.rank {
			break
		}
		if g.fullness() < best.fullness() {
			best = g
		}
	}
	return best.view
}

func (g *sharer) fullness() float64 { return (float64(g.view.open.Load()) + g.others) / g.capacity }

// rendezvous is weighted rendezvous hashing: a change of shares moves only the
// keys that it must, and every node agrees.
func (s *split) rendezvous(hash uint64) (winner *groupView) {
	lowest := math.Inf(1)
	for i := range s.groups {
		g := &s.groups[i]
		uniform := (float64(mix(hash^g.view.seed)>>11) + 0.5) / (1 << 53)
		// -log(u) is at least 1-u, which rules most groups out without a logarithm.
		if 1-uniform > lowest*g.share {
			continue
		}
		if score := -math.Log(uniform) / g.share; score < lowest {
			winner, lowest = g.view, score
		}
	}
	return winner
}

// mix is the finalizer of SplitMix64.
func mix(x uint64) uint64 {
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

func (g *groupView) pick(policy plan.Policy) *Endpoint {
	at := g.candidate(policy)
	if g.weighted.Load() {
		// The heaviest endpoint takes every offer, and the lightest one in 1/leastWeight.
		for tries := 0; tries < 2/leastWeight && !g.states[at].accepts(); tries++ {
			at = g.candidate(policy)
		}
	}
	return g.eligible[at]
}

func (g *groupView) candidate(policy plan.Policy) uint64 {
	n := uint64(len(g.eligible))
	switch {
	case policy == plan.Random:
		return rand.Uint64N(n)
	case policy == plan.LeastRequest && n > 1:
		first := rand.Uint64N(n)
		second := (first + 1 + rand.Uint64N(n-1)) % n
		if g.states[second].open.Load() < g.states[first].open.Load() {
			return second
		}
		return first
	}
	return (g.turn.Add(1) - 1) % n
}

// accepts takes a fraction of the offers, evenly spaced: those at which its credit wraps.
func (e *endpointState) accepts() bool {
	weight := e.weight.Load()
	return e.credit.Add(weight)%fullWeight < weight
}
