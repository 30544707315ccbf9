package buckets

import (
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"turnout/internal/api"
	"turnout/test/fixture"
	"turnout/test/harness"
)

func TestAProjectPublishesOnlyWhatItIsGranted(t *testing.T) {
	t.Parallel()
	root, port := t.TempDir(), harness.FreePort(t)
	for _, name := range []string{"shared/vault", "own/shop/pictures", "own/bank/pictures"} {
		write(t, root, name+"/a", name)
	}
	const secret = "a-secret-of-the-store"
	roots := fmt.Sprintf(`{name: shared, directory: "%s/shared"}, {name: own, directory: "%[1]s/own/<project>"},
	  {name: store, endpoint: "http://127.0.0.1:%d", accessKeyId: me, secretAccessKey: %s}`, root, harness.FreePort(t), secret)
	granting := func(project string) string {
		return settings(roots, `{root: shared, bucketNames: [vault], projects: [`+project+`]}, {root: own, bucketNames: ["*"], projects: ["*"]}`)
	}
	server := harness.Serve(t, "")
	server.Apply(granting("bank"))
	editor := server.Client(api.Token{Name: "shop", Role: "editor", Projects: []string{"shop"}})
	apply := func(text string) (api.Result, error) {
		files := harness.Files(text)
		return editor.Apply(t.Context(), files, api.WriteOptions{Project: "shop"})
	}
	_, err := apply(granting("shop"))
	harness.Refused(t, err, http.StatusForbidden)
	result, err := apply(balancer(port, "pictures", "vault", "absent"))
	harness.Check(t, err)
	fixture.Contains(t, fmt.Sprint(result.Warnings), `no root has bucket "vault" for project "shop"`)

	v := visit(t, port)
	v.ask("GET pictures/a").is(200).says("own/shop/pictures")
	v.ask("GET vault/a").is(502)
	server.Apply(granting("shop"))
	v.ask("GET vault/a").is(200).says("shared/vault")
	server.Apply(granting("bank"))
	v.ask("GET vault/a").is(502)

	status, err := editor.ProjectStatus(t.Context(), "")
	harness.Check(t, err)
	if shown := fmt.Sprint(status.Buckets); strings.Contains(shown, root) || !strings.Contains(shown, "absent false its directory doesn't exist") {
		t.Errorf("the project is shown %s", shown)
	}

	run := func(args ...string) string {
		cmd := harness.Command(t, args...)
		cmd.Env = append(cmd.Environ(), "TURNOUT_DATA_DIR="+string(server.DataDir))
		result := harness.Finish(t, cmd)
		if result.Code != 0 {
			t.Fatalf("%v: %+v", args, result)
		}
		return strings.Join(strings.Fields(result.Stdout+result.Stderr), " ")
	}
	absent := filepath.Join(root, "own/shop/absent")
	for _, args := range []string{"status", "describe forwardingRule rule --project shop"} {
		fixture.Contains(t, run(strings.Fields(args)...), "BACKEND BUCKET", "pictures "+root+"/own/shop/pictures readable",
			"absent "+absent+" unreadable its directory doesn't exist: create "+absent, "vault - unreadable no root has")
	}
	fixture.Contains(t, run("describe", "backendBucket", "absent", "--project", "shop"), "urlMaps/map", "its directory doesn't exist")
	fixture.Contains(t, run("get", "backendBucket", "--project", "shop"), `bucket "pictures"`)
	fixture.Contains(t, run("validate", "-f", harness.WriteFile(t, "a.yaml", granting("bank")+balancer(port, "pictures", "vault"))),
		"valid:", `no root has bucket "vault" for project "default"`, `backendBucket "pictures" can't be read: its root's directory doesn't exist`)

	if shown := run("get", "Settings", "-o", "yaml"); strings.Contains(shown, secret) || !strings.Contains(shown, "accessKeyId: me") {
		t.Errorf("get shows %s", shown)
	}
	server.Stop()
	harness.Check(t, filepath.WalkDir(string(server.DataDir), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			if content, _ := os.ReadFile(path); harness.Holds(content, []byte(secret)) {
				t.Errorf("%s holds the secret", path)
			}
		}
		return err
	}))
}
