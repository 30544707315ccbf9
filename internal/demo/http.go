package demo

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"

	"turnout/internal/datadir"
	"turnout/internal/manifest"
	"turnout/internal/node"
)

// HTTP shows an Application Load Balancer on loopback. It needs no privileges.
func HTTP(ctx context.Context, options Options) error {
	dir, err := os.MkdirTemp("", "turnout-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir) //nolint:errcheck // the system clears its temporary files too

	s := shop{WebPort: int(options.Port)}
	defer s.close()
	if err := s.open(); err != nil {
		return err
	}
	config := filepath.Join(dir, "http.yaml")
	text, err := s.config()
	if err == nil {
		err = os.WriteFile(config, text, 0o600)
	}
	if err != nil {
		return err
	}
	client := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	t := tour{
		Options: options, url: fmt.Sprintf("http://127.0.0.1:%d/", s.WebPort), visitor: client, operator: client, dataDir: datadir.Dir(dir),
		service: s.Web.Name, backends: s.Web.backends, files: []manifest.File{{Name: config, Content: text}}, crowd: s.crowd(),
	}
	t.commands = []string{"curl -i " + t.url, "turnout status --data-dir " + dir, "cat " + config}

	ctx, stop := context.WithCancelCause(ctx)
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		stop(node.Run(ctx, node.Options{DataDir: t.dataDir, API: "127.0.0.1:0", Log: slog.New(slog.DiscardHandler)}))
	}()
	err = t.run(ctx)
	stop(nil)
	<-stopped
	return err
}

// startOnLoopback starts a backend on a free port, which it keeps when it is
// started again.
func startOnLoopback(name string, how behaviour) (*backend, int, error) {
	address := &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}
	b := &backend{name: name, behaviour: how, listen: func() (net.Listener, error) {
		listener, err := net.Listen("tcp", address.String())
		if err == nil {
			address = listener.Addr().(*net.TCPAddr)
		}
		return listener, err
	}}
	err := b.start()
	return b, address.Port, err
}

// freePort prefers one that people expect, or none for 0.
func freePort(preferred int) (int, error) {
	listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", preferred))
	if err != nil {
		if listener, err = net.Listen("tcp", "127.0.0.1:0"); err != nil {
			return 0, err
		}
	}
	return listener.Addr().(*net.TCPAddr).Port, listener.Close()
}
