package cli

import (
	"strings"
	"testing"

	"turnout/internal/api"
)

func TestAnExplanationShowsEverythingAsText(t *testing.T) {
	const text = "a\x1b[2J\t\r\n\u202eb"
	endpoint, misses := api.ExplainedEndpoint{Name: text, Address: text, Group: text, Why: text}, []api.Miss{{Name: text, Why: text}}
	var out strings.Builder
	err := show(&out, forPeople, api.Explanation{
		Summary: text, Rule: &api.ExplainedRule{Name: text, Why: text}, OtherRules: misses, Client: &api.ExplainedClient{Why: text},
		Route: &api.ExplainedRoute{Host: text, Matcher: text, Rule: text, Why: text, Skipped: misses, Rewritten: text}, Location: text,
		Targets: []api.ExplainedTarget{{
			Name: text, Why: text, Checks: []api.Check{{Why: text}}, Groups: []api.ExplainedGroup{{GroupStatus: api.GroupStatus{ID: text}}},
			Endpoint: &endpoint, Excluded: []api.ExplainedEndpoint{endpoint},
		}},
		Flow: &api.Flow{Endpoint: text}, Notes: []string{text},
	}, explanationTable)
	if got := out.String(); err != nil || strings.ContainsAny(got, "\x1b\t\r\u202e") || strings.Count(got, "[2J") != strings.Count(got, `a\x1b[2J\t\r\n\u202eb`) {
		t.Errorf("got %q, %v", got, err)
	}
}
