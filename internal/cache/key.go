package cache

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"net/url"
	"slices"

	"turnout/internal/http1"
	"turnout/internal/plan"
)

// Policy is a plan's, ready for many requests.
type Policy struct {
	*plan.Cache
	target          string
	space, rules    fingerprint
	bypass, headers []http1.FieldName
}

type fingerprint [16]byte

func fingerprintOf(text string) fingerprint {
	sum := sha256.Sum256([]byte(text))
	return fingerprint(sum[:])
}

// NewPolicy shares objects with every policy that has the same target and makes the same keys.
func NewPolicy(target plan.ID, config *plan.Cache) *Policy {
	return &Policy{
		Cache: config, target: string(target), bypass: http1.NamesOf(config.Bypass...), headers: http1.NamesOf(config.Key.Headers...),
		space: fingerprintOf(fmt.Sprintf("%q %q %#v", target, config.Origin, config.Key)),
		rules: fingerprintOf(fmt.Sprint(config.Rules)),
	}
}

// Bypasses reports whether a request has a field that keeps it from the cache.
func (p *Policy) Bypasses(request *http1.Header) bool {
	return slices.ContainsFunc(p.bypass, func(name http1.FieldName) bool { return request.First(name) != nil })
}

// URL is a request's, as it was sent.
type URL struct{ Scheme, Host, Target []byte }

// No part of a request can hold these bytes.
const endOfValue, endOfPart, endOfKey = 1, 2, 3

// AppendKey starts the key of a request. For one that was rewritten, AppendURL adds the other URL.
func (p *Policy) AppendKey(key []byte, at URL, request *http1.Header, signed bool) []byte {
	if key = append(key, p.space[:]...); signed {
		key = append(key, endOfValue)
	}
	key = appendFields(append(key, endOfPart), request, p.headers)
	for _, name := range p.Key.Cookies {
		for value := range request.Cookies(name) { // all of them, since origins differ in which one they take
			key = append(append(key, value...), endOfValue)
		}
		key = append(key, endOfPart)
	}
	return p.AppendURL(key, at)
}

// AppendURL adds the parts of a URL that count.
func (p *Policy) AppendURL(key []byte, at URL) []byte {
	if p.Key.Scheme {
		key = append(append(key, at.Scheme...), endOfPart)
	}
	if p.Key.Host {
		key = append(http1.AppendLower(key, at.Host), endOfPart)
	}
	path, query, _ := bytes.Cut(at.Target, []byte{'?'})
	if key = append(append(key, path...), endOfPart); len(query) > 0 {
		key = p.appendQuery(key, query)
	}
	return append(key, endOfPart)
}

func appendFields(key []byte, request *http1.Header, names []http1.FieldName) []byte {
	for _, name := range names {
		for value := range request.Values(name) {
			key = append(append(key, value...), endOfValue)
		}
		key = append(key, endOfPart)
	}
	return key
}

// appendQuery sorts the parameters by name. Those of one name keep their order, which may mean something.
func (p *Policy) appendQuery(key, query []byte) []byte {
	type parameter struct{ name, whole []byte }
	var space [16]parameter
	counted := space[:0]
	for whole := range bytes.SplitSeq(query, []byte{'&'}) {
		name, _, _ := bytes.Cut(whole, []byte{'='})
		if bytes.ContainsAny(name, "%+") { // as the origin will read it
			if decoded, err := url.QueryUnescape(string(name)); err == nil {
				name = []byte(decoded)
			}
		}
		listed := slices.ContainsFunc(p.Key.Parameters, func(listed string) bool { return listed == string(name) })
		// Some origins split at a semicolon too, so it could hide a parameter in one that doesn't count.
		if listed != p.Key.AllBut || len(p.Key.Parameters) > 0 && bytes.IndexByte(whole, ';') >= 0 {
			counted = append(counted, parameter{name, whole})
		}
	}
	slices.SortStableFunc(counted, func(a, b parameter) int { return bytes.Compare(a.name, b.name) })
	for _, each := range counted {
		key = append(append(key, each.whole...), endOfValue)
	}
	return key
}
