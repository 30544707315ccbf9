package httpproxy

import (
	"errors"
	"time"

	"turnout/internal/cache"
	"turnout/internal/plan"
)

var (
	errSignedMethod = errors.New("only GET, HEAD, OPTIONS and TRACE can be signed")
	errLeavesPrefix = errors.New("the path could leave the signed URLPrefix")
)

// withSigning checks signed URLs and cookies. The backend gets the URL without
// its signature, and the whole in a field that no client can set.
func withSigning(signing *plan.Signing, next handler) handler {
	return func(x *exchange) (*response, *failure) {
		r, at := &x.request, x.askedURL()
		signed, err := cache.Verify(signing.Keys, at, r.header, time.Now())
		switch {
		case err != nil:
		case signed == nil && signing.Required:
			err = cache.ErrUnsigned
		case signed == nil:
			if x.asked == nil { // or else a rewrite has replaced it
				r.header.RemoveNamed(originalURLField)
			}
			return next(x)
		case !r.isSafe():
			err = errSignedMethod
		case signed.ByPrefix && climbs(x.original().path()):
			err = errLeavesPrefix
		}
		if err != nil {
			return nil, &failure{badSignature, err}
		}
		x.signed = true
		r.header.RemoveNamed(originalURLField)
		r.header.AddNamed(originalURLField, []byte(string(at.Scheme)+"://"+string(at.Host)+string(at.Target)))
		if r.target = cache.WithoutSignature(r.target); x.asked != nil {
			x.asked.target = cache.WithoutSignature(x.asked.target)
		}
		return next(x)
	}
}
