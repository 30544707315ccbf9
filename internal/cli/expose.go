package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"turnout/internal/api"
	"turnout/internal/control"
	"turnout/internal/expose"
	"turnout/internal/manifest"
	"turnout/internal/node"
)

// exposer is one call of `expose`.
type exposer struct {
	request  api.Exposure
	balancer *expose.Balancer
	cmd      *cobra.Command
	server   *connection
	format   *format
	options  api.WriteOptions
}

func exposeCommand() *cobra.Command {
	var serve bool
	cmd := &cobra.Command{
		Use:   "expose LISTEN BACKEND...",
		Short: "Make an HTTP balancer in one line",
		Long: `Make an HTTP balancer in one line, as an apply in the set expose-NAME.

An address is IP:PORT, or PORT or localhost:PORT for 127.0.0.1. LISTEN may also be
:PORT, for every IPv4 address of the machine.
Run it again to change the backends. "turnout delete --set expose-NAME" removes it.`,
		Example:           "  turnout expose --serve 8080 9001 9002\n  turnout expose 10.0.0.5:80 10.0.1.1:3000 10.0.1.2:3000 --name shop --health-path /healthz",
		Args:              arguments(2, many),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	e := &exposer{cmd: cmd, server: connectionFlags(cmd), format: formatFlag(cmd)}
	projectFlag(cmd, &e.options.Project, "the balancer's `project`, if not default")
	flags := cmd.Flags()
	flags.StringVar(&e.request.Name, "name", "", "the `name` of the balancer's resources (default: from LISTEN, such as http-8080)")
	flags.StringVar(&e.request.HealthPath, "health-path", "", "probe this `path` over HTTP, rather than only connecting")
	flags.BoolVar(&e.options.DryRun, "dry-run", false, "check the resources and print them as YAML, but store nothing")
	flags.BoolVar(&serve, "serve", false, "run a server in the foreground, with its API at --api")
	for _, other := range []string{"dry-run", "token-file", "ca-file"} {
		cmd.MarkFlagsMutuallyExclusive("serve", other)
	}
	check(cmd, e.read)
	cmd.RunE = work(func(cmd *cobra.Command, _ []string) error {
		if serve {
			return e.serve()
		}
		client, err := e.server.client()
		if err == nil {
			err = e.apply(cmd.Context(), client)
		}
		if !errors.Is(err, api.ErrNoServer) {
			return err
		} else if e.options.DryRun {
			return e.dryRunAlone()
		}
		return fmt.Errorf("%w\nAdd --serve to run one in the foreground", err)
	})
	return cmd
}

// read takes the arguments LISTEN BACKEND..., and checks the flags.
func (e *exposer) read(args []string) (err error) {
	e.request.Listen = args[0]
	for _, address := range args[1:] {
		e.request.Backends = append(e.request.Backends, api.ExposedBackend{Address: address})
	}
	e.balancer, err = expose.New(e.request, expose.Labels{Name: "--name", Listen: "LISTEN", HealthPath: "--health-path"})
	return err
}

func (e *exposer) apply(ctx context.Context, client *api.Client) error {
	files, err := e.balancer.Files(e.options.Project)
	if err != nil {
		return err
	}
	result, err := client.Apply(ctx, api.Apply{Files: files, Set: e.balancer.Set(), OwnOnly: true}, e.options)
	if err != nil {
		return err
	} else if e.options.DryRun {
		return showDocuments(e.cmd.OutOrStdout(), *e.format, e.balancer.Documents(e.options.Project))
	}
	return report(e.cmd, *e.format, result, func(t *table, result api.Result) {
		if resultTable(t, result); result.NotServing == "" {
			t.row(fmt.Sprintf("http://%v/ balances over %s.", e.balancer.Listen, count(len(e.request.Backends), "backend")))
		}
		t.row("To remove it: turnout delete --set " + e.balancer.Set() + either(e.options.Project != "", " --project "+e.options.Project, ""))
	})
}

// dryRunAlone checks what can be checked with no server.
func (e *exposer) dryRunAlone() error {
	files, err := e.balancer.Files(e.options.Project)
	if err == nil {
		_, err = control.Empty().Try(control.FromFiles(manifest.Parse(files)), time.Now())
	}
	if err != nil {
		return err
	}
	return showDocuments(e.cmd.OutOrStdout(), *e.format, e.balancer.Documents(e.options.Project))
}

// serve runs a server, and applies the balancer to it. If that fails, it stops the server.
func (e *exposer) serve() error {
	options := node.Options{DataDir: e.server.dir(), API: cmp.Or(e.server.api, api.DefaultAddress)}
	if err := checkServeFlags(options); err != nil {
		return misuse{err}
	}
	// An address in the directory must be the new server's, and no other's.
	lock, err := options.DataDir.Lock()
	if err != nil {
		return fmt.Errorf("%w\nTo use a server that is running, leave out --serve", err)
	}
	_ = os.Remove(options.DataDir.APIURL()) // only a killed server leaves one
	_ = lock.Close()

	ctx, stop := context.WithCancel(e.cmd.Context())
	defer stop()
	stopped := make(chan error, 1)
	go func() {
		defer stop()
		stopped <- runNode(ctx, e.cmd, options)
	}()
	var client *api.Client
	if err = poll(ctx, func() (err error) { client, err = localClient(options.DataDir); return err }); err == nil {
		err = e.apply(ctx, client)
	}
	if err == nil || ctx.Err() != nil {
		return <-stopped
	}
	stop()
	return errors.Join(err, <-stopped)
}
