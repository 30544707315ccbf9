package plan

// Bucket is where a target's objects are.
type Bucket struct{}
