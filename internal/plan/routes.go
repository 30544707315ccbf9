package plan

// Routes choose an action for a request.
type Routes struct {
	Default Action
	Hosts   []HostRule
	// IgnorePort matches on the host's name alone.
	IgnorePort bool
}

// HostRule sends some hosts to a set of path rules.
//
// A pattern is in lower case, with an optional ":port"; one without a port
// matches every port. It is "*", or a name, or "*" followed by a suffix that
// starts with "." or "-". An exact name wins, then the longest suffix, then
// "*"; between equals, the one with a port. No pattern repeats in a Routes.
type HostRule struct {
	Patterns []string
	Paths    *PathMatcher // several rules may share one
}

// PathMatcher chooses an action, decoding nothing. It has Rules, of which an exact
// one wins and then the longest prefix, or Routes, of which the first wins.
type PathMatcher struct {
	Name    string
	Default Action
	Rules   []PathRule
	Routes  []RouteRule
}

// PathRule matches one path, or every path under it. No two rules of a matcher
// have the same Path and Prefix.
type PathRule struct {
	Path   string // ends in "/" if Prefix is set
	Prefix bool
	Action Action
}

// RouteRule takes a request that fits any of its Matches.
type RouteRule struct {
	Priority int32 // names the rule; a matcher's Routes are in this order
	Matches  []RequestMatch
	Action   Action
}

// RequestMatch fits a request that meets all of its conditions.
type RequestMatch struct {
	Path    TextMatch // without the query
	Headers []FieldMatch
	Query   []FieldMatch
	// Audience, unless it is nil, keeps the match for some clients of a mesh.
	Audience Audience
}

// FieldMatch is a condition on a header, with its lines joined, or on the first
// query parameter of a name. One that is absent fails it, before Invert.
type FieldMatch struct {
	// Name is in lower case for a header, and may then be one of the pseudo-headers.
	Name   string
	Value  TextMatch
	Invert bool
}

// The pseudo-headers.
const (
	MethodHeader    = ":method"
	SchemeHeader    = ":scheme"
	AuthorityHeader = ":authority"
	PathHeader      = ":path" // with the query
	PortHeader      = ":port" // of the authority; absent if that has none
)

// TextMatch is a condition on the whole of some text. The zero value fits any.
type TextMatch struct {
	Kind       MatchKind
	Text       string
	IgnoreCase bool  // of ASCII letters, for MatchExact and MatchPrefix
	Start, End int64 // of MatchRange, which leaves out End
}

// MatchKind says how a TextMatch reads its Text.
type MatchKind uint8

// The kinds of match.
const (
	MatchAny MatchKind = iota
	MatchExact
	MatchPrefix
	MatchSuffix
	MatchRegex    // RE2
	MatchTemplate // of a path
	MatchRange    // of a decimal integer
)

// Action is what happens to a request that matched. It has Targets or a Redirect.
type Action struct {
	Targets  []Target
	Rewrite  *Rewrite
	Redirect *Redirect
	Handling Handling
}

// To returns the action that sends every request to a service, unchanged.
func To(service ID) Action { return Action{Targets: []Target{{Service: service, Weight: 1}}} }

// Target gets Weight out of the sum of an action's weights, which is never 0.
type Target struct {
	Service ID
	Weight  uint32
	// Headers are layers in the order of applying: the service's own, then the
	// route's from the innermost out.
	Headers []*HeaderEdits
	// Compress encodes the responses that gain from it.
	Compress bool

	// Bucket, unless nil, answers in place of a service. Service is then its id.
	Bucket *Bucket
	// The rest are nil where they are off. EdgePolicy sees every request, and
	// Policy those that the cache doesn't answer.
	EdgePolicy, Policy *SecurityPolicy
	IAP                *IAP
	Signing            *Signing
	Cache              *Cache
}

// Rewrite changes a request on its way to a target. What is empty stays as it is.
type Rewrite struct {
	Host string
	Path PathEdit
}

// Redirect answers with the request's own URL, changed. What is empty stays as it is.
type Redirect struct {
	Status     int
	HTTPS      bool
	Host       string
	Path       PathEdit
	StripQuery bool
}

// PathEdit makes a new path from a request's. The zero value keeps it.
type PathEdit struct {
	Kind EditKind
	Text string
	// Pattern is the RE2 expression of ReplaceRegex.
	Pattern string
}

// EditKind says what the Text of a PathEdit is.
type EditKind uint8

// The kinds of edit.
const (
	KeepPath EditKind = iota
	// ReplacePath puts Text in place of the whole path.
	ReplacePath
	// ReplacePrefix puts Text in place of what the rule matched, or before the
	// path if the rule matched none of it.
	ReplacePrefix
	// FillTemplate is Text with each {name} replaced by what the rule's template captured.
	FillTemplate
	// ReplaceRegex puts Text, with its \1 and \g<name>, in place of each match of Pattern.
	ReplaceRegex
)
