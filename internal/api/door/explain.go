package door

// Explainer says where traffic would go on a node.
type Explainer interface{}
