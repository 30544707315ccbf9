package balance

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"turnout/internal/plan"
)

// machine is an endpoint of a passthrough service, in a group of its own.
type machine struct {
	zone               string
	backup, sick, ipv6 bool
	weight             plan.Weight
}

// machines reads words such as "B-y:4": Primary or Backup, healthy (+) or not (-),
// then an optional zone, and a weight or the initial of its fault.
func machines(text string) (all []machine) {
	faults := map[string]plan.WeightState{"m": plan.WeightMissing, "i": plan.WeightInvalid, "u": plan.WeightUnavailable}
	for word := range strings.FieldsSeq(text) {
		zone, weight, _ := strings.Cut(word[2:], ":")
		m := machine{zone: zone, backup: word[0] == 'B', sick: word[1] == '-', weight: plan.Weight{State: faults[weight]}}
		if value, err := strconv.ParseFloat(weight, 32); err == nil {
			m.weight = plan.Weight{State: plan.WeightValid, Value: float32(value)}
		}
		all = append(all, m)
	}
	return all
}

// viewOf names the machines a, b, c and so on, on a node in zone x.
func viewOf(flows plan.FlowPolicy, last plan.LastResort, all []machine) *View {
	config, named := &plan.Service{ID: "s", Flows: flows, WhenAllUnhealthy: last}, map[string]machine{}
	for i, m := range all {
		name, at := string(rune('a'+i)), address(i)
		if named[name] = m; m.ipv6 {
			at = netip.MustParseAddrPort(fmt.Sprintf("[fd00::%d]:80", i))
		}
		config.Groups = append(config.Groups, plan.Group{ID: plan.ID(name), Zone: m.zone, Backup: m.backup, Endpoints: []plan.Endpoint{
			{Name: name, Address: at, Probe: plan.Probe{Target: at, Check: plan.HealthCheck{Host: name}}},
		}})
	}
	registry := NewRegistry(func(p plan.Probe) bool { return !named[p.Check.Host].sick })
	registry.Zone, registry.Weights = "x", func(p plan.Probe) plan.Weight { return named[p.Check.Host].weight }
	return registry.Apply(plan.Change{Services: []*plan.Service{config}}).Services[0].View()
}

func worded(p Placement) (text string) {
	for i, e := range p.Endpoints {
		if text += e.Name; p.Weights != nil {
			text += fmt.Sprint(p.Weights[i])
		}
	}
	if p.Backup {
		text += " backup"
	}
	return text
}

