package node

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"turnout/internal/api/aip"
	"turnout/internal/api/clusters"
	"turnout/internal/api/door"
	"turnout/internal/api/gce"
	"turnout/internal/api/leases"
	"turnout/internal/api/ledger"
	"turnout/internal/api/native"
)

// apiListener is the API's socket and, with TLS, its certificate.
type apiListener struct {
	net.Listener
	socket      *net.TCPListener
	URL         string
	certificate *keyPair // nil without TLS
}

// listenAPI binds the address, unless it is given a former process's socket.
func listenAPI(options Options, socket *net.TCPListener) (*apiListener, error) {
	address, err := net.ResolveTCPAddr("tcp", options.API)
	if err != nil {
		return nil, fmt.Errorf("the API can't listen: %w: choose another address with --api", err)
	}
	if options.APICert == "" && !options.APIInsecure && !address.IP.IsLoopback() {
		return nil, fmt.Errorf("%s is not a loopback address, so tokens would cross the network in the clear: give --api-cert and --api-key, or --api-insecure", options.API)
	}
	l := &apiListener{}
	if l.certificate, err = loadKeyPair("the API", "api", options.APICert, options.APIKey); err != nil {
		return nil, err
	}
	if socket == nil {
		socket, err = net.ListenTCP("tcp", address)
	}
	if l.socket = socket; err != nil {
		return nil, fmt.Errorf("the API can't listen: %w: choose another address with --api", err)
	}
	local := *socket.Addr().(*net.TCPAddr)
	if local.IP.IsUnspecified() {
		local.IP = net.IPv4(127, 0, 0, 1)
	}
	l.Listener, l.URL = socket, "http://"+local.String()
	if options.APICert != "" {
		l.URL, l.Listener = "https://"+local.String(), tls.NewListener(socket, l.certificate.config())
	}
	return l, nil
}

// apiServer serves every API of a node.
type apiServer struct {
	http.Server
	listener    net.Listener
	log         *slog.Logger
	endCalls    context.CancelFunc // ends the operations, which outlive their calls
	serving     sync.WaitGroup
	connections atomic.Int64
}

func (n *node) newAPIServer() *apiServer {
	d := &door.Door{
		Control: n.control, Store: n.store, Node: n, Fleet: n.member, Audit: n.audit, Log: n.Log, Managed: n.issuer.Status,
		AdminToken: n.adminToken, Zone: n.Zone, ServesFiles: len(n.Files) > 0,
	}
	n.agents = leases.New(d, machines{n.traffic, n.member}, n.member, n.mesh)
	d.Agent = n.agents.Status
	lifetime, endCalls := context.WithCancel(context.Background())
	operations := ledger.New(lifetime, d)

	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		switch {
		case !n.Ready():
			http.Error(w, "not ready", http.StatusServiceUnavailable)
		case n.member.Drained():
			http.Error(w, "drained", http.StatusServiceUnavailable)
		case n.control.Stale() != nil:
			fmt.Fprintln(w, "ready, but stale")
		default:
			fmt.Fprintln(w, "ready")
		}
	})
	native.Register(mux, d)
	native.RegisterMetrics(mux, d)
	registerConsole(mux)
	clusters.Register(mux, d)
	n.agents.Register(mux)
	gce.New(d, operations).Register(mux)
	aip.Register(mux, d, operations)
	n.iap.register(mux)
	return &apiServer{log: n.Log, endCalls: endCalls, Server: http.Server{
		Handler:           mux,
		ReadHeaderTimeout: 10 * time.Second,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    64 << 10,
		ErrorLog:          slog.NewLogLogger(n.Log.Handler(), slog.LevelWarn),
	}}
}

func (s *apiServer) serve(listener net.Listener) {
	s.listener = listener
	s.ConnState = func(_ net.Conn, state http.ConnState) {
		s.connections.Add(map[http.ConnState]int64{http.StateNew: 1, http.StateClosed: -1, http.StateHijacked: -1}[state])
	}
	s.serving.Go(func() {
		if err := s.Serve(listener); !errors.Is(err, http.ErrServerClosed) && !errors.Is(err, net.ErrClosed) {
			s.log.Error("the API stopped", "error", err)
		}
	})
}

// quiesce takes no more connections, and gives the calls that are under way a
// moment to end. Shutdown would drop a request that has arrived but not been read.
func (s *apiServer) quiesce() {
	const patience = 3 * time.Second
	_ = s.listener.Close()
	s.serving.Wait()
	s.SetKeepAlivesEnabled(false)
	for deadline := time.Now().Add(patience); s.connections.Load() > 0 && time.Now().Before(deadline); {
		time.Sleep(2 * time.Millisecond)
	}
}

func (s *apiServer) close() {
	s.endCalls()
	_ = s.Close() // its listener may be closed already
	s.serving.Wait()
}
