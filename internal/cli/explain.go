package cli

import (
	"errors"
	"log/slog"

	"github.com/spf13/cobra"

	"turnout/internal/api"
	"turnout/internal/control"
	"turnout/internal/explain"
	"turnout/internal/geo"
	"turnout/internal/plan"
)

func explainCommand() *cobra.Command {
	var question api.Question
	var zone string
	cmd := &cobra.Command{
		Use:   "explain URL | --flow PROTOCOL SRC[:PORT] DST[:PORT]",
		Short: "Show where a request or a flow would go, and why",
		Long: `Show where a request or a flow would go, and why: the forwarding rule, the policies' verdicts, the route,
the service, its groups and the endpoint. It asks the server, or with -f only reads files.

It sends no request and looks no name up. If the URL's host isn't a rule's address, and
its port doesn't tell the rules apart, give --rule or --to.`,
		Example: `  turnout explain http://127.0.0.1:8080/api/ -H 'Cookie: session=7'
  turnout explain https://shop.test/ --rule shop --from 203.0.113.9
  turnout explain --flow tcp 203.0.113.9:40000 192.0.2.10:80`,
	}
	source, format, flags := sourceFlags(cmd), formatFlag(cmd), cmd.Flags()
	flags.StringVar(&question.Protocol, "flow", "", "explain a flow of this `protocol`: tcp, udp, sctp, esp, gre, ah or icmp")
	flags.StringArrayVarP(&question.Headers, "header", "H", nil, "a header of the request, as `'Name: value'`; repeatable")
	flags.StringVarP(&question.Method, "method", "X", "", "the request's `method` (default GET, or POST with --data)")
	flags.StringVarP(&question.Body, "data", "d", "", "the request's body, as `text`, for a policy that inspects it")
	flags.StringVar(&question.From, "from", "", "the client of the request, as `IP[:PORT]`")
	flags.StringVar(&question.To, "to", "", "where the request is sent, as `IP[:PORT]`, in place of the URL's host")
	flags.StringVar(&question.Rule, "rule", "", "the forwarding rule that it is sent to, by `name` or path")
	flags.StringVar(&question.Network, "network", "", "the organization's `network` in which a flow arrives (default: the node's shared one)")
	_ = cmd.RegisterFlagCompletionFunc("flow", completeWords("tcp", "udp", "sctp", "esp", "gre", "ah", "icmp"))
	zoneFlag(cmd, &zone, "with -f, the `zone` of the node")
	check(cmd, func(args []string) error {
		switch {
		case zone != "" && source.paths == nil:
			return errors.New("--zone is for -f: a server answers for its own zone")
		case question.Protocol == "" && len(args) == 1:
			question.URL = args[0]
		case question.Protocol == "" || len(args) != 2:
			return errors.New("write turnout explain URL, or turnout explain --flow tcp SRC:PORT DST:PORT")
		case question.From != "" || question.To != "":
			return errors.New("--from and --to are for a URL: a flow's two ends are its arguments")
		default:
			question.From, question.To = args[0], args[1]
		}
		return explain.Check(question)
	})
	cmd.RunE = work(func(cmd *cobra.Command, _ []string) error {
		explanation, err := askSource(cmd, source, zone, func(client *api.Client) (api.Explanation, error) {
			return client.Explain(cmd.Context(), source.project, question)
		}, func(state *control.State) (api.Explanation, error) {
			return explainOffline(cmd, source, state, zone, question)
		})
		if err != nil {
			return err
		}
		return show(cmd.OutOrStdout(), *format, explanation, explanationTable)
	})
	return cmd
}

func explainOffline(cmd *cobra.Command, files *source, state *control.State, zone string, question api.Question) (api.Explanation, error) {
	places := geo.Files{Log: slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: slog.LevelWarn}))}
	places.Use(state.Set.Settings().GetGeoDatabases())
	offline := explain.Offline(state.Plan.Whole(), zone)
	offline.Guard.Atlas = &places.Atlas
	return offline.Explain(question, explain.Sight{Frontend: files.shows, Target: func(plan.ID) bool { return true }, Partial: files.project != ""})
}
