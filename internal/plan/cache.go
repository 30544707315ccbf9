package plan

import "time"

// Cache says which of a target's responses are kept, and for how long.
type Cache struct {
	// Origin changes when the target is replaced by another of the same name.
	Origin string
	Key    CacheKey
	Rules  CacheRules
	// Coalesce has requests wait for a fill that is under way.
	Coalesce bool
	// Bypass names the fields whose requests neither use nor fill the cache.
	Bypass []string
}

// CacheMode is how far a cache goes by the origin's headers.
type CacheMode uint8

const (
	// CacheStatic also keeps styles, scripts and media that state no lifetime.
	CacheStatic CacheMode = iota
	// CacheAsTold keeps only what states a lifetime, and changes no field.
	CacheAsTold
	// CacheAll keeps every success, whatever it says.
	CacheAll
)

// CacheRules decide a response's lifetime.
type CacheRules struct {
	Mode                          CacheMode
	DefaultTTL, MaxTTL, ClientTTL time.Duration
	// SignedTTL is the lifetime of what a signed request fetched.
	SignedTTL time.Duration
	// Stale is how long past its lifetime a response serves while it is fetched again.
	Stale time.Duration
	// Negative gives lifetimes to errors and redirects, by status.
	Negative map[int]time.Duration
}

// CacheKey says which requests are the same. The path always counts.
type CacheKey struct {
	Scheme, Host bool
	// Parameters are the query's only ones that count or, with AllBut, those that don't.
	Parameters []string
	AllBut     bool

	Headers, Cookies []string
}

// Signing has the keys of a target's signed URLs and cookies.
type Signing struct {
	Keys map[string]Secret // by name
	// Required refuses a request that has no signature.
	Required bool
}
