// Package node is one running Turnout: its store, its API and its data planes.
package node

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/coreos/go-systemd/v22/daemon"

	"turnout/internal/announce"
	"turnout/internal/api"
	"turnout/internal/api/leases"
	"turnout/internal/audit"
	"turnout/internal/compile"
	"turnout/internal/control"
	"turnout/internal/datadir"
	"turnout/internal/fleet"
	"turnout/internal/issuer"
	"turnout/internal/mesh"
	"turnout/internal/plan"
	"turnout/internal/roster"
	"turnout/internal/store"
	"turnout/internal/wake"
)

const (
	// drainTimeout is how long requests in flight may take once a node is stopping.
	drainTimeout = 30 * time.Second
	// withdrawalTime is how long a node goes on accepting after it has withdrawn its addresses.
	withdrawalTime = time.Second
)

type node struct {
	Options
	*observer
	lock       io.Closer // of the data directory; nil unless this process has it
	adminToken string
	identity   *fleet.Identity
	api        *apiListener
	xds        *xdsListener // nil without an xDS server
	peers      net.Listener // nil for a single node
	closeEtcd  func()

	store       *store.Store
	audit       *audit.Log
	control     *control.Control
	mesh        *mesh.Mesh
	member      *fleet.Member
	traffic     *traffic
	announcer   *announce.Announcer
	issuer      *issuer.Issuer
	security    *security
	invalidator *invalidator
	iap         *identityProxy
	agents      *leases.Server
	server      *apiServer

	// The crews stop in this order.
	reporters, writers, carriers, heralds crew
	standingChanged, unsaved              wake.Signal

	offered     offering
	saved       store.State // on disk; keepSaved owns it
	stopping    atomic.Bool
	lastReload  atomic.Pointer[api.Reload]
	lastUpgrade atomic.Pointer[api.Upgrade]
}

// Run serves until ctx ends or another process has taken over, then drains. If
// the files are refused at the start, the error is a resource.Problems.
func Run(ctx context.Context, options Options) error {
	n := &node{
		Options: options, closeEtcd: func() {}, audit: audit.Open(options.DataDir.AuditLog(), options.Log),
		standingChanged: wake.New(), unsaved: wake.New(), saved: store.State{Revision: -1},
	}
	defer n.release()
	begin := n.start
	if n.Predecessor != nil {
		begin = n.takeOver
	}
	if err := begin(ctx); err != nil {
		return err
	}
	for {
		select {
		case <-n.Reload:
			if hasKeyPairs := n.reloadKeyPairs(); len(n.Files) > 0 || !hasKeyPairs && !n.inFleet() {
				n.reload(ctx)
			}
		case <-n.Upgrade:
			if replaced, err := n.upgrade(ctx); replaced {
				return errors.Join(err, n.retire(ctx))
			}
		case <-ctx.Done():
			return n.stop()
		}
	}
}

// start is for a node that takes over from nobody.
func (n *node) start(ctx context.Context) (err error) {
	if n.lock, err = n.DataDir.Lock(); err != nil {
		return err
	}
	if n.api, err = listenAPI(n.Options, nil); err != nil {
		return err
	}
	if n.xds, err = listenXDS(n.Options, nil); err != nil {
		return err
	}
	if err := n.identify(); err != nil {
		return err
	}
	open := n.openEmbedded
	if n.inFleet() {
		open = n.joinFleet
	}
	if err := open(ctx); err != nil {
		return err
	}
	if err := n.assemble(); err != nil {
		return err
	}
	n.carry(ctx)
	if n.heralds.start(n.announcer.Run); n.inFleet() {
		n.mesh.Serve(n.peers)
	}
	return n.open()
}

// identify reads who the node is.
func (n *node) identify() (err error) {
	if n.identity, err = fleet.ReadIdentity(n.DataDir); err != nil {
		return err
	} else if n.identity.Nodes != nil && !n.inFleet() {
		return fmt.Errorf("%s is the data directory of a node in a fleet: give --etcd, or another --data-dir", n.DataDir)
	}
	n.adminToken, err = datadir.Secret(n.DataDir.AdminToken(), rand.Text)
	self := &n.identity.Self
	self.Zone, self.Version, self.AdminHash = n.Zone, fleet.Version(), fleet.AdminHash(n.adminToken)
	if !n.inFleet() {
		self.Name = cmp.Or(n.Name, fleet.HostName())
	}
	return err
}

