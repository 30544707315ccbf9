package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"turnout/internal/api"
	"turnout/internal/manifest"
	"turnout/internal/resource"
)

func describeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "describe KIND NAME",
		Short: "Show a resource, what uses it, and the reason for each endpoint's health",
		Args:  arguments(2, 2),
	}
	server, format := connectionFlags(cmd), formatFlag(cmd)
	chosen := choiceFlags(cmd, server)
	cmd.RunE = server.work(func(client *api.Client, args []string) error {
		found, err := chosen.one(cmd.Context(), client, args[1])
		if err != nil {
			return err
		}
		document, err := manifest.ToYAML(found.Document)
		if err != nil {
			return err
		}
		var totals [][]string
		if chosen.kind == resource.Application && *format == forPeople {
			if totals, err = applicationRows(cmd.Context(), client, found.Services); err != nil {
				return err
			}
		}
		return show(cmd.OutOrStdout(), *format, found, func(t *table, d api.Description) { descriptionTable(t, d, totals, document) })
	})
	return cmd
}

// applicationRows adds up the health and the traffic of an application's services.
func applicationRows(ctx context.Context, client *api.Client, services []api.ServiceStatus) ([][]string, error) {
	var query api.TrafficQuery
	var healthy, endpoints int
	for _, service := range services {
		query.Services = append(query.Services, service.ID)
		healthy, endpoints = healthy+service.Healthy, endpoints+len(service.Endpoints)
	}
	series, err := client.Series(ctx, query)
	var now api.Point
	if len(series.Points) > 0 {
		now = series.Points[len(series.Points)-1]
	}
	return [][]string{
		{"Healthy:", fmt.Sprintf("%d of %s, in %s", healthy, count(endpoints, "endpoint"), count(len(services), "service"))},
		{"Traffic:", fmt.Sprintf("%s/s on this node, of which %s/s fail", number(now.Count), number(now.Errors))},
	}, err
}

func descriptionTable(t *table, d api.Description, totals [][]string, document string) {
	t.row("Path:", d.Path)
	t.row("Manager:", d.Manager+either(d.Origin != "", " ("+d.Origin+")", ""))
	t.row("Created:", moment(d.Created))
	t.row("Changed:", fmt.Sprint("revision ", d.Revision))
	for _, cells := range totals {
		t.row(cells...)
	}
	if a := d.Agent; a != nil {
		t.row("Agent:", a.State)
		t.row("Reported:", moment(a.Reported))
		if a.CPU != nil {
			t.row("CPU:", fmt.Sprintf("%.1f%%", 100**a.CPU))
		}
	}
	if d.Managed != nil {
		managedRows(t, d.Managed)
	}
	for i, user := range d.UsedBy {
		t.row(either(i == 0, "Used by:", ""), user)
	}
	t.row()
	t.lines(document)
	if d.Frontend != nil {
		t.row()
		frontendTable(t, append([]api.FrontendStatus{*d.Frontend}, d.MoreFrontends...)...)
	}
	if len(d.Services) > 0 {
		t.row()
		serviceTable(t, d.Services)
	}
	if len(d.Buckets) > 0 {
		t.row()
		bucketTable(t, d.Buckets)
	}
}
