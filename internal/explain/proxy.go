package explain

import (
	"cmp"
	"fmt"
	"net/http"
	"net/netip"
	"strings"

	"turnout/internal/api"
	"turnout/internal/armor"
	"turnout/internal/balance"
	"turnout/internal/dataplane/httpproxy"
	"turnout/internal/dataplane/tcpproxy"
	"turnout/internal/plan"
	"turnout/internal/secure"
)

func (in *inquiry) explainRequest(f *plan.Frontend) {
	if in.url == nil {
		in.url = &request{head: headOf("GET", "/", in.local.String(), nil)}
		in.note("The rule chooses for each request. This is for GET /: give a URL for another.")
	}
	services := map[plan.ID]*Service{}
	rehearsal := httpproxy.Rehearsal{
		Frontend: f, Head: in.url.head, Body: in.url.body, Client: in.from, Local: in.local, Dialled: in.to,
		Handshake: in.handshake(f), Guard: in.Guard, Authority: in.Authority, Cache: in.Cache,
		View: func(id plan.ID) *balance.View {
			if services[id] = in.service(id); services[id] == nil {
				return nil
			}
			return services[id].View
		},
	}
	r := rehearsal.Run()
	forwarded := r.Client != in.from
	if forwarded || r.NotAdmitted {
		in.Client = &api.ExplainedClient{Address: r.Client.Addr(), Admitted: !r.NotAdmitted, Why: whyClient(f.Clients, r.Client.Addr(), in.local.Addr())}
		in.note("%v is a balancer in front of the rule, so X-Forwarded-For names the client.", in.from.Addr())
	}
	if why := r.Route; why != nil {
		in.Route = &api.ExplainedRoute{Host: why.Host, Matcher: why.Name.Matcher, Rule: why.Name.Rule, Why: why.Why, MoreSkipped: why.More, Rewritten: r.Rewritten}
		for _, miss := range why.Misses {
			in.Route.Skipped = append(in.Route.Skipped, api.Miss(miss))
		}
	}
	if r.Targets == nil {
		in.answer(r.Answer, r.Route != nil)
	}
	var sum float64
	for _, t := range r.Targets {
		sum += float64(t.Weight)
	}
	for _, t := range r.Targets {
		target := in.requestTarget(&t, services[t.Service], forwarded)
		target.Share = float64(t.Weight) / sum
		in.Targets = append(in.Targets, target)
		in.noteHandshake(f, t.EdgePolicy, t.Policy)
	}
}

func outcomeOf(a httpproxy.Answer) string {
	switch {
	case a == httpproxy.Answer{}:
		return api.OutcomeForwarded
	case a.LacksEndpoint():
		return api.OutcomeNoEndpoint
	case a.Cause != "" || a.Status >= http.StatusBadRequest:
		return api.OutcomeRefused
	case a.Status >= http.StatusMultipleChoices:
		return api.OutcomeRedirected
	}
	return api.OutcomeAnswered
}

// answer is for a request that reaches no target.
func (in *inquiry) answer(a httpproxy.Answer, routed bool) {
	in.Status, in.Location = a.Status, a.Location
	switch outcome := outcomeOf(a); {
	case a.Location != "" && routed:
		in.end(outcome, "redirects it with %d to %s", a.Status, a.Location)
	case a.Location != "":
		in.end(outcome, "redirects it with %d to %s, since the path has dot segments", a.Status, a.Location)
	case a.Cause != "":
		in.end(outcome, "answers %d (%s): %s", a.Status, a.Cause, a.Detail)
	default:
		in.end(outcome, "answers it: %s", a.Detail)
	}
}

func (in *inquiry) requestTarget(t *httpproxy.RehearsedTarget, service *Service, forwarded bool) api.ExplainedTarget {
	target := newTarget(t.Service, service)
	target.Bucket, target.Outcome, target.Status = t.Bucket != nil, outcomeOf(t.Answer), t.Answer.Status
	stopped := false
	for _, step := range t.Steps {
		if stopped = !step.Passed; step.Decision != nil {
			target.Checks = append(target.Checks, policyChecks(step.Name, *step.Decision, true)...)
			continue
		}
		check := api.Check{Name: step.Name, Result: resultOf(step.Passed), Why: step.Why}
		if step.Unsure {
			check.Result = api.CheckNote
		}
		target.Checks = append(target.Checks, check)
	}
	switch {
	case service == nil || stopped:
	case target.Outcome != api.OutcomeForwarded && target.Outcome != api.OutcomeNoEndpoint:
		target.Why = strings.TrimPrefix(t.Answer.Cause+": "+t.Answer.Detail, ": ")
	case t.Bucket != nil:
		target.Why = "the object is looked for in the bucket " + t.Bucket.Name
	default:
		in.chooseProxied(&target, service, t.Endpoint, t.Settled, forwarded)
	}
	return target
}

func resultOf(passed bool) string {
	if passed {
		return api.CheckPass
	}
	return api.CheckStop
}

