package plan

// SecurityPolicy decides which clients and requests go on.
type SecurityPolicy struct{}
