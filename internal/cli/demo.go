package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"turnout/internal/demo"
)

func demoCommand() *cobra.Command {
	var passthrough, once bool
	var port uint16
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Start sample backends and a balancer, and watch traffic move, here and in the console",
		Args:  cobra.NoArgs,
		RunE: work(func(cmd *cobra.Command, _ []string) error {
			run := demo.HTTP
			if passthrough {
				run = demo.Passthrough
			}
			err := run(cmd.Context(), demo.Options{Out: cmd.OutOrStdout(), Once: once, Port: port})
			if interrupted := cmd.Context().Err(); interrupted != nil && errors.Is(err, interrupted) {
				return nil
			}
			return err
		}),
	}
	cmd.Flags().BoolVar(&passthrough, "passthrough", false, "show eBPF passthrough in network namespaces; needs root")
	cmd.Flags().BoolVar(&once, "once", false, "exit after the tour, rather than at Ctrl-C")
	cmd.Flags().Uint16Var(&port, "port", 0, "the HTTP balancer's `port` (default: 8080 if that is free)")
	cmd.MarkFlagsMutuallyExclusive("passthrough", "port")
	return cmd
}
