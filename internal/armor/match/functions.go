package match

import (
	"bytes"
	"fmt"
	"maps"
	"net/netip"
	"regexp"
	"regexp/syntax"
	"slices"
	"strconv"
	"unicode"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"

	"turnout/internal/armor/decode"
)

var changes = map[string]func(dst, text []byte) []byte{
	"lower": decode.Lower, "upper": decode.Upper, "base64Decode": decode.Base64,
	"urlDecode": decode.URL, "urlDecodeUni": decode.URLWithUnicode, "utf8ToUnicode": decode.UTF8ToUnicode,
}

var searches = map[string]func(text, part []byte) bool{"contains": bytes.Contains, "startsWith": bytes.HasPrefix, "endsWith": bytes.HasSuffix}

// usages has the other functions, each with the least and the most operands.
var usages = map[string]struct {
	example     string
	least, most int
}{
	"has":                       {"has(request.headers['cookie'])", 1, 1},
	"int":                       {"int(x)", 1, 1},
	"size":                      {"size(x)", 1, 1},
	"matches":                   {"x.matches('pattern')", 2, 2},
	"inIpRange":                 {"inIpRange(origin.ip, '192.0.2.0/24')", 2, 2},
	"evaluatePreconfiguredWaf":  {"evaluatePreconfiguredWaf('sqli-v422-stable', {'sensitivity': 1})", 1, 2},
	"evaluatePreconfiguredExpr": {"evaluatePreconfiguredExpr('sqli-v422-stable')", 1, 2},
}

// googleServices are by the function that needs each.
var googleServices = map[string]string{
	"evaluateThreatIntelligence": "Google's threat intelligence",
	"evaluateAdaptiveProtection": "Adaptive Protection", "evaluateAdaptiveProtectionAutoDeploy": "Adaptive Protection",
	"evaluateAddressGroup": "address groups", "evaluateOrganizationAddressGroup": "address groups",
}

func (c *compiler) call(e ast.Expr) node {
	call := e.AsCall()
	name, args := call.FunctionName(), call.Args()
	if _, isOperator := operators.FindReverse(name); isOperator {
		return c.operator(e, name, args)
	}
	if call.IsMemberFunction() {
		args = append([]ast.Expr{call.Target()}, args...)
	}
	usage, known := usages[name]
	switch {
	case changes[name] != nil:
		usage.example, usage.least, usage.most = "x."+name+"()", 1, 1
	case searches[name] != nil:
		usage.example, usage.least, usage.most = "x."+name+"(y)", 2, 2
	case googleServices[name] != "":
		return c.refuse(e, "Turnout doesn't support %s, which %s needs: remove it", googleServices[name], name)
	case !known:
		names := slices.Concat(slices.Sorted(maps.Keys(searches)), slices.Sorted(maps.Keys(changes)), slices.Sorted(maps.Keys(usages)))
		return c.refuse(e, "no function is named %.80q: %s", name, choices(name, names))
	}
	if len(args) < usage.least || len(args) > usage.most {
		return c.refuse(e, "%s has the wrong number of arguments: write it as in %s", name, usage.example)
	}
	return c.function(name, args)
}

func (c *compiler) function(name string, args []ast.Expr) node {
	switch name {
	case "has":
		header := c.header(args[0])
		return node{truth: func(in *Input) (bool, bool) {
			_, present := header(in)
			return present, true
		}}
	case "int":
		return node{number: c.integer(args[0])}
	case "size":
		return node{number: apply(c.text(args[0]), func(_ *Input, text []byte) (int64, bool) { return int64(len(text)), true })}
	case "matches":
		return node{truth: c.matches(c.text(args[0]), args[1])}
	case "inIpRange":
		return node{truth: c.inRange(args[0], args[1])}
	case "evaluatePreconfiguredWaf", "evaluatePreconfiguredExpr":
		return node{truth: c.signatures(name == "evaluatePreconfiguredWaf", args)}
	}
	if search := searches[name]; search != nil {
		return node{truth: combine(c.text(args[0]), c.text(args[1]), func(in *Input, text, part []byte) (bool, bool) {
			return in.spend(len(text)) && search(text, part), true
		})}
	}
	change := changes[name]
	return node{text: apply(c.text(args[0]), func(in *Input, text []byte) ([]byte, bool) {
		if !in.spend(len(text)) {
			return nil, false
		}
		return in.keep(change(in.scratch, text)), true
	})}
}

func (c *compiler) integer(e ast.Expr) value[int64] {
	n := c.node(e)
	if n.number != nil {
		return n.number
	} else if n.text == nil {
		c.refuse(e, "a string is needed here")
	}
	return apply(n.text, func(in *Input, text []byte) (int64, bool) {
		number, err := strconv.ParseInt(string(text), 10, 64)
		return number, in.spend(len(text)) && err == nil
	})
}

// largestPattern is in instructions, each of which may run for each byte.
const largestPattern = 4096

// matches finds an RE2 pattern anywhere in the text. Both are Latin-1, as on Google.
func (c *compiler) matches(subject value[[]byte], e ast.Expr) value[bool] {
	pattern, size, err := compilePattern(string(decode.Latin1(nil, []byte(literal[string](c, e, "a pattern in quotes")))))
	if err != nil {
		c.refuse(e, "%.200s", err)
	}
	return apply(subject, func(in *Input, text []byte) (bool, bool) {
		if !in.spend(size * len(text)) {
			return false, false
		}
		if slices.ContainsFunc(text, func(c byte) bool { return c > unicode.MaxASCII }) {
			text = in.keep(decode.Latin1(in.scratch, text))
		}
		return pattern.Match(text), true
	})
}

func compilePattern(text string) (_ *regexp.Regexp, size int, _ error) {
	tree, err := syntax.Parse(text, syntax.Perl)
	if err != nil {
		return nil, 0, err
	}
	program, err := syntax.Compile(tree.Simplify())
	if err != nil {
		return nil, 0, err
	}
	if size = len(program.Inst); size > largestPattern {
		return nil, 0, fmt.Errorf("the pattern takes %d steps for each byte: use at most %d, with fewer repetitions", size, largestPattern)
	}
	pattern, err := regexp.Compile(text)
	return pattern, size, err
}

func (c *compiler) inRange(subject, e ast.Expr) value[bool] {
	n := c.node(subject)
	if n.text == nil {
		c.refuse(subject, "an address is needed here, such as origin.ip")
	}
	prefix, err := ParseRange(literal[string](c, e, "a range in quotes"))
	if err != nil {
		c.refuse(e, "%v", err)
	}
	if n.address != nil {
		return func(in *Input) (bool, bool) { return prefix.Contains(n.address(in)), true }
	}
	return apply(n.text, func(_ *Input, text []byte) (bool, bool) {
		address, valid := parseAddress(text)
		return valid && prefix.Contains(address), true
	})
}

// ParseRange reads a range or one address. An IPv4 one in IPv6's form becomes IPv4, as a client's does.
func ParseRange(text string) (netip.Prefix, error) {
	prefix, err := netip.ParsePrefix(text)
	if address, valid := parseAddress([]byte(text)); valid {
		prefix, err = address.Prefix(address.BitLen())
	}
	if err != nil {
		return prefix, fmt.Errorf("%.80q is not an address or a range: write one such as 192.0.2.0/24 or 2001:db8::/32", text)
	}
	if prefix = prefix.Masked(); prefix.Addr().Is4In6() {
		prefix = netip.PrefixFrom(prefix.Addr().Unmap(), prefix.Bits()-96)
	}
	return prefix, nil
}
