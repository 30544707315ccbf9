package cli

import (
	"fmt"
	"maps"
	"net"
	"path"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"turnout/internal/api"
)

func statusCommand() *cobra.Command {
	var project string
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show what a server is serving, and the health of each endpoint",
		Args:  cobra.NoArgs,
	}
	server, format := connectionFlags(cmd), formatFlag(cmd)
	projectFlag(cmd, &project, "show only this `project`")
	cmd.RunE = server.work(func(client *api.Client, _ []string) error {
		status, err := client.ProjectStatus(cmd.Context(), project)
		if err != nil {
			return err
		}
		return show(cmd.OutOrStdout(), *format, status, statusTable)
	})
	return cmd
}

func statusTable(t *table, status api.Status) {
	t.row(fmt.Sprintf("Revision %d, %s.", status.Revision, either(status.Ready, "ready", "not ready")))
	standingLines(t, status)
	if status.Transport != "" {
		t.row("The proxies use " + status.Transport + ".")
	}
	if status.XDS != nil {
		t.row("The xDS server is at " + status.XDS.Address + either(status.XDS.TLS, ", with TLS.", "."))
	}
	if status.Reload != nil && status.Reload.Error != "" {
		t.lines("The last reload was refused:\n" + status.Reload.Error)
	}
	t.row()
	frontendTable(t, status.Frontends...)
	if status.Passthrough != nil {
		passthroughLines(t, *status.Passthrough)
	}
	if drops := counters(status.Drops); drops != "" {
		t.row("Packets dropped before any rule: " + drops)
	}
	for _, crossing := range status.CrossZone {
		t.row(fmt.Sprintf("Sent to zone %s: %d packets, %d bytes.", crossing.Zone, crossing.Packets, crossing.Bytes))
	}
	t.row()
	if len(status.Services) > 0 || len(status.Buckets) == 0 {
		serviceTable(t, status.Services)
	}
	if len(status.Services) > 0 && len(status.Buckets) > 0 {
		t.row()
	}
	bucketTable(t, status.Buckets)
	tunnelTable(t, status.Tunnels)
	announcementTables(t, status)
}

func tunnelTable(t *table, tunnels []api.TunnelStatus) {
	if len(tunnels) == 0 {
		return
	}
	t.row()
	t.row("AGENT", "VIPS", "DETAIL")
	names := labels(tunnels, func(tunnel api.TunnelStatus) string { return tunnel.Instance })
	for i, tunnel := range tunnels {
		t.row(names[i], fmt.Sprint(len(tunnel.VIPs)), strings.TrimSpace(counters(tunnel.Counters)+" "+tunnel.Fault))
	}
}

func passthroughLines(t *table, p api.PassthroughStatus) {
	switch {
	case p.Former:
		t.row("The program of the former process is still forwarding passthrough, by the rules and health that it last had.")
	case p.Waiting && p.Problem == "":
		t.row("Passthrough starts once every endpoint has been probed.")
	case p.Problem != "" && !p.Waiting:
		t.lines("Passthrough is not on every hook, and keeps trying: " + p.Problem)
	}
	if p.NotPinned != "" {
		t.row("Passthrough is not pinned, so it stops with this process: " + p.NotPinned + ". See turnout doctor.")
	} else if p.Hook != "" && !p.Waiting {
		t.row(fmt.Sprintf("Passthrough is on %s, and pinned in %s.", p.Hook, p.Pinned))
	}
}

func frontendTable(t *table, frontends ...api.FrontendStatus) {
	t.row("FORWARDING RULE", "KIND", "ADDRESS", "STATE", "DETAIL")
	names := labels(frontends, func(f api.FrontendStatus) string { return f.ID })
	for i, f := range frontends {
		address := f.Protocol + " " + net.JoinHostPort(f.Address, strings.Join(f.Ports, ","))
		t.row(names[i], f.Kind, address, either(f.Serving, "serving", "stopped"), either(f.Serving, counters(f.Counters), f.Error))
	}
	certificateTable(t, frontends)
}

func serviceTable(t *table, services []api.ServiceStatus) {
	t.row("BACKEND SERVICE", "ENDPOINT", "HEALTH", "SINCE", "LAST RESULT")
	names := labels(services, func(s api.ServiceStatus) string { return s.ID })
	for i, service := range services {
		name := names[i]
		if len(service.Endpoints) == 0 {
			t.row(name, "none", "-", "-", "-")
		}
		for _, e := range service.Endpoints {
			t.row(name, e.Name, either(e.Ejected, "ejected", either(e.Healthy, "healthy", "unhealthy")), moment(e.Since), lastResult(e)+placement(e))
		}
		for _, endpoint := range service.Draining {
			t.row(name, endpoint, "draining", "-", "has left the service, and keeps its connections")
		}
	}
	for i, service := range services {
		if service.FailedOver {
			t.row(names[i] + " has failed over: its backups take new connections.")
		}
		if service.WeightsIgnored {
			t.row(names[i] + " gives equal shares until every endpoint that replies sends X-Load-Balancing-Endpoint-Weight, from 0 to 1000.")
		}
	}
	groupTable(t, services)
}

// placement words what besides its health decides a passthrough endpoint's flows.
func placement(endpoint api.EndpointStatus) (words string) {
	if endpoint.Backup {
		words += "; backup"
	}
	if endpoint.ClientPort != 0 {
		words += fmt.Sprint("; takes port ", endpoint.ClientPort)
	}
	if endpoint.Weight != nil {
		words += fmt.Sprint("; weight ", *endpoint.Weight)
	}
	if endpoint.WeightError != "" {
		words += "; " + endpoint.WeightError
	}
	return words
}

// labels returns what to call each resource: its name or, if others share that, its path.
func labels[T any](items []T, pathOf func(T) string) []string {
	uses := map[string]int{}
	for _, item := range items {
		uses[path.Base(pathOf(item))]++
	}
	names := make([]string, len(items))
	for i, item := range items {
		name := path.Base(pathOf(item))
		names[i] = either(uses[name] == 1, name, pathOf(item))
	}
	return names
}

func lastResult(endpoint api.EndpointStatus) string {
	if endpoint.ReportFault != "" {
		return endpoint.LastResult + "; its load report is wrong: " + endpoint.ReportFault
	}
	if endpoint.Unreachable != "" {
		return endpoint.LastResult + "; unreachable: " + endpoint.Unreachable
	}
	return endpoint.LastResult
}

// counters words those that aren't zero.
func counters(values map[string]uint64) string {
	var words []string
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if values[name] > 0 {
			words = append(words, fmt.Sprintf("%s=%d", name, values[name]))
		}
	}
	return strings.Join(words, " ")
}

func either(condition bool, yes, no string) string {
	if condition {
		return yes
	}
	return no
}
