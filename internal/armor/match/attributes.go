package match

import (
	"maps"
	"net/netip"
	"slices"
	"strings"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"

	"turnout/internal/http1"
	"turnout/internal/suggest"
)

type addressOf func(*Input) netip.Addr

const headersName = "request.headers"

var attributes = map[string]struct {
	node
	needs Needs
}{
	"origin.ip":                  {addressNode(func(in *Input) netip.Addr { return in.Client }), 0},
	"origin.user_ip":             {addressNode(func(in *Input) netip.Addr { return in.NamedAddress(in.UserHeaders) }), 0},
	"origin.region_code":         {textNode(func(in *Input) []byte { return in.keepText(in.Region()) }), NeedsPlace},
	"origin.asn":                 {node{number: func(in *Input) (int64, bool) { return int64(in.ASN()), true }}, NeedsPlace},
	"origin.tls_ja3_fingerprint": {handshakeNode("tls_ja3_fingerprint"), NeedsHandshake},
	"origin.tls_ja4_fingerprint": {handshakeNode("tls_ja4_fingerprint"), NeedsHandshake},
	"request.method":             {textNode(func(in *Input) []byte { return in.Method }), NeedsHTTP},
	"request.scheme":             {textNode(func(in *Input) []byte { return in.Scheme }), NeedsHTTP},
	"request.path":               {textNode((*Input).Path), NeedsHTTP},
	"request.query":              {textNode((*Input).query), NeedsHTTP},
}

func textNode(of func(*Input) []byte) node {
	return node{text: func(in *Input) ([]byte, bool) { return of(in), true }}
}

func addressNode(of addressOf) node {
	return node{address: of, text: func(in *Input) ([]byte, bool) { return in.keep(of(in).AppendTo(in.scratch)), true }}
}

func handshakeNode(variable string) node {
	return textNode(func(in *Input) []byte { return in.keepText(in.OfHandshake(variable)) })
}

// dottedName returns a name such as "origin.ip", and its first word. It is empty for anything else.
func dottedName(e ast.Expr) (name string, first ast.Expr) {
	switch e.Kind() {
	case ast.IdentKind:
		return e.AsIdent(), e
	case ast.SelectKind:
		if name, first = dottedName(e.AsSelect().Operand()); name != "" {
			return name + "." + e.AsSelect().FieldName(), first
		}
	}
	return "", e
}

func (c *compiler) attribute(e ast.Expr) node {
	name, first := dottedName(e)
	switch attribute, known := attributes[name]; {
	case known:
		c.Needs |= attribute.needs
		return attribute.node
	case strings.HasPrefix(name, "token.recaptcha"):
		return c.refuse(first, "Turnout doesn't support reCAPTCHA, which %.80s needs: remove it", name)
	case strings.HasPrefix(name, headersName):
		return c.refuse(first, "name a header as in request.headers['user-agent']")
	}
	return c.refuse(first, "no attribute is named %.80q: %s", name, choices(name, append(slices.Sorted(maps.Keys(attributes)), headersName)))
}

func choices(wrong string, names []string) string {
	if near, alike := suggest.Nearest(wrong, names); alike {
		return "did you mean " + near + "?"
	}
	return "use one of " + strings.Join(names, ", ")
}

// header compiles request.headers['name'].
func (c *compiler) header(e ast.Expr) value[[]byte] {
	if e.Kind() != ast.CallKind || e.AsCall().FunctionName() != operators.Index {
		c.refuse(e, "a header is needed here, as in request.headers['user-agent']")
		return nil
	}
	args := e.AsCall().Args()
	if name, first := dottedName(args[0]); name != headersName {
		c.refuse(first, "only request.headers has keys")
	}
	token := literal[string](c, args[1], "a header's name in quotes")
	if !http1.IsToken([]byte(token)) {
		c.refuse(args[1], "%.80q is not a header name", token)
		return nil
	}
	c.Needs |= NeedsHTTP
	name := http1.NameOf(token)
	return func(in *Input) ([]byte, bool) {
		text, present := in.Field(name)
		return text, in.spend(len(in.Header.Fields())) && present
	}
}
