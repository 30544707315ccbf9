package demo

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"turnout/internal/api"
	"turnout/internal/datadir"
	"turnout/internal/lab"
)

const passthroughConfig = `kind: compute#healthCheck
name: app
region: local
type: TCP
checkIntervalSec: 1
timeoutSec: 1
tcpHealthCheck: {port: 80}
---
kind: compute#networkEndpointGroup
name: app
zone: local-a
networkEndpointType: GCE_VM_IP
networkEndpoints:
%s---
kind: compute#backendService
name: app
region: local
loadBalancingScheme: EXTERNAL
protocol: TCP
healthChecks: [app]
backends: [{group: app}]
---
kind: compute#forwardingRule
name: app
region: local
loadBalancingScheme: EXTERNAL
IPAddress: %s
IPProtocol: TCP
ports: ["80"]
backendService: app
`

// Passthrough shows the eBPF balancer in network namespaces, which end with
// the process. It needs root, and leaves the machine's own network alone.
func Passthrough(ctx context.Context, options Options) error {
	if os.Geteuid() != 0 {
		return errors.New("the passthrough demo makes network namespaces and loads an eBPF program: run it as root, or leave out --passthrough to see the HTTP demo")
	}
	network, err := lab.New(lab.Options{Backends: 3})
	if errors.Is(err, os.ErrPermission) {
		return fmt.Errorf("%w: the demo needs all of root's capabilities, which a container has only if it is privileged", err)
	} else if err != nil {
		return err
	}
	defer network.Close() //nolint:errcheck // the namespaces end with the process in any case
	dir, err := os.MkdirTemp("", "turnout-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir) //nolint:errcheck // the system clears its temporary files too

	t := tour{
		Options: options, url: fmt.Sprintf("http://%s/", lab.VIP4), dataDir: datadir.Dir(dir),
		visitor: clientOn(network.Client), operator: clientOn(network.Balancer), service: "app",
	}
	t.crowd = []stream{{client: t.visitor, site: strings.TrimSuffix(t.url, "/"), paths: []string{"/"}, perSecond: 20}}
	relay, err := relayConsole(network.Balancer)
	if err != nil {
		return err
	}
	defer relay.Close() //nolint:errcheck // it only has a listener to close
	t.console = "http://" + relay.Addr
	var endpoints strings.Builder
	for _, host := range network.Backends {
		b := backendOn(host)
		if err := b.start(); err != nil {
			return err
		}
		defer b.stop()
		t.backends = append(t.backends, b)
		fmt.Fprintf(&endpoints, "  - {ipAddress: %s}\n", host.IPv4)
	}
	config := filepath.Join(dir, "passthrough.yaml")
	if err := os.WriteFile(config, fmt.Appendf(nil, passthroughConfig, endpoints.String(), lab.VIP4), 0o600); err != nil {
		return err
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	t.commands = []string{
		fmt.Sprintf("sudo nsenter --net=%s curl %s", network.Client.Path(), t.url),
		fmt.Sprintf("sudo nsenter --net=%s %s status --data-dir %s", network.Balancer.Path(), self, dir),
		"sudo cat " + config,
	}
	describe(options, network)
	return whileServing(ctx, network.Balancer, t.run, self, "serve", "-f", config, "--data-dir", dir, "--interface", lab.Interface)
}

// relayConsole lets a browser on the machine's own loopback reach the API on the balancer's.
func relayConsole(balancer *lab.Host) (*http.Server, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("listening for the console: %w", err)
	}
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: api.DefaultAddress})
	proxy.Transport, proxy.ErrorLog = clientOn(balancer).Transport, slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)
	server := &http.Server{Addr: listener.Addr().String(), Handler: proxy, ReadHeaderTimeout: 10 * time.Second}
	go server.Serve(listener) //nolint:errcheck // it returns when the relay is closed
	return server, nil
}

func describe(options Options, network *lab.Lab) {
	fmt.Fprintln(options.Out, "Each of these machines is a network namespace:")
	row := func(host *lab.Host, role string) {
		fmt.Fprintf(options.Out, "  %-9s %-14s %s\n", host.Name, host.IPv4, role)
	}
	row(network.Client, "sends the requests")
	row(network.Router, fmt.Sprintf("routes %s to the balancer", lab.VIP4))
	row(network.Balancer, "passes each packet to a backend, in eBPF")
	for _, host := range network.Backends {
		row(host, fmt.Sprintf("holds %s, and answers the client directly", lab.VIP4))
	}
	fmt.Fprintln(options.Out)
}

func clientOn(host *lab.Host) *http.Client {
	return &http.Client{Transport: &http.Transport{DialContext: host.Dial, DisableKeepAlives: true}}
}

func backendOn(host *lab.Host) *backend {
	return &backend{name: host.Name, listen: func() (net.Listener, error) { return host.Listen(80) }}
}

// whileServing runs the balancer for as long as show does. It is a process of
// its own, since only that puts all of its threads in the host's namespace.
func whileServing(ctx context.Context, host *lab.Host, show func(context.Context) error, program string, args ...string) error {
	running, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	var log bytes.Buffer
	balancer := exec.CommandContext(running, program, args...)
	balancer.Stderr, balancer.WaitDelay = &log, 5*time.Second
	balancer.Cancel = func() error { return balancer.Process.Signal(syscall.SIGTERM) }
	balancer.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // Ctrl-C is for the demo alone
	if err := host.Start(balancer); err != nil {
		return fmt.Errorf("starting the balancer: %w", err)
	}
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		_ = balancer.Wait() // the state says how it ended
		stop(fmt.Errorf("the balancer ended (%v):\n%s", balancer.ProcessState, bytes.TrimSpace(log.Bytes())))
	}()
	err := show(running)
	if ctx.Err() != nil {
		err = ctx.Err()
	} else if running.Err() != nil {
		err = context.Cause(running)
	}
	stop(nil)
	<-ended
	return err
}
