package native

import (
	"errors"

	"turnout/internal/access"
	"turnout/internal/api"
	"turnout/internal/api/door"
	"turnout/internal/explain"
	"turnout/internal/plan"
	"turnout/internal/resource"
	"turnout/internal/simulate"
)

// maxQuestion limits the JSON of a question or a scenario, in bytes.
const maxQuestion = 1 << 20

var explainRoutes = map[string]route{
	"POST explain":  {access.Viewer, answerQuestion},
	"POST simulate": {access.Viewer, answerScenario},
}

// byID turns a test of resources into one of the plan's parts.
func byID(test func(resource.Key) bool) func(plan.ID) bool {
	return func(id plan.ID) bool {
		key, err := resource.ParsePath(id.Path())
		return err == nil && test(key)
	}
}

func answerQuestion(c call) error {
	question, err := door.Decode[api.Question](c.Call, maxQuestion)
	if err != nil {
		return err
	}
	// A route may lead to another project than the call's.
	sees := explain.Sight{Frontend: byID(c.shows), Target: byID(c.Caller.Sees), Partial: c.project != "" || !c.Caller.Has(access.Viewer, "")}
	explanation, err := c.Node.Explain(question, sees)
	if errors.As(err, new(explain.BadQuestion)) {
		return door.Invalid("%v", err)
	} else if err != nil {
		return err
	}
	return door.Reply(c.Call, explanation)
}

func answerScenario(c call) error {
	scenario, err := door.Decode[api.Scenario](c.Call, maxQuestion)
	if err != nil {
		return err
	}
	answers, err := simulate.Ask(c.Control.Current().Plan.Whole().Services, byID(c.shows), scenario)
	if err != nil {
		return door.Invalid("%v", err)
	}
	return door.Reply(c.Call, answers)
}
