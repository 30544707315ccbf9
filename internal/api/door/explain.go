package door

import (
	"turnout/internal/api"
	"turnout/internal/explain"
)

// Explainer says where traffic would go on a node.
type Explainer interface {
	// Explain may fail with an explain.BadQuestion.
	Explain(api.Question, explain.Sight) (api.Explanation, error)
}