func policyChecks(name string, d armor.Decision, isHTTP bool) (checks []api.Check) {
	for _, verdict := range []armor.Verdict{d.Preview, d.Enforced} {
		rule := verdict.Rule
		if rule == nil {
			continue
		}
		check := api.Check{
			Name: name, Result: resultOf(verdict.Outcome == armor.Accept), Why: verdict.Error(),
			Policy: rule.Policy, Priority: new(rule.Priority), Preview: rule.Preview,
		}
		if verdict.Outcome != armor.Accept && isHTTP {
			check.Why += strings.TrimSuffix(fmt.Sprintf(", with %d to %s", verdict.Status(), rule.Refusal.Location), " to ")
		}
		if rule.Expression != "" {
			check.Why += fmt.Sprintf("; it matches %.300s", rule.Expression)
		}
		if rule.Preview {
			check.Result, check.Why = api.CheckNote, "only in preview: "+check.Why
		}
		checks = append(checks, check)
	}
	return checks
}

func (in *inquiry) noteHandshake(f *plan.Frontend, policies ...*plan.SecurityPolicy) {
	for _, policy := range policies {
		if f.TLS != nil && policy != nil && in.sees.Target(policy.ID) && armor.Prepare(policy).ReadsHandshake() {
			in.note("Security policy %s reads the TLS handshake, of which only the server name can be known here.", policy.Name)
		}
	}
}

// connection is a client's, as the TCP proxy would have it.
type connection struct{ client, local, dialled netip.AddrPort }

func (c connection) RemoteAddr() netip.AddrPort          { return c.client }
func (c connection) LocalAddr() netip.AddrPort           { return c.local }
func (c connection) OriginalDestination() netip.AddrPort { return c.dialled }

func (in *inquiry) explainConnection(f *plan.Frontend) {
	in.noteUnreadURL()
	service := in.service(f.TCP.Service)
	in.Targets = []api.ExplainedTarget{newTarget(f.TCP.Service, service)}
	target := &in.Targets[0]
	if service == nil {
		return
	}
	if policy := f.TCP.Policy; policy != nil {
		in.noteHandshake(f, policy)
		decision := in.Guard.Predict(armor.Prepare(policy), f.TCP.Service, &armor.Request{Client: in.from.Addr(), Handshake: in.handshake(f)})
		if target.Checks = policyChecks("backend policy", decision, false); decision.Enforced.Outcome != armor.Accept {
			target.Outcome = api.OutcomeRefused
			return
		}
	}
	endpoint, settled := tcpproxy.Settle(service.View, connection{in.from, in.local, in.to})
	in.chooseProxied(target, service, endpoint, settled, false)
}

// handshake is nil without TLS, and has a server name if the URL does.
func (in *inquiry) handshake(f *plan.Frontend) *secure.Handshake {
	switch {
	case f.TLS == nil:
		return nil
	case in.url == nil || addressOf(in.url.name).IsValid():
		return new(secure.Handshake)
	}
	return &secure.Handshake{ServerName: in.url.name}
}

func (in *inquiry) noteUnreadURL() {
	if in.url != nil {
		in.note("The rule doesn't read HTTP, so only the addresses and the ports count.")
	}
}

var policyTexts = map[plan.Policy]string{
	plan.RoundRobin: "taken in turn", plan.LeastRequest: "the less busy of two", plan.Random: "taken at random",
	plan.WeightedRoundRobin: "taken in turn, by their load reports", plan.RingHash: "a hash ring", plan.Maglev: "Maglev",
}

// chooseProxied words a proxy's choice. forwarded says that a header named the client.
func (in *inquiry) chooseProxied(target *api.ExplainedTarget, s *Service, endpoint *balance.Endpoint, settled, forwarded bool) {
	affinity, policy := s.View.Config.Affinity, s.View.Config.Choice.Policy
	key := map[plan.AffinityKey]string{
		plan.Connection: "both addresses and ports", plan.ClientIP: "both addresses",
		plan.Header: "the header " + affinity.Name, plan.Cookie: "the cookie " + affinity.Name,
	}[affinity.Key]
	lacking := ""
	if policy.Hashes() && affinity.Key <= plan.ClientIP && !forwarded {
		lacking = in.lacks(affinity.Key == plan.Connection)
	}
	switch how := policyTexts[policy]; {
	case policy == plan.OriginalDestination:
		target.Why = fmt.Sprintf("the one at %v, which the client dialled", in.to)
	case affinity.Key == plan.StrongCookie && settled:
		target.Why = fmt.Sprintf("named by the cookie %s", affinity.Name)
	case affinity.Key == plan.StrongCookie && in.offline:
		target.Why = fmt.Sprintf("named by the cookie %s, which only a server can read", affinity.Name)
	case affinity.Key == plan.StrongCookie:
		target.Why = fmt.Sprintf("chosen anew, since no cookie %s names one that can serve; the response sets it", affinity.Name)
	case !policy.Hashes():
		target.Why = how
	case !settled && affinity.Key == plan.Cookie:
		target.Why = fmt.Sprintf("taken at random, since the request lacks %s; the response sets it", key)
	case !settled:
		target.Why = fmt.Sprintf("taken at random, since the request lacks %s", key)
	case lacking != "" || s.Unresolved:
		target.Why, settled = fmt.Sprintf("by %s, over %s: %s", how, key, cmp.Or(adviceFor(lacking), "only a server has the names' addresses")), false
	default:
		target.Why = fmt.Sprintf("by %s, over %s", how, key)
	}
	candidates := s.View.Candidates()
	if settled && endpoint == nil {
		candidates = nil
	} else if !settled {
		endpoint = nil
	}
	s.describeProxied(target, endpoint, candidates)
}

func adviceFor(lacking string) string {
	if lacking == "" {
		return ""
	}
	return fmt.Sprintf("give the client's %s to know which", lacking)
}
