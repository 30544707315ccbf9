package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"turnout/internal/api"
	"turnout/internal/manifest"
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
		return show(cmd.OutOrStdout(), *format, found, func(t *table, d api.Description) { descriptionTable(t, d, document) })
	})
	return cmd
}

func descriptionTable(t *table, d api.Description, document string) {
	t.row("Path:", d.Path)
	t.row("Manager:", d.Manager+either(d.Origin != "", " ("+d.Origin+")", ""))
	t.row("Created:", moment(d.Created))
	t.row("Changed:", fmt.Sprint("revision ", d.Revision))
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
