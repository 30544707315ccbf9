package cache

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha1"
	"encoding/base64"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"turnout/internal/http1"
	"turnout/internal/plan"
)

// The reasons for refusing a signed request.
var (
	ErrUnsigned    = errors.New("the bucket serves only signed requests")
	errMalformed   = errors.New("a signature needs Expires, KeyName and Signature, in that order, after any URLPrefix")
	errUnknownKey  = errors.New("no key has that KeyName")
	errWrongSum    = errors.New("the signature doesn't match")
	errExpired     = errors.New("the signature has expired")
	errOtherPrefix = errors.New("the URL isn't under the signed URLPrefix")
)

const signedCookie = "Cloud-CDN-Cookie"

// Signed is a request whose signature holds.
type Signed struct {
	// ByPrefix says that it holds for other URLs too.
	ByPrefix bool
}

// Verify checks a request's signed URL or, lacking one, its signed cookie. It returns nil for a request that has neither.
func Verify(keys map[string]plan.Secret, at URL, request *http1.Header, now time.Time) (*Signed, error) {
	whole := func() string { return string(at.Scheme) + "://" + string(at.Host) + string(at.Target) }
	if _, query, _ := bytes.Cut(at.Target, []byte{'?'}); bytes.Contains(query, []byte("Signature=")) {
		parts := strings.Split(string(query), "&")
		if last := slices.IndexFunc(parts, named("Signature")); last >= 0 {
			first := slices.IndexFunc(parts[:last], named("URLPrefix"))
			if first < 0 && last != len(parts)-1 { // what followed would be unsigned
				return nil, errMalformed
			} else if first < 0 {
				return &Signed{}, check(keys, strings.TrimSuffix(whole(), "&"+parts[last]), parts[max(0, last-2):], now)
			}
			return &Signed{ByPrefix: true}, checkPrefix(keys, whole(), parts[first:last+1], "&", now)
		}
	}
	var signed *Signed
	var err error
	for value := range request.Cookies(signedCookie) { // a browser sends one for each path that it matches
		if signed, err = (&Signed{ByPrefix: true}), checkPrefix(keys, whole(), strings.Split(string(value), ":"), ":", now); err == nil {
			break
		}
	}
	return signed, err
}

func named(name string) func(string) bool {
	return func(part string) bool { return strings.HasPrefix(part, name+"=") }
}

func checkPrefix(keys map[string]plan.Secret, url string, parts []string, separator string, now time.Time) error {
	encoded, found := strings.CutPrefix(parts[0], "URLPrefix=")
	prefix, err := DecodeBase64(encoded)
	if !found || err != nil || len(prefix) == 0 {
		return errMalformed
	}
	if err := check(keys, strings.Join(parts[:len(parts)-1], separator), parts[1:], now); err != nil {
		return err
	}
	if !strings.HasPrefix(url, string(prefix)) {
		return errOtherPrefix
	}
	return nil
}

func check(keys map[string]plan.Secret, text string, parts []string, now time.Time) error {
	if len(parts) != 3 {
		return errMalformed
	}
	digits, hasExpiry := strings.CutPrefix(parts[0], "Expires=")
	name, hasName := strings.CutPrefix(parts[1], "KeyName=")
	encoded, hasSum := strings.CutPrefix(parts[2], "Signature=")
	expires, badExpiry := strconv.ParseInt(digits, 10, 64)
	sum, badSum := DecodeBase64(encoded)
	if !hasExpiry || !hasName || !hasSum || badExpiry != nil || badSum != nil {
		return errMalformed
	}
	key, known := keys[name]
	if !known {
		return errUnknownKey
	}
	mac := hmac.New(sha1.New, []byte(key))
	mac.Write([]byte(text))
	switch {
	case !hmac.Equal(sum, mac.Sum(nil)):
		return errWrongSum
	case now.Unix() >= expires:
		return errExpired
	}
	return nil
}

// DecodeBase64 reads base64url, whose padding may be missing or percent-encoded.
func DecodeBase64(text string) ([]byte, error) {
	return base64.RawURLEncoding.DecodeString(strings.TrimRight(strings.ReplaceAll(text, "%3D", "="), "="))
}

// WithoutSignature returns a request's target without the parameters that sign it.
func WithoutSignature(target []byte) []byte {
	path, query, _ := strings.Cut(string(target), "?")
	parts := strings.Split(query, "&")
	last := slices.IndexFunc(parts, named("Signature"))
	if last < 2 {
		return target
	}
	first := last - 2
	if first > 0 && named("URLPrefix")(parts[first-1]) {
		first--
	}
	if parts = slices.Delete(parts, first, last+1); len(parts) == 0 {
		return []byte(path)
	}
	return []byte(path + "?" + strings.Join(parts, "&"))
}
