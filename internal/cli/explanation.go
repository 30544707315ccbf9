package cli

import (
	"cmp"
	"fmt"
	"path"
	"strings"

	"turnout/internal/api"
)

// sheet is a table whose rows each have a label, and then cells of their own.
type sheet struct{ *table }

func (s sheet) say(label string, cells ...string) {
	cells[0] = fmt.Sprintf("%-11s%s", label, cells[0])
	for len(cells) > 1 && cells[len(cells)-1] == "" {
		cells = cells[:len(cells)-1]
	}
	s.row(cells...)
}

// list keeps its columns apart from those of the next.
func (s sheet) list(label string, rows [][]string, more int) {
	for i, cells := range rows {
		s.say(either(i == 0, label, ""), cells...)
	}
	if more > 0 {
		s.say("", fmt.Sprintf("and %d more", more))
	}
	_ = s.Flush() // the last one reports a failure
}

func (s sheet) misses(label string, misses []api.Miss, more int) {
	var rows [][]string
	for _, miss := range misses {
		rows = append(rows, []string{miss.Name, miss.Why})
	}
	s.list(label, rows, more)
}

func explanationTable(t *table, e api.Explanation) {
	s := sheet{t}
	if t.row(e.Summary); e.Rule != nil || e.OtherRules != nil {
		t.row()
	}
	if r := e.Rule; r != nil {
		s.say("Rule", fmt.Sprintf("%s (%s) %s", r.Name, r.Kind, r.Why))
	}
	s.misses("Not", e.OtherRules, 0)
	if c := e.Client; c != nil {
		s.say("Client", fmt.Sprintf("%v %s: %s", c.Address, either(c.Admitted, "is admitted", "is refused"), c.Why))
	}
	if r := e.Route; r != nil {
		s.say("Route", routeText(r)+": "+r.Why)
		if s.misses("Skipped", r.Skipped, r.MoreSkipped); r.Rewritten != "" {
			s.say("Rewritten", r.Rewritten)
		}
	}
	if e.Location != "" {
		s.say("Redirect", fmt.Sprint(e.Status, " ", e.Location))
	}
	for _, target := range e.Targets {
		t.row()
		s.target(target, len(e.Targets) > 1)
	}
	if f := e.Flow; f != nil {
		s.say("Flow", fmt.Sprintf("tracked at %s: %s, for %d s more without a packet", f.Endpoint, f.State, f.SecondsLeft))
	}
	for i, text := range e.Notes {
		if i == 0 {
			t.row()
		}
		t.row(text)
	}
}

func routeText(r *api.ExplainedRoute) string {
	switch {
	case r.Matcher == "":
		return "the map's default"
	case r.Rule == "":
		return fmt.Sprintf("host %s, the default of matcher %s", r.Host, r.Matcher)
	}
	return fmt.Sprintf("host %s, matcher %s, %s %s", r.Host, r.Matcher, either(strings.HasPrefix(r.Rule, "/"), "path", "priority"), r.Rule)
}

func (s sheet) target(t api.ExplainedTarget, isSplit bool) {
	s.say(either(t.Bucket, "Bucket", "Service"), t.Name+either(isSplit, fmt.Sprintf(", for %.4g%% of requests", 100*t.Share), ""))
	var checks [][]string
	for _, c := range t.Checks {
		checks = append(checks, []string{c.Name, c.Result, c.Why})
	}
	s.list("Checks", checks, 0)
	if t.Groups != nil {
		s.list("Groups", groupRows(t), 0)
	}
	switch {
	case t.Endpoint != nil:
		s.say("Endpoint", t.Why)
		s.endpoints("", []api.ExplainedEndpoint{*t.Endpoint}, 0)
	case t.Candidates != nil:
		s.say("Endpoints", t.Why)
		s.endpoints("", t.Candidates, t.MoreCandidates)
	case t.Outcome == api.OutcomeNoEndpoint:
		s.say("Endpoint", "none: "+t.Why)
	case t.Why != "":
		s.say("", t.Why)
	}
	s.endpoints("Left out", t.Excluded, t.MoreExcluded)
}

func groupRows(t api.ExplainedTarget) [][]string {
	rows := [][]string{{"NAME", "ZONE", "HEALTHY", "SHARE"}}
	if t.Unit != "" {
		rows[0] = append(rows[0], "CAPACITY", "FULLNESS")
	}
	for _, g := range t.Groups {
		row := []string{path.Base(g.ID) + either(g.Backup, " (backup)", ""), orDash(g.Zone), fmt.Sprintf("%d/%d", g.Healthy, g.Endpoints), percentage(g.Share)}
		if t.Unit != "" {
			row = append(row, capacityText(g.Capacity, g.Drained)+either(g.Capacity != nil && !g.Drained, " "+t.Unit, ""),
				either(g.Fullness == nil, "-", fullnessBar(g.Load, g.Capacity)))
		}
		rows = append(rows, row)
	}
	return rows
}

func (s sheet) endpoints(label string, all []api.ExplainedEndpoint, more int) {
	var rows [][]string
	for _, e := range all {
		name := cmp.Or(e.Address, e.Name)
		if e.Address != "" && !strings.Contains(e.Name, strings.Trim(e.Address, "[]")) {
			name += " (" + path.Base(e.Name) + ")"
		}
		rows = append(rows, []string{name, "in " + path.Base(cmp.Or(e.Group, "no group")), e.Why})
	}
	s.list(label, rows, more)
}
