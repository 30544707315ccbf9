package cli

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/netip"
	"path"
	"strconv"
	"time"

	"github.com/spf13/cobra"
	sigsyaml "sigs.k8s.io/yaml"

	"turnout/internal/api"
	"turnout/internal/plan"
)

func logsCommand() *cobra.Command {
	var query api.LogQuery
	var follow bool
	cmd := &cobra.Command{
		Use:   "logs",
		Short: "Show a node's latest requests and connections",
		Long: `Show a node's latest requests and connections.

A backend service logs them if it has logConfig.enable. The latest failures are
kept whether it has or not: --failures shows those. With -o json, each entry is
one line in Google's shape.`,
		Args: cobra.NoArgs,
	}
	server, format, flags := connectionFlags(cmd), formatFlag(cmd), cmd.Flags()
	projectFlag(cmd, &query.Project, "show only this `project`")
	flags.BoolVarP(&follow, "follow", "f", false, "go on showing entries as they come")
	flags.BoolVar(&query.Failures, "failures", false, "show the latest failures, of every service")
	flags.StringArrayVar(&query.Frontends, "rule", nil, "only those of the forwarding rule with this `name` or path; repeatable")
	flags.StringArrayVar(&query.Services, "service", nil, "only those of the backend service or bucket with this `name` or path; repeatable")
	flags.StringVar(&query.Status, "status", "", "only those with this `status`, such as 503 or 5xx")
	flags.StringVar(&query.Cause, "cause", "", "only those with this `statusDetails`, such as backend_timeout")
	flags.StringVar(&query.Client, "client", "", "only those from this address or `range`")
	flags.StringVar(&query.Path, "path", "", "only those whose path starts with this `text`")
	flags.IntVar(&query.Limit, "limit", api.DefaultLogEntries, "start with at most this `number` of the latest")
	check(cmd, func([]string) error {
		if _, err := query.Check(); err != nil {
			return fmt.Errorf("--%w", err)
		}
		return nil
	})
	cmd.RunE = server.work(func(client *api.Client, _ []string) error {
		for first := true; first || follow; first = false {
			logs, err := client.Logs(cmd.Context(), query)
			if cmd.Context().Err() != nil {
				return nil //nolint:nilerr // an interrupt is how following ends
			} else if err != nil {
				return err
			}
			if logs.Missed > 0 {
				note(cmd, "The node forgot %d entries before they were read.", logs.Missed)
			} else if first && len(logs.Entries) == 0 && !query.Failures {
				note(cmd, "No entry so far. A service logs only if it has logConfig.enable; --failures needs no setting.")
			}
			if err := showEntries(cmd.OutOrStdout(), *format, logs.Entries); err != nil {
				return err
			}
			query.After, query.Limit = logs.Next, api.MostLogEntries
		}
		return nil
	})
	return cmd
}

func showEntries(w io.Writer, f format, entries []json.RawMessage) error {
	var text bytes.Buffer
	for _, entry := range entries {
		var err error
		switch f {
		case asJSON:
			err = json.Compact(&text, entry)
		case asYAML:
			var document []byte
			document, err = sigsyaml.JSONToYAML(entry)
			text.WriteString("---\n" + string(bytes.TrimSpace(document)))
		default:
			var e api.LogEntry
			err = json.Unmarshal(entry, &e)
			text.WriteString(printable(entryLine(&e)))
		}
		if text.WriteByte('\n'); err != nil {
			return err
		}
	}
	_, err := text.WriteTo(w)
	return err
}

// entryLine is no row of a table, whose columns would shift as entries come.
func entryLine(e *api.LogEntry) string {
	nameOf := func(id string) string { return path.Base(cmp.Or(plan.ID(id).Path(), "-")) }
	var what string
	if r := e.HTTPRequest; r != nil {
		took, _ := time.ParseDuration(r.Latency)
		what = fmt.Sprintf("%3s %8v  %v  %s %s", either(r.Status == 0, "-", strconv.Itoa(r.Status)), took.Round(10*time.Microsecond), r.RemoteIP, orDash(r.RequestMethod), orDash(r.RequestURL))
	} else if c := e.JSONPayload.Connection; c != nil {
		what = fmt.Sprintf("%v  %v to %v", plan.Protocol(c.Protocol), netip.AddrPortFrom(c.ClientIP, c.ClientPort), netip.AddrPortFrom(c.ServerIP, c.ServerPort))
	}
	line := fmt.Sprintf("%s  %s  %s > %s > %s  %s", e.Timestamp.Local().Format("15:04:05.000"), what,
		nameOf(e.Labels.Frontend), nameOf(e.Labels.Service), orDash(e.JSONPayload.Endpoint), e.JSONPayload.StatusDetails)
	if detail := e.JSONPayload.Detail; detail != "" {
		line += ": " + detail
	}
	return line
}
