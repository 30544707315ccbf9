package node

import (
	"net/http"

	"turnout/internal/api/door"
)

// identityProxy is what the node keeps for the Identity-Aware Proxy.
type identityProxy struct{}

func (n *node) newIAP() *identityProxy { return &identityProxy{} }

func (*identityProxy) register(*http.ServeMux, *door.Door) {}
