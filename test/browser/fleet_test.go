package browser_test

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"turnout/test/harness"
	"turnout/test/need"
)

func TestAFleetsConsoleSaysWhoseTrafficItShowsAndDrainsANode(t *testing.T) {
	t.Parallel()
	address := func() string { return fmt.Sprint("127.0.0.1:", harness.FreePort(t)) }
	clients, peers := "http://"+address(), "http://"+address()
	harness.Launch(t, exec.Command(need.Tool(t, "bin/etcd"), "--data-dir", t.TempDir(), "--listen-client-urls", clients, "--advertise-client-urls", clients,
		"--listen-peer-urls", peers, "--initial-advertise-peer-urls", peers, "--initial-cluster", "default="+peers), (*exec.Cmd).Start).WaitForLog("ready to serve")
	key := harness.WriteFile(t, "key", strings.Repeat("ab", 32)+"\n")
	node := func(name, zone string) *harness.Server {
		return harness.Start(t, harness.Options{Args: []string{"--etcd", clients, "--key-file", key, "--name", name, "--zone", zone, "--peer-address", address()}})
	}
	one, two := node("one", "east-a"), node("two", "east-b")
	one.Apply("{kind: compute#backendService, name: web, loadBalancingScheme: EXTERNAL_MANAGED}")

	b := start(t)
	signIn(b, one.API)
	b.Click("Services")
	b.Await(".notice", "Traffic is that of the node one, one of 2")
	b.Click("Nodes")
	b.Click("Drain two")
	agree(b, "withdraws its addresses", "Drain")
	b.Await("tbody tr", "(?s)two.*east-b.*Drained")
	if !two.Status().Drained {
		t.Error("the node doesn't know that it is drained")
	}
}
