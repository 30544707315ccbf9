package httpproxy

import (
	"net/http"
	"regexp"
	"slices"

	"turnout/internal/http1"
	"turnout/internal/plan"
)

var (
	allowOriginField      = http1.NameOf("Access-Control-Allow-Origin")
	allowCredentialsField = http1.NameOf("Access-Control-Allow-Credentials")
	allowMethodsField     = http1.NameOf("Access-Control-Allow-Methods")
	allowHeadersField     = http1.NameOf("Access-Control-Allow-Headers")
	exposeHeadersField    = http1.NameOf("Access-Control-Expose-Headers")
	maxAgeField           = http1.NameOf("Access-Control-Max-Age")
	requestMethodField    = http1.NameOf("Access-Control-Request-Method")
)

// cors follows the CORS protocol of the Fetch standard.
type cors struct {
	*plan.CORS
	patterns []*regexp.Regexp
}

// withCORS answers the preflights of allowed origins, and marks their responses.
// Other origins' requests pass: it is the browser that refuses them.
func withCORS(policy *plan.CORS, next handler) handler {
	c := &cors{CORS: policy}
	for _, pattern := range policy.OriginPatterns {
		compiled := regexp.MustCompile(pattern)
		compiled.Longest() // so that a match of the whole is the one found
		c.patterns = append(c.patterns, compiled)
	}
	return func(x *exchange) (*response, *failure) {
		origin := c.allowed(x.request.header.First(originField))
		if origin != nil && x.request.is("OPTIONS") {
			if method := x.request.header.First(requestMethodField); len(method) > 0 {
				return c.preflight(x, origin, method), nil
			}
		}
		reply, fail := next(x)
		if fail != nil {
			x.onFailure(func(header *http1.Header) { c.mark(header, origin) })
		} else {
			c.mark(reply.header, origin)
		}
		return reply, fail
	}
}

// allowed returns the origin, or nil.
func (c *cors) allowed(origin []byte) []byte {
	if len(origin) == 0 {
		return nil
	}
	if slices.ContainsFunc(c.Origins, func(o string) bool { return o == "*" || o == string(origin) }) ||
		slices.ContainsFunc(c.patterns, func(p *regexp.Regexp) bool { return len(p.Find(origin)) == len(origin) }) {
		return origin
	}
	return nil
}

// mark takes nil for an origin that is not allowed. A cache must tell the two apart.
func (c *cors) mark(header *http1.Header, origin []byte) {
	vary(header, "Origin")
	if origin == nil {
		return
	}
	header.RemoveNamed(allowOriginField)
	header.AddNamed(allowOriginField, origin)
	if c.Credentials {
		setText(header, allowCredentialsField, "true")
	}
	setText(header, exposeHeadersField, c.Exposed)
}

// preflight spells out a "*", which a browser takes literally if it has credentials.
func (c *cors) preflight(x *exchange, origin, method []byte) *response {
	reply := x.answer(http.StatusOK, nil)
	header := reply.header
	c.mark(header, origin)
	if c.Methods == "*" {
		header.AddNamed(allowMethodsField, method)
	} else {
		setText(header, allowMethodsField, c.Methods)
	}
	if c.Headers != "*" {
		setText(header, allowHeadersField, c.Headers)
	} else if asked := x.request.header.Get(http1.AccessControlRequestHeaders); len(asked) > 0 {
		header.AddNamed(allowHeadersField, asked)
	}
	setText(header, maxAgeField, c.MaxAge)
	return reply
}

// setText replaces a field, unless text is empty.
func setText(header *http1.Header, name http1.FieldName, text string) {
	if text != "" {
		header.RemoveNamed(name)
		header.AddNamed(name, append(header.Spare(), text...))
	}
}

// vary says that a response depends on a field of the request (RFC 9110 section 12.5.5).
func vary(header *http1.Header, name string) {
	for listed := range http1.Elements(header.Get(http1.Vary)) {
		if http1.EqualFold(listed, name) || string(listed) == "*" {
			return
		}
	}
	header.Extend(http1.Vary, []byte(name))
}
