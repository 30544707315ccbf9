package plan

import (
	"net/netip"
	"time"
)

// SecurityPolicy decides which clients and requests go on. All that use one
// state of a policy share one of these.
type SecurityPolicy struct {
	ID   ID
	Name string
	// Rules are in order of priority. The last matches everything, and is no preview.
	Rules []SecurityRule
	// Headers has those of all the rules.
	Headers []*HeaderEdits
	// UserAddressHeaders are the fields that may name the client behind another proxy, the best first.
	UserAddressHeaders []string
	Inspection         Inspection
}

// Inspection is how signatures read a request.
type Inspection struct {
	// BodyBytes is how much of a body they see.
	BodyBytes int
	// JSONTypes are the media types that are parsed as JSON, in lower case.
	JSONTypes []string
	// Verbose has a verdict say which field a signature matched.
	Verbose bool
}

// SecurityRule has Ranges or an Expression.
type SecurityRule struct {
	Priority int32
	// Preview records a match, and goes on to the next rule.
	Preview    bool
	Ranges     []netip.Prefix
	Expression string
	Exclusions []Exclusion // from the expression's signatures

	// Refusal is the answer to a match or, with a Limit, to the excess. Its zero value allows.
	Refusal Refusal
	Limit   *RateLimit
	// Headers edits a request that goes on. It may be nil.
	Headers *HeaderEdits
}

// Refusal is an answer in place of a backend's.
type Refusal struct {
	Status   int
	Location string // of a redirect
}

// RateLimit counts the requests of each key.
type RateLimit struct {
	Keys []RateKey
	Rate Threshold
	// Ban, unless 0, is how long a key stays refused after the interval in which it passed BanRate.
	Ban time.Duration
	// BanRate is zero where passing Rate itself bans.
	BanRate Threshold
}

// Threshold is a number of requests in an interval.
type Threshold struct {
	Count    uint32
	Interval time.Duration
}

// RateKey is one part of what requests are counted by.
type RateKey struct {
	Kind RateKeyKind
	Name string // of a header or a cookie
}

// RateKeyKind is a fact about a request.
type RateKeyKind uint8

// The kinds of key.
const (
	KeyAll RateKeyKind = iota
	KeyAddress
	KeyForwardedAddress
	KeyUserAddress
	KeyHeader
	KeyCookie
	KeyPath
	KeyServerName
	KeyJA3
	KeyJA4
	KeyRegion
	KeyASN
)

// Exclusion hides the values of some fields from signatures.
type Exclusion struct {
	Set string
	// Signatures is empty for all of the set.
	Signatures []string
	// Parameters are those of the query and of the body. Paths are matched whole, and the rest by name.
	Headers, Cookies, Parameters, BodyFields, Paths []TextPattern
}

// TextPattern is text that may have more before it, after it, or both.
type TextPattern struct {
	Text                string
	AnyBefore, AnyAfter bool
}
