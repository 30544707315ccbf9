package waf

import (
	"fmt"
	"io"
	"io/fs"
	"runtime"
	"slices"
	"strconv"
	"strings"

	coreruleset "github.com/corazawaf/coraza-coreruleset/v4"
	"github.com/corazawaf/coraza/v3"
	"github.com/corazawaf/coraza/v3/types"

	"turnout/internal/plan"
)

// Inspector runs a choice of signatures. It is safe for concurrent use.
type Inspector struct {
	// NeedsBody is false if no signature reads one.
	NeedsBody bool
	groups    []*group
}

// group is the signatures that the same exclusions apply to.
type group struct {
	exclusions []*plan.Exclusion
	signatures []Signature
	engine     coraza.WAF
}

// Finding is a signature that matched. Field and Value, which is cut short, say where.
type Finding struct{ Signature, Field, Value string }

// NewInspector compiles the signatures, which takes a while unless another inspector has them too.
func NewInspector(choice Choice, exclusions []plan.Exclusion) (*Inspector, error) {
	in := &Inspector{}
	for _, signature := range choice.Set.Signatures {
		if !choice.has(signature) {
			continue
		}
		var own []*plan.Exclusion
		for i, e := range exclusions {
			if e.Set == choice.Set.Name && (len(e.Signatures) == 0 || slices.Contains(e.Signatures, signature.ID)) {
				own = append(own, &exclusions[i])
			}
		}
		at := slices.IndexFunc(in.groups, func(g *group) bool { return slices.Equal(g.exclusions, own) })
		if at < 0 {
			at, in.groups = len(in.groups), append(in.groups, &group{exclusions: own})
		}
		in.groups[at].signatures = append(in.groups[at].signatures, signature)
		in.NeedsBody = in.NeedsBody || signature.rule.needsBody
	}
	for _, g := range in.groups {
		if err := g.compile(choice.Set.helpers); err != nil {
			return nil, fmt.Errorf("compiling %s: %w", choice.Set.Name, err)
		}
	}
	return in, nil
}

// preamble has the first match end the inspection, in place of the Core Rule Set's scoring.
// Coraza adds the name that PHP would give a field, so its limit leaves room for those.
var preamble = fmt.Sprintf(`SecRuleEngine On
SecArgumentsLimit %d
SecDefaultAction "phase:1,log,noauditlog,deny"
SecDefaultAction "phase:2,log,noauditlog,deny"
SecAction "id:1,phase:1,pass,nolog,setvar:'tx.allowed_methods=GET HEAD POST OPTIONS',setvar:tx.critical_anomaly_score=5,setvar:tx.warning_anomaly_score=3"`, 4*MostFields)

func (g *group) compile(helpers []rule) error {
	directives := []string{preamble}
	for _, helper := range helpers {
		directives = append(directives, helper.text)
	}
	for _, s := range g.signatures {
		directives = append(append(directives, s.rule.text), exceptions()[strconv.Itoa(s.rule.number)]...)
	}
	lists, err := fs.Sub(coreruleset.FS, rulesDirectory)
	if err != nil {
		return err
	}
	if g.engine, err = coraza.NewWAF(coraza.NewWAFConfig().WithRootFS(lists).WithDirectives(strings.Join(directives, "\n"))); err != nil {
		return err
	}
	// Coraza shares compiled patterns among the engines that are open.
	runtime.AddCleanup(g, func(engine io.Closer) { _ = engine.Close() }, g.engine.(io.Closer))
	return nil
}

// A message over heavyBytes may take a core for a second. Those queue for half of
// the cores, so that a flood of them leaves time for other requests and for probes.
const heavyBytes = 4 << 10

var heavyTurns = make(chan struct{}, max(runtime.GOMAXPROCS(0)/2, 1))

// Inspect returns the first signature that matches, or nil.
func (in *Inspector) Inspect(m *Message) *Finding {
	if m.size > heavyBytes {
		heavyTurns <- struct{}{}
		defer func() { <-heavyTurns }()
	}
	for _, g := range in.groups {
		if finding := g.inspect(m); finding != nil {
			return finding
		}
	}
	return nil
}

func (g *group) inspect(m *Message) *Finding {
	defer runtime.KeepAlive(g)
	tx := g.engine.NewTransactionWithID("-")
	defer tx.Close()
	m.show(tx, g.exclusions)
	stop := tx.ProcessRequestHeaders()
	if stop == nil {
		stop, _ = tx.ProcessRequestBody() // it fails only in reading a body, and has been given the fields instead
	}
	if stop == nil {
		return nil
	}
	at := slices.IndexFunc(g.signatures, func(s Signature) bool { return s.rule.number == stop.RuleID })
	finding := &Finding{Signature: g.signatures[at].ID}
	finding.locate(tx.MatchedRules(), stop.RuleID)
	return finding
}

func (f *Finding) locate(matches []types.MatchedRule, number int) {
	for _, match := range matches {
		if data := match.MatchedDatas(); match.Rule().ID() == number && len(data) > 0 {
			f.Field = strings.TrimSuffix(fmt.Sprintf("%s:%.64s", data[0].Variable().Name(), data[0].Key()), ":")
			f.Value = fmt.Sprintf("%.16s", data[0].Value())
		}
	}
}