// assemble makes the parts, which do nothing yet.
func (n *node) assemble() error {
	key, self := n.store.Key(), n.identity.Self
	tunnelKeys, err := roster.OpenKeys(key.Derive("tunnels"), n.DataDir.TunnelEpoch(), n.inFleet(), time.Now())
	if err != nil {
		return err
	}
	var secret []byte
	if n.inFleet() {
		secret = key.Derive("mesh")
	}
	n.mesh = mesh.New(mesh.Node{Name: self.Name, Zone: n.Zone, Address: self.Address, Networks: n.Interfaces.Named()}, secret, n.Log)
	n.member = fleet.New(n.store, n.mesh, n.identity, n.Log, n.standingChanged.Raise)
	n.announcer = announce.New(n.mesh, n.Interfaces, n.Log)
	trafficLog, err := n.openTrafficLog()
	if err != nil {
		return err
	}
	n.traffic = newTraffic(n.Options, n.mesh, key.Derive("affinity cookies"), tunnelKeys)
	n.observer = n.newObserver(trafficLog)
	n.traffic.proxies.Announced, n.traffic.moved = n.announcer.Covers, n.standingChanged
	if n.traffic.xds = n.newXDSServer(); n.traffic.xds != nil {
		n.traffic.registry.Clients = n.traffic.xds.Loads
	}
	n.shareTickets()
	n.invalidator = n.newCache()
	n.security, n.iap = n.newSecurity(), n.newIAP()
	n.issuer = n.newIssuer()
	n.server = n.newAPIServer()
	return nil
}

// carry hears the other nodes, and then starts the data planes.
func (n *node) carry(ctx context.Context) {
	n.member.Meet()
	n.mesh.Settle(ctx)
	n.followFleet()
	n.control.Follow(func(revision int64, change plan.Change) {
		n.announcer.Configure(compile.Announcements(n.control.Current().Set))
		n.invalidator.follow(n.control.Current().Set)
		n.tracer.Configure(compile.Tracing(n.control.Current().Set))
		n.security.follow(n.control.Current().Set)
		n.traffic.offer(revision, change)
		n.issuer.Changed()
		n.unsaved.Raise()
	})
	n.traffic.applied = n.agents.Changed
	n.carriers.start(n.traffic.run)
	n.carriers.start(n.sampleOften)
	n.carriers.start(n.security.run)
	n.carriers.start(func(ctx context.Context) { n.traffic.proxies.Pressure.Watch(ctx, n.MemoryLimit, n.Log) })
}

// open starts all that only one process of a node may do.
func (n *node) open() error {
	if err := errors.Join(datadir.WriteLine(n.DataDir.APIURL(), n.api.URL), datadir.WriteLine(n.DataDir.PID(), fmt.Sprint(os.Getpid()))); err != nil {
		if n.Predecessor == nil {
			return err
		}
		n.Log.Error("clients and scripts may not find this process", "error", err)
	}
	n.writers.start(n.control.Run)
	n.writers.start(n.agents.Run)
	n.writers.start(n.issuer.Run)
	n.writers.start(n.keepKeysFresh)
	n.reporters.start(n.keepStanding)
	n.reporters.start(n.member.Run)
	if n.inFleet() {
		n.writers.start(n.keepSaved)
		n.Log.Info("the node is in a fleet", "name", n.mesh.Self.Name, "peer-address", n.mesh.Self.Address)
	}
	n.serveXDS()
	n.server.serve(n.api)
	n.Log.Info("API is listening", "url", n.api.URL, "token", n.DataDir.AdminToken())
	return nil
}

// stop draws traffic away before it ends any.
func (n *node) stop() error {
	n.stopping.Store(true)
	n.notify(daemon.SdNotifyStopping)
	n.closeXDS()
	n.reporters.stop()
	withdrawn, withdrew := time.After(withdrawalTime), n.withdraw()
	n.mesh.Leave()
	if n.member.Resign(); withdrew {
		n.Log.Info("the node has withdrawn its addresses")
		<-withdrawn
	}
	n.writers.stop()
	n.carriers.stop()

	n.Log.Info("draining", "limit", drainTimeout)
	drain, cancel := context.WithTimeout(context.Background(), drainTimeout)
	defer cancel()
	err := n.traffic.drain(drain)
	n.heralds.stop()
	n.announcer.Close()
	_, _ = os.Remove(n.DataDir.APIURL()), os.Remove(n.DataDir.PID()) // the next start replaces them
	return err
}

// release frees whatever the node still has.
func (n *node) release() {
	n.closeXDS()
	n.reporters.stop()
	n.writers.stop()
	n.carriers.stop()
	n.heralds.stop()
	if n.server != nil {
		n.server.close()
	}
	if n.mesh != nil {
		n.mesh.Close()
	}
	if n.observer != nil {
		n.stopObserving()
	}
	n.closeEtcd()
	_ = n.audit.Close() // each entry was written whole
	if n.api != nil {
		_ = n.api.Close()
	}
	for _, held := range []io.Closer{n.peers, n.lock} {
		if held != nil {
			_ = held.Close()
		}
	}
}

// notify tells systemd, if that started the node.
func (n *node) notify(state string) {
	if _, err := daemon.SdNotify(false, state); err != nil {
		n.Log.Warn("systemd can't be told", "state", state, "error", err)
	}
}

// crew is goroutines that stop together. One goroutine starts and stops them.
type crew struct {
	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup
}

func (c *crew) start(run func(context.Context)) {
	if c.ctx == nil {
		c.ctx, c.cancel = context.WithCancel(context.Background())
	}
	c.running.Go(func() { run(c.ctx) })
}

func (c *crew) stop() {
	if c.ctx != nil {
		c.cancel()
		c.running.Wait()
	}
}