func TestFailoverWeightsAndTheLastResort(t *testing.T) {
	const weighted, drop = 1, 2
	for _, c := range []struct {
		machines string
		ratio    float64
		options  int
		want     string
	}{
		{"", 0, 0, ""},
		{"P+ P- B+", 0, 0, "a"},
		{"P- P- B+ B-", 0, 0, "c backup"},
		{"P+ P- B+", 0.5, 0, "a"},
		{"P+ P- B+", 0.51, 0, "c backup"},
		{"P+ P+ P+ P- P- P- P- P- P- P- B+", 0.3, 0, "abc"},
		{"P+ P+ B+", 1, 0, "ab"},
		{"P+ P- B-", 1, drop, "a"},
		{"P- P- B-", 0, 0, "ab"},
		{"P- P- B-", 0, drop, ""},
		{"B+", 0, 0, "a backup"},

		{"P+:1 P+:4 P+:0", 0, weighted, "a1b4"},
		{"P+:1 P+:4 P+:0", 0, 0, "abc"},
		{"P+:0.5 P+:1.25", 0, weighted, "a2b5"},
		{"P+:0.00001 P+:1000", 0, weighted, "a1b1000000"},
		{"P+:7 P+:7 P-:9", 0, weighted, "ab"},
		{"P-:2 P-:6 P+:0", 0, weighted, "a1b3"},
		{"P-:0 P+:0 P+:0", 0, weighted, "bc"},
		{"P-:0 P-:u", 0, weighted, "ab"},
		{"P+:1 P+:4 P-:u P-", 0, weighted, "a1b4"},
		{"P+:1 P+:0 P+:m", 0, weighted, "abc"},
		{"P+:1 P+:0 P-:i", 0, weighted, "ab"},
		{"P+:1 P+:0 P+", 0, weighted, "abc"},

		{"P+:0 B+:1 B+:2", 0, weighted, "b1c2 backup"},
		{"P+:5 P+:0 B+:1", 0.6, weighted, "c backup"},
		{"P+:5 P+:0 B+:0", 0.6, weighted, "a"},
		{"P-:1 B-:1 P+:0", 0, weighted, "a"},
		{"P+:0 B-:1", 0, weighted, "b backup"},
		{"P+:0 B+:0 P-:0", 0, weighted, "a"},
		{"P-:0 B+:0", 0, weighted, "b backup"},
		{"P-:0 B-:0", 0, weighted, "a"},
		{"P+:0 B-:1", 0, weighted | drop, ""},
	} {
		last := plan.UseAll
		if c.options&drop != 0 {
			last = plan.Refuse
		}
		view := viewOf(plan.FlowPolicy{Weighted: c.options&weighted != 0, Failover: plan.Failover{Ratio: c.ratio}}, last, machines(c.machines))
		if got := worded(view.Placement(false, "")); got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func TestZonalAffinity(t *testing.T) {
	stay, spill, half := plan.ZonalAffinity{Stay: true}, plan.ZonalAffinity{}, plan.ZonalAffinity{Ratio: 0.5}
	for _, c := range []struct {
		machines   string
		affinity   plan.ZonalAffinity
		zone, want string
	}{
		{"P+x P+y P-y", stay, "y", "b"},
		{"P+x P+y", stay, "", "ab"},
		{"P+x P-y P-y", stay, "y", "bc"},
		{"P+x P+y", stay, "z", "ab"},
		{"P+x B+y", stay, "y", "a"},
		{"P-y B+x B-y", stay, "y", "c backup"},
		{"P-x P-y", stay, "y", "b"},
		{"P+x P+y P-y P-y", spill, "y", "b"},
		{"P+x P-y", spill, "y", "a"},
		{"P+x P+y P-y", half, "y", "b"},
		{"P+x P+y P-y P-y", half, "y", "ab"},
		{"P-x P-y", half, "y", "b"},
	} {
		if got := worded(viewOf(plan.FlowPolicy{Zonal: &c.affinity}, plan.UseAll, machines(c.machines)).Placement(false, c.zone)); got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
	if got := worded(viewOf(plan.FlowPolicy{Zonal: &stay}, plan.Refuse, machines("P-x")).Placement(false, "x")); got != "" {
		t.Errorf("a service that drops placed flows on %q", got)
	}
}

func TestPropertiesOfRandomPlacements(t *testing.T) {
	for seed := range uint64(5000) {
		random := rand.New(rand.NewPCG(seed, 0))
		flip, zone := func() bool { return random.IntN(2) == 0 }, func() string { return string(rune('x' + random.IntN(3))) }
		all := make([]machine, random.IntN(12))
		for i := range all {
			all[i] = machine{zone(), flip(), flip(), flip(), plan.Weight{State: plan.WeightValid, Value: float32(random.IntN(4))}}
		}
		flows, last := plan.FlowPolicy{Weighted: flip(), Failover: plan.Failover{Ratio: float64(random.IntN(5)) / 4}}, plan.LastResort(random.IntN(2))
		anywhere := viewOf(flows, last, all).Placement(false, "")
		if flip() {
			flows.Zonal = &plan.ZonalAffinity{Stay: flip(), Ratio: float64(random.IntN(3)) / 2}
		}
		client := zone()
		p := viewOf(flows, last, all).Placement(false, client)
		holds := func(property string, ok bool) {
			if !ok {
				t.Fatalf("seed %d: not so that %s: %q of %+v", seed, property, worded(p), all)
			}
		}
		isFit := func(m machine) bool { return !m.ipv6 && !m.sick && (!flows.Weighted || m.weight.Value > 0) }
		anyFit, anyAtAll := slices.ContainsFunc(all, isFit), slices.ContainsFunc(all, func(m machine) bool { return !m.ipv6 })
		holds("it drops only when it must", (len(p.Endpoints) > 0) == (anyFit || anyAtAll && last == plan.UseAll))
		holds("a zone changes no tier", p.Backup == anywhere.Backup)
		for i, e := range p.Endpoints {
			m, first := all[e.Name[0]-'a'], all[p.Endpoints[0].Name[0]-'a']
			holds("names are sorted", i == 0 || p.Endpoints[i-1].Name < e.Name)
			holds("one family and one tier serve", !m.ipv6 && m.backup == p.Backup)
			holds("the unfit serve last", isFit(m) || !anyFit || flows.Zonal != nil && flows.Zonal.Stay && m.zone == client)
			holds("affinity narrows only to the client's zone", m.zone == client || worded(p) == worded(anywhere))
			holds("shares follow weights", p.Weights == nil || m.weight.Value == 0 || first.weight.Value == 0 ||
				float32(p.Weights[i])*first.weight.Value == float32(p.Weights[0])*m.weight.Value)
			holds("weights are positive", p.Weights == nil || p.Weights[i] > 0)
		}
		for i := range all {
			all[i].sick = all[i].sick != all[i].ipv6
		}
		holds("the other family's health is irrelevant", worded(viewOf(flows, last, all).Placement(false, client)) == worded(p))
	}
}

func TestASharedGroupDrainsForTheLongestTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		registry := NewRegistry(func(plan.Probe) bool { return true })
		with := func(endpoints int) plan.Change {
			groups := []plan.Group{groupOf("r-a", 0, 0, endpoints)}
			return plan.Change{Services: []*plan.Service{{ID: "brief", Groups: groups}, {ID: "patient", Groups: groups, Drain: time.Minute}}}
		}
		drainingAfter := func(wait time.Duration) int {
			time.Sleep(wait) // the bubble's clock
			registry.Refresh(registry.Tick()...)
			return len(registry.Lookup("brief").View().Draining)
		}
		registry.Apply(with(3))
		registry.Apply(with(2))
		if during, after := drainingAfter(59*time.Second), drainingAfter(time.Second); during != 1 || after != 0 {
			t.Errorf("%d endpoints drain after 59 s, and %d after 60 s", during, after)
		}
		registry.Apply(plan.Change{Services: with(1).Services[:1], RemovedServices: []plan.ID{"patient"}})
		if drainingAfter(0) != 0 || len(registry.drains) != 0 {
			t.Error("a removed service's time still counts")
		}
	})
}
