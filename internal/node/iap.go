package node

import (
	"net/http"
	"strconv"
	"time"

	"turnout/internal/iap"
	"turnout/internal/mesh"
)

// identityProxy is what the node keeps for the Identity-Aware Proxy.
type identityProxy struct{ authority *iap.Authority }

func (n *node) newIAP() *identityProxy {
	authority := iap.New(n.store.Key().Derive("identity-aware proxy"))
	shareSignOuts(n.mesh, &authority.SignOuts)
	n.traffic.http.UseIAP(authority)
	return &identityProxy{authority}
}

// shareSignOuts has each node post all that it knows of, so that they outlive the node that took them.
func shareSignOuts(nodes *mesh.Mesh, all *iap.SignOuts) {
	topic := mesh.NewTopic(nodes, "sign-outs", func(_, _ string, s *iap.SignOut) {
		if s != nil {
			all.Add(*s, time.Now())
		}
	})
	all.Changed = func(s iap.SignOut, kept bool) {
		if key := strconv.FormatUint(s.Session, 36); kept {
			topic.Post(key, s, mesh.Urgent)
		} else {
			topic.Erase(key)
		}
	}
}

// register publishes the keys that verify assertions. They are no secret, so they need no token.
func (p *identityProxy) register(mux *http.ServeMux) {
	mux.HandleFunc("GET /iap/verify/{name}", func(w http.ResponseWriter, r *http.Request) {
		keys := p.authority.PublicKeys(r.PathValue("name"))
		if keys == nil {
			http.NotFound(w, r)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Cache-Control", iap.KeysCacheControl)
		_, _ = w.Write(keys) // the client has gone
	})
}
