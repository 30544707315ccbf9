package node

import (
	"context"

	"turnout/internal/resource"
)

// security is what the node keeps for security policies.
type security struct{}

func (n *node) newSecurity() *security { return &security{} }

// follow comes before a revision's plan is offered.
func (*security) follow(*resource.Set) {}

func (*security) run(context.Context) {}
