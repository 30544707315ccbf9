package passthrough

import (
	"errors"
	"fmt"
	"time"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"turnout/internal/trafficlog"
)

// handoverWait is the longest that a working program is kept for the sake of ARP and NDP.
const handoverWait = time.Second

// forwarder is everything that exists only once there is a frontend to serve.
// It belongs to the network namespace of the thread that opened it.
type forwarder struct {
	options   Options
	netlink   *netlink.Handle
	kernel    *kernel
	hooks     *hooks
	hops      *hops
	watcher   *watcher
	reports   *reports
	pools     *pools
	frontends *frontends
	// notPinned is why forwarding would end with the process.
	notPinned error
	// started is set once the program has been on every interface, or has taken over.
	started bool
	// serving is set once packets follow its tables.
	serving bool
}

// openForwarder loads the program, and attaches it nowhere yet.
func openForwarder(options Options, logs *trafficlog.Log, flowBuckets uint32) (_ *forwarder, err error) {
	f := &forwarder{options: options}
	if f.netlink, err = netlink.NewHandle(unix.NETLINK_ROUTE); err != nil {
		return nil, fmt.Errorf("opening a netlink socket: %w", err)
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, f.close())
		}
	}()
	if err := checkInterfaces(f.netlink, options.Interfaces.All()); err != nil {
		return nil, err
	}
	if err := checkPrivileges(); err != nil {
		return nil, err
	}
	var dir string
	dir, f.notPinned = options.Pins.makeDir()
	held, err := options.Pins.claim(dir, f.netlink, options.Clsact)
	if err != nil {
		return nil, err
	}
	f.hooks = &hooks{netlink: f.netlink, options: options, held: held, former: len(held.Leftovers()) > 0}
	if err := f.load(logs, flowBuckets); err != nil {
		return nil, err
	}
	if f.watcher, err = startWatcher(f.hooks, f.hops, options.Log); err != nil {
		return nil, err
	}
	if f.notPinned != nil && options.Pins.Root != "" {
		options.Log.Warn("passthrough is not pinned, so it will stop with this process; turnout doctor says how to fix that", "reason", f.notPinned)
	}
	return f, nil
}

// load makes fresh maps, but for the flow tables of a former process.
func (f *forwarder) load(logs *trafficlog.Log, flowBuckets uint32) error {
	spec, err := sizedSpec(flowBuckets)
	if err != nil {
		return err
	}
	old, unusable := openLegacy(f.hooks.held.dir, spec)
	defer old.close()
	if f.kernel, err = loadKernel(spec, f.options, old); err != nil {
		return err
	}
	if unusable != nil {
		f.options.Log.Warn("passthrough can't use the former flow table, and will place every flow by its hash", "reason", unusable)
	}
	if f.reports, err = startReports(f.kernel, logs, f.options.Log); err != nil {
		return err
	}
	sources := &sourceSets{kernel: f.kernel, all: map[string]*sourceSet{}}
	f.hooks.kernel, f.hops = f.kernel, newHops(f.kernel, f.netlink, f.options)
	f.pools, f.frontends = newPools(f.kernel, f.hops, sources, f.reports, f.options), newFrontends(f.kernel, f.hops, sources, f.reports)
	return f.inherit(old.inheritance())
}

// attach says why frontends can't be served. At first every interface must take
// the program, so that a wrong one is noticed. After that one is enough: losing
// another must not make a change to a frontend stop it.
func (f *forwarder) attach() error {
	attached, err := f.hooks.sync()
	if err != nil && (!f.started || attached == 0) {
		return err
	}
	if f.started = true; err != nil {
		signal(f.watcher.outdated) // it reports the error, and keeps trying
	}
	return nil
}

// serve puts packets on this process's tables, which must be complete. The maps
// are pinned first: they suit the former program's flows too, whereas the former
// maps don't know the backends that this program adds.
func (f *forwarder) serve() {
	if f.hooks.state().Former {
		f.hops.expect(f.pools.usableHops())
		f.hops.await(handoverWait)
	}
	if dir := f.hooks.held.dir; dir != "" {
		if err := f.kernel.bequeath(dir); err != nil {
			f.options.Log.Error("passthrough could not pin its maps, so a restart will lose the flow table", "error", err)
		}
	}
	f.hooks.open()
	if _, err := f.hooks.sync(); err != nil {
		signal(f.watcher.outdated)
	}
	f.takeOver()
	f.started, f.serving = true, true
}

func (p *pools) usableHops() (hops []*hop) {
	for _, pool := range p.all {
		for _, member := range pool.members {
			if member.value.Usable && member.hop != nil {
				hops = append(hops, member.hop)
			}
		}
	}
	return hops
}

func (f *forwarder) state() State {
	state := f.hooks.state()
	if state.Waiting = !f.serving; f.notPinned != nil {
		state.NotPinned = f.notPinned.Error()
	}
	return state
}

// close leaves a pinned program in place if it forwards anything. It takes a forwarder that is partly open.
func (f *forwarder) close() (err error) {
	defer f.netlink.Close()
	if f.watcher != nil {
		err = f.watcher.close()
	}
	if f.reports != nil {
		err = errors.Join(err, f.reports.close())
	}
	switch {
	case f.hooks == nil:
	case f.hooks.former || f.serving && len(f.frontends.all) > 0:
		err = errors.Join(err, f.hooks.held.release())
	default:
		err = errors.Join(err, f.hooks.held.remove())
	}
	if f.kernel != nil {
		err = errors.Join(err, f.kernel.close())
	}
	return err
}
