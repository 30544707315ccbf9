package passthrough

import (
	"cmp"
	"errors"
	"math/bits"
	"net/netip"

	"turnout/internal/plan"
)

// backends owns the entries that Maglev tables and flows point to.
type backends struct {
	kernel  *kernel
	hops    *hops
	zones   zones
	indexes indexes
	uses    map[uint16]uint16 // how often each index has been given out
	// inherited holds the indexes that a former process gave, until they are claimed.
	inherited map[identity]uint16
}

// backendKey is what makes an endpoint the same from one view to the next.
type backendKey struct {
	name    string
	address netip.Addr
}

// backend is an endpoint's membership of one pool.
type backend struct {
	hop   *hop
	isPod bool
	value bpfBackend
	metering
}

func (b *backend) index() uint16 { return uint16(b.value.Id) }

// lacksAgent says that its port or its address would have to be translated, and nothing can.
func (b *backend) lacksAgent() bool {
	return (b.value.Port != 0 || b.isPod) && (b.hop == nil || !b.hop.tunnel)
}

func newBackends(kernel *kernel, hops *hops) *backends {
	return &backends{
		kernel: kernel, hops: hops, zones: zones{own: hops.options.Zone},
		indexes: indexes{what: "endpoints, summed over its services", limit: bpfLimitMAX_BACKENDS},
		uses:    map[uint16]uint16{},
	}
}

// add returns a backend that still needs a way.
func (b *backends) add(pool *pool, key backendKey) (_ *backend, err error) {
	known := identify(pool.poolKey, key.name+" "+key.address.String())
	index, wasKnown := b.inherited[known]
	if delete(b.inherited, known); !wasKnown || !b.indexes.claim(index) {
		if index, err = b.indexes.take(); err != nil {
			return nil, err
		}
		b.uses[index]++
	}
	return &backend{value: bpfBackend{Id: b.id(index), Pool: pool.index, Usable: true, Identity: known}}, nil
}

func (b *backends) id(index uint16) uint32 { return uint32(b.uses[index])<<16 | uint32(index) }

// aim sets the way to a backend. Its flows stay with it.
func (b *backends) aim(target *backend, key backendKey, endpoint *plan.Endpoint, network, zone string) error {
	way, crossing := hopKey{network: network, address: cmp.Or(endpoint.Tunnel, key.address), tunnel: endpoint.Tunnel.IsValid()}, b.zones.numberOf(zone)
	port := bits.ReverseBytes16(endpoint.TargetPort) // the program is little-endian
	if endpoint.TargetPort == endpoint.ClientPort {
		port = 0
	}
	way.toPods, way.translates = way.tunnel && endpoint.Pod, way.tunnel && (endpoint.Pod || port != 0)
	if target.hop != nil && target.hop.hopKey == way && target.value.Port == port && target.isPod == endpoint.Pod && target.value.Zone == crossing {
		return nil
	}
	if target.isPod = endpoint.Pod; target.isPod {
		if err := put(b.kernel.Pods, target.index(), bpfPod{Address: addressWords(key.address)}); err != nil {
			return err
		}
	}
	hop, err := b.hops.acquire(way)
	if err != nil {
		return err
	}
	b.hops.release(target.hop)
	target.hop, target.value.Hop, target.value.Port = hop, hop.index, port
	if target.value.Zone = crossing; target.lacksAgent() {
		target.value.Hop = 0
	}
	return b.publish(target)
}

func (b *backends) publish(target *backend) error {
	return put(b.kernel.Backends, target.index(), target.value)
}

func (b *backends) setUsable(target *backend, usable bool) error {
	if target.value.Usable == usable {
		return nil
	}
	target.value.Usable = usable
	return b.publish(target)
}

// forgetFlows makes a backend's flows select afresh.
func (b *backends) forgetFlows(target *backend) error {
	b.uses[target.index()]++
	target.value.Id = b.id(target.index())
	return b.publish(target)
}

// remove makes a backend's flows select afresh. No table may still name it.
func (b *backends) remove(target *backend) error {
	b.hops.release(target.hop)
	b.indexes.free(target.index())
	return errors.Join(put(b.kernel.Backends, target.index(), bpfBackend{Id: target.value.Id}), b.clearLoad(target))
}
