package cli

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"turnout/internal/api"
	"turnout/internal/apiflags"
	"turnout/internal/datadir"
	"turnout/internal/resource"
)

const providerBlock = `# The token comes from the environment: eval "$(turnout env)"
provider "google" {
%s
  # Keep this. Without it the provider calls Google's userinfo endpoint, which
  # could send your token to Google, and offline it retries for minutes.
  universe_domain = "lb.invalid"
}
`

func envCommand() *cobra.Command {
	var project string
	var terraform bool
	cmd := &cobra.Command{
		Use:   "env",
		Short: "Print the settings that aim gcloud, Terraform and Google's libraries at a server",
		Long: `Print the settings that aim gcloud, Terraform and Google's libraries at a server.

gcloud gets a configuration directory of its own, inside the data directory, so
your real setup is untouched. The token itself is never printed.`,
		Example: "  eval \"$(turnout env)\"\n  turnout env --terraform > provider.tf",
		Args:    cobra.NoArgs,
	}
	connection := connectionFlags(cmd)
	projectFlag(cmd, &project, "the `project` that the tools work in, if not "+resource.DefaultProject)
	cmd.Flags().BoolVar(&terraform, "terraform", false, "print Terraform's provider block instead")
	cmd.RunE = work(func(cmd *cobra.Command, _ []string) error {
		s, err := connection.find()
		if err != nil {
			return err
		}
		project = cmp.Or(project, resource.DefaultProject)
		if terraform {
			return printProvider(cmd.OutOrStdout(), s, project)
		}
		return printExports(cmd.OutOrStdout(), s, project, filepath.Join(string(connection.dir()), "gcloud"))
	})
	return cmd
}

func printProvider(w io.Writer, s server, project string) error {
	var settings strings.Builder
	aligned := tabwriter.NewWriter(&settings, 0, 0, 1, ' ', 0) // as terraform fmt does
	fmt.Fprintf(aligned, "  project\t= %q\n  compute_custom_endpoint\t= %q\n", project, s.url.String()+api.ComputeRoot)
	for _, sister := range resource.ServedSisterAPIs() {
		fmt.Fprintf(aligned, "  %s_custom_endpoint\t= %q\n", sister.Terraform, s.url.String()+api.SisterRoot(sister.Name))
	}
	_ = aligned.Flush() // a builder takes every write
	_, err := fmt.Fprintf(w, providerBlock, &settings)
	return err
}

func printExports(w io.Writer, s server, project, configDir string) (err error) {
	if err := os.MkdirAll(configDir, 0o700); err != nil {
		return fmt.Errorf("making gcloud's configuration directory: %w: choose another place with --data-dir", err)
	}
	if s.tokenFile == "" {
		// gcloud takes a token only from a file. Each gets its own, as shells may differ.
		s.tokenFile = filepath.Join(configDir, fmt.Sprintf("%.8x.token", sha256.Sum256([]byte(s.token))))
		if err := datadir.WriteLine(s.tokenFile, s.token); err != nil {
			return err
		}
	}
	for _, path := range []*string{&configDir, &s.tokenFile, &s.caFile} {
		if *path != "" {
			if *path, err = filepath.Abs(*path); err != nil {
				return err
			}
		}
	}
	var script strings.Builder
	export := func(name, value string) { fmt.Fprintf(&script, "export %s=%s\n", name, shellQuote(value)) }
	export("CLOUDSDK_CONFIG", configDir)
	export("CLOUDSDK_CORE_PROJECT", project)
	export("CLOUDSDK_API_ENDPOINT_OVERRIDES_COMPUTE", s.url.String()+api.ComputeRoot)
	for _, sister := range resource.ServedSisterAPIs() {
		// For these, gcloud adds the version itself.
		export("CLOUDSDK_API_ENDPOINT_OVERRIDES_"+strings.ToUpper(sister.Name), s.url.String()+"/"+sister.Name+"/")
	}
	export("CLOUDSDK_AUTH_ACCESS_TOKEN_FILE", s.tokenFile)
	export("CLOUDSDK_CORE_CHECK_GCE_METADATA", "false")
	export("CLOUDSDK_CORE_DISABLE_USAGE_REPORTING", "true")
	export("CLOUDSDK_COMPONENT_MANAGER_DISABLE_UPDATE_CHECK", "true")
	export("CHECKPOINT_DISABLE", "1")
	export("GCE_METADATA_HOST", s.url.Host)
	if s.caFile != "" {
		if _, err := apiflags.Trusting(s.caFile); err != nil {
			return err
		}
		export("CLOUDSDK_CORE_CUSTOM_CA_CERTS_FILE", s.caFile)
		export("SSL_CERT_FILE", s.caFile)
		export("REQUESTS_CA_BUNDLE", s.caFile) // in gcloud, one that the shell has would win over its own setting
	}
	_, err = fmt.Fprintf(w, "%sexport GOOGLE_OAUTH_ACCESS_TOKEN=\"$(cat %s)\"\n", &script, shellQuote(s.tokenFile))
	return err
}

// shellQuote makes text one word of a POSIX shell.
func shellQuote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
