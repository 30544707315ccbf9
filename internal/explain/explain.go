// Package explain says where a request or a flow would go, and why. It asks the
// code that serves, and only words the answers. It looks no name up, sends
// nothing, and changes nothing that traffic uses.
package explain

import (
	"cmp"
	"fmt"
	"net/netip"
	"path"

	"turnout/internal/api"
	"turnout/internal/armor"
	"turnout/internal/balance"
	"turnout/internal/cache"
	"turnout/internal/dataplane/passthrough"
	"turnout/internal/iap"
	"turnout/internal/plan"
)

// State is what questions are answered from.
type State struct {
	// Frontends are those that the node has, and Elsewhere those of other zones and regions.
	Frontends, Elsewhere []*plan.Frontend
	// Failures say why frontends aren't serving.
	Failures map[plan.ID]error
	// Service returns nil for one that doesn't exist.
	Service func(plan.ID) *Service
	Zone    string
	Guard   armor.Guard
	Seed    uint64 // of passthrough

	// These are nil without a node.
	Authority *iap.Authority
	Cache     *cache.Store
	Entry     func(service plan.ID, flow passthrough.Tuple) (_ *api.Flow, holds bool, _ error)

	offline bool
}

// Service is one moment of a service.
type Service struct {
	View   *balance.View
	Groups []balance.GroupStatus
	// Endpoints are in the view's order.
	Endpoints []api.EndpointStatus
	// Unresolved says that a node would have other endpoints: the addresses of these ones' names.
	Unresolved bool
}

// Sight is what the asker may be told. To them, any other frontend doesn't exist.
type Sight struct {
	Frontend, Target func(plan.ID) bool
	// Partial says that there may be such frontends.
	Partial bool
}

// BadQuestion is an error that is the asker's to mend.
type BadQuestion struct{ error }

func bad(format string, args ...any) error { return BadQuestion{fmt.Errorf(format, args...)} }

// inquiry is one question, and its answer so far.
type inquiry struct {
	*State
	question
	api.Explanation
	sees Sight
	// local is where the traffic arrives. It differs from to only after a redirection.
	local netip.AddrPort
	// assumed says that from was made up.
	assumed bool
}

// Explain answers a question.
func (s *State) Explain(asked api.Question, sees Sight) (api.Explanation, error) {
	q, err := parse(asked)
	if err != nil {
		return api.Explanation{}, err
	}
	in := &inquiry{State: s, question: q, sees: sees}
	if err := in.run(); err != nil {
		return api.Explanation{}, err
	}
	if in.summarize(); s.offline && in.Targets != nil {
		in.note("This is from files: every endpoint counts as healthy and idle, and every rate limit as unspent.")
	}
	return in.Explanation, nil
}

func (in *inquiry) run() error {
	frontend, admitted, err := in.findRule()
	if frontend == nil {
		return err
	}
	switch {
	case !in.admit(frontend, admitted):
		in.end(api.OutcomeRefused, "doesn't admit the client")
	case frontend.Passthrough != nil:
		return in.explainPassthrough(frontend)
	case in.url != nil && frontend.HTTP != nil && in.url.secure != (frontend.TLS != nil):
		in.end(api.OutcomeRefused, "takes only %s, so the connection fails", in.Rule.Kind)
	case frontend.HTTP != nil:
		in.explainRequest(frontend)
	default:
		in.explainConnection(frontend)
	}
	return nil
}

func (in *inquiry) note(format string, args ...any) {
	in.Notes = append(in.Notes, fmt.Sprintf(format, args...))
}

// end says what the rule does with traffic that reaches no target.
func (in *inquiry) end(outcome, format string, args ...any) {
	in.Outcome, in.Summary = outcome, fmt.Sprintf("Rule %s %s.", in.Rule.Name, fmt.Sprintf(format, args...))
}

func (in *inquiry) summarize() {
	if len(in.Targets) > 0 {
		most := &in.Targets[0]
		for i := range in.Targets {
			if in.Targets[i].Share > most.Share {
				most = &in.Targets[i]
			}
		}
		share := "it"
		if len(in.Targets) > 1 {
			share = fmt.Sprintf("%.4g%% of such requests", 100*most.Share)
		}
		in.Status = most.Status
		in.end(most.Outcome, "sends %s to %s%s", share, most.Name, fate(most))
	}
	if in.Rule != nil && in.Rule.Error != "" {
		in.Status = 0
		in.end(api.OutcomeRefused, "isn't serving: %s", in.Rule.Error)
		in.note("The rest is what would happen if the rule were serving.")
	}
}

func fate(t *api.ExplainedTarget) string {
	status := ""
	if t.Status != 0 {
		status = fmt.Sprintf(" (%d)", t.Status)
	}
	for _, check := range t.Checks {
		if check.Result == api.CheckStop {
			return fmt.Sprintf(", but the %s check stops it%s", check.Name, status)
		}
	}
	switch {
	case t.Endpoint != nil:
		return ", at " + cmp.Or(t.Endpoint.Address, t.Endpoint.Name)
	case t.Candidates != nil:
		return fmt.Sprintf(", at one of %d endpoints", len(t.Candidates)+t.MoreCandidates)
	case t.Outcome == api.OutcomeNoEndpoint:
		return ", which has no endpoint for it" + status
	case t.Outcome != api.OutcomeForwarded:
		return ", but the proxy answers" + status
	}
	return ""
}

func nameOf(id plan.ID) string { return path.Base(string(id)) }
