package match

import (
	"net/netip"
	"strings"
	"testing"

	"turnout/internal/armor/waf"
	"turnout/internal/http1"
	"turnout/internal/plan"
	"turnout/internal/route"
)

func inputOf(method, target string, fields ...string) *Input {
	header := new(http1.Header)
	for _, line := range fields {
		name, value, _ := strings.Cut(line, ": ")
		header.AddNamed(http1.NameOf(name), []byte(value))
	}
	r := route.Request{Method: []byte(method), Scheme: []byte("http"), Host: []byte("shop.test"), Target: []byte(target), Header: header, Length: http1.Unstated}
	return &Input{
		Request: Request{Request: r, Client: netip.MustParseAddr("192.0.2.7")}, Budget: 1 << 20,
		UserHeaders: []http1.FieldName{http1.NameOf("bad-ip"), http1.NameOf("true-ip")},
		Inspection:  &plan.Inspection{BodyBytes: 1 << 20, JSONTypes: []string{"application/json"}},
	}
}

func load(t *testing.T, expression string, exclusions ...plan.Exclusion) *Program {
	t.Helper()
	program, err := Compile(expression)
	if err == nil {
		err = program.Load(exclusions)
	}
	if err != nil {
		t.Fatalf("%s: %v", expression, err)
	}
	return program
}

func TestExpressions(t *testing.T) {
	in := inputOf("GET", "/A/b%20c?x=1+2", "User-Agent: Bot/7", "Twice: a", "Twice: b", "Cookie: a=1", "Cookie: b=2", "Empty: ",
		"N: 42", "Bad-IP: nobody", "True-IP: 2001:db8::1, 10.0.0.1", "Latin: caf\xe9", "UTF: ¬")
	for want, expressions := range map[bool][]string{
		true: {
			"inIpRange(origin.ip, '192.0.2.1/24') && origin.ip == '192.0.2.7'", "inIpRange(origin.ip, '::ffff:192.0.2.0/120')",
			"inIpRange(origin.user_ip, '2001:db8::/32')", "inIpRange('10.1.1.1', '10.0.0.0/8')",
			"origin.region_code == '' && origin.asn == 0 && origin.tls_ja4_fingerprint == ''",
			"request.method + request.scheme == 'GEThttp'", "request.path == '/A/b%20c' && request.query == 'x=1+2'",
			"request.path.urlDecode().lower() == '/a/b c'", "request.query.urlDecode().upper() == 'X=1 2'",
			"request.headers['host'] == 'shop.test'", "request.headers['twice'] == 'a,b'", "request.headers['cookie'] == 'a=1; b=2'",
			"has(request.headers['empty']) && !has(request.headers['none']) && !has(request.headers['content-length'])",
			"request.headers['user-agent'].matches('(?i:bot)/\\\\d')", `request.headers['latin'].matches(R'^caf\xe9$')`, "request.headers['utf'].matches('^..$')",
			"request.path.startsWith('/A') && request.path.endsWith('c') && request.path.contains('%')",
			"int(request.headers['n']) - 2 >= 40 && size(request.path) < 9 && request.path.size() + -1 > 6",
			"'Pz8_'.base64Decode() == '???' && 'YQ=='.base64Decode() == 'a' && 'YQ'.base64Decode() == 'a' && '*'.base64Decode() == ''",
			"'%u002B%2b%zz%4'.urlDecodeUni() == '++%zz%4' && '%u002B'.urlDecode() == '%u002B'", "request.headers['utf'].utf8ToUnicode() == '%u00ac'",
			"request.headers['none'] == 'a' || true", "!(request.headers['none'] == 'a' && false)", "(1 < 2) != false",
		},
		false: {
			"inIpRange(origin.ip, '::/0')", "inIpRange(request.path, '0.0.0.0/0')", "request.path.matches('^b')",
			"request.headers['none'] == ''", "request.headers['none'] != 'a'", "!request.headers['none'].contains('a')",
			"!(request.headers['none'] == 'a' || false)", "request.headers['none'] == 'a' && true", "int(request.path) != 0", "9223372036854775807 + 1 < 0",
		},
	} {
		for _, expression := range expressions {
			if got := load(t, expression).Matches(in); got != want {
				t.Errorf("%s is %t", expression, got)
			}
		}
	}
}

func TestMistakesHaveAPosition(t *testing.T) {
	for expression, want := range map[string]string{
		"origin.ip == ":                           "1:14: Syntax error",
		"true &&\n  request.pth == ''":            `2:3: no attribute is named "request.pth": did you mean request.path?`,
		"request.path":                            "a condition is needed",
		"origin.asn == '1'":                       "1:12: the two sides can't be compared",
		"request.path.matches('(')":               "1:22: error parsing regexp",
		"request.path.matches(request.query)":     "a pattern in quotes",
		"request.path.matches('(abcde){1000}')":   "steps for each byte",
		"request.path.contains()":                 "as in x.contains(y)",
		"request.path.lowr() == ''":               "did you mean lower?",
		"inIpRange(origin.ip, '10.0.0.0/33')":     "1:22: \"10.0.0.0/33\" is not an address",
		"has(request.path)":                       "a header is needed",
		"request.path['a'] == ''":                 "only request.headers",
		"[1].all(x, x > 0)":                       `no function is named "all"`,
		"origin.asn in [1]":                       "no operator in",
		"true ? true : false":                     "no operator ?:",
		"token.recaptcha_action.score > 0.5":      "doesn't support reCAPTCHA",
		"evaluateThreatIntelligence('iplist')":    "doesn't support Google's threat intelligence",
		"evaluatePreconfiguredWaf('sql-stable')":  "did you mean sqli-stable?",
		strings.Repeat("(", 4000) + "true":        "recursion",
		strings.Repeat("true || ", 2000) + "true": "use at most 8192",

		"evaluatePreconfiguredWaf('xss-stable', {'sensitivity': 5})":                                       "1:56: sensitivity 5 is out of range",
		"evaluatePreconfiguredWaf('xss-stable', {'opt_in_rule_ids': ['owasp-crs-v030001-id941100-xss']})":  "needs 'sensitivity': 0",
		"evaluatePreconfiguredExpr('xss-v33-stable', ['owasp-crs-v030001-id941100-xss'])":                  "is not a signature of xss-v33-stable",
		"evaluatePreconfiguredWaf('cve-canary', {'opt_in_rule_ids': ['google-mrs-v202512-id000001-rce']})": "Google's managed rules",
	} {
		if _, err := Compile(expression); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.80s: got %v, want %q", expression, err, want)
		}
	}
}

type bodyText string

func (b bodyText) Start(limit int) []byte { return []byte(b[:min(len(b), limit)]) }

func post(contentType, body string) *Input {
	in := inputOf("POST", "/", "Content-Type: "+contentType)
	in.Body = bodyText(body)
	return in
}

const (
	injection = "1'%20OR%20'1'='1"
	form      = "application/x-www-form-urlencoded"
)

func TestEachKindOfSetFindsItsAttackAndNotAShopper(t *testing.T) {
	t.Parallel()
	get := func(target string, fields ...string) *Input { return inputOf("GET", target, fields...) }
	for set, attack := range map[string]*Input{
		"sqli-v422-stable":             get("/?id=" + injection),
		"xss-v33-stable":               post(form, "text=%3Cscript%3Ealert(1)%3C/script%3E"),
		"lfi-stable":                   get("/?file=../../etc/passwd"),
		"rfi-v33-canary":               get("/?page=http://192.0.2.1/shell.txt"),
		"rce-v422-stable":              get("/?c=;cat%20/etc/passwd"),
		"methodenforcement-v33-stable": inputOf("PUT", "/"),
		"scannerdetection-v422-stable": get("/", "User-Agent: sqlmap/1.0"),
		"protocolattack-v422-stable":   get("/?next=a%0d%0aSet-Cookie:%20a=b"),
		"php-v422-stable":              post("text/plain", "<?php echo 1; ?>"),
		"sessionfixation-v422-stable":  get("/?phpsessid=1"),
		"java-v33-stable":              get("/", "Cookie: a=java.lang.Runtime"),
		"nodejs-v33-stable":            get("/?a=_$$ND_FUNC$$_"),
		"generic-v422-stable":          post("application/json", `{"__proto__": {"admin": true}}`),
		"cve-canary":                   get("/", "X-Version: ${jndi:ldap://a.test/a}"),
	} {
		if !load(t, "evaluatePreconfiguredWaf('"+set+"', {'sensitivity': 1})").Matches(attack) {
			t.Errorf("%s misses its attack", set)
		}
		shopper := get("/shop/shoes?size=9", "User-Agent: Mozilla", "Cookie: cart=12")
		if load(t, "evaluatePreconfiguredWaf('"+set+"')").Matches(shopper) {
			t.Errorf("%s finds %+v in a plain request", set, shopper.Finding)
		}
	}
	for _, set := range waf.Sets() {
		if len(set.Signatures) == 0 {
			t.Errorf("%s is empty", set.Name)
		}
	}
}

func TestTuningSignatures(t *testing.T) {
	t.Parallel()
	const (
		set, id = "sqli-v33-stable", "owasp-crs-v030301-id942100-sqli"
		only    = "evaluatePreconfiguredWaf('" + set + "', {'sensitivity': 0, 'opt_in_rule_ids': ['" + id + "']})"
		low     = "evaluatePreconfiguredWaf('" + set + "', {'sensitivity': 1})"
		inJSON  = `{"n": [1, {"a": null}], "note": "1\u0027 OR \u00271\u0027=\u00271"`
	)
	query := func() *Input { return inputOf("GET", "/?note="+injection) }
	note, anything := []plan.TextPattern{{Text: "note"}}, []plan.TextPattern{{AnyAfter: true}}
	for name, c := range map[string]struct {
		expression string
		exclusion  plan.Exclusion
		in         *Input
		want       bool
	}{
		"opted in":            {only, plan.Exclusion{}, query(), true},
		"opted out":           {"evaluatePreconfiguredWaf('" + set + "', {'sensitivity': 1, 'opt_out_rule_ids': ['" + id + "']})", plan.Exclusion{}, query(), false},
		"left out by Expr":    {"evaluatePreconfiguredExpr('methodenforcement-stable', ['owasp-crs-v030001-id911100-methodenforcement'])", plan.Exclusion{}, inputOf("PUT", "/"), false},
		"below sensitivity":   {low, plan.Exclusion{}, inputOf("GET", "/?a=x;y;z"), false},
		"at sensitivity":      {"evaluatePreconfiguredWaf('" + set + "')", plan.Exclusion{}, inputOf("GET", "/?a=x;y;z"), true},
		"parameter":           {low, plan.Exclusion{Parameters: note}, query(), false},
		"another parameter":   {low, plan.Exclusion{Parameters: note}, inputOf("GET", "/?note=a&notes="+injection), true},
		"by suffix":           {low, plan.Exclusion{Parameters: []plan.TextPattern{{Text: "te", AnyBefore: true}}}, query(), false},
		"for one signature":   {low, plan.Exclusion{Signatures: []string{id}, Parameters: note}, query(), false},
		"for another":         {low, plan.Exclusion{Signatures: []string{"owasp-crs-v030301-id942140-sqli"}, Parameters: note}, query(), true},
		"form":                {low, plan.Exclusion{Parameters: note}, post(form, "note="+injection), false},
		"body and not query":  {low, plan.Exclusion{BodyFields: anything}, query(), true},
		"header":              {only, plan.Exclusion{}, inputOf("GET", "/", "Referer: 1' OR '1'='1"), true},
		"excluded header":     {only, plan.Exclusion{Headers: []plan.TextPattern{{Text: "referer"}}}, inputOf("GET", "/", "Referer: 1' OR '1'='1"), false},
		"cookie":              {only, plan.Exclusion{Cookies: note}, inputOf("GET", "/", "Cookie: note=a; b="+injection), true},
		"excluded cookie":     {only, plan.Exclusion{Cookies: note}, inputOf("GET", "/", "Cookie: b=a; note="+injection), false},
		"path":                {low, plan.Exclusion{}, inputOf("GET", "/sleep(5)"), true},
		"excluded path":       {low, plan.Exclusion{Paths: anything}, inputOf("GET", "/sleep(5)"), false},
		"path and not query":  {low, plan.Exclusion{Paths: anything}, query(), true},
		"JSON":                {only, plan.Exclusion{}, post("Application/JSON; charset=utf-8", inJSON+"}"), true},
		"JSON cut short":      {only, plan.Exclusion{}, post("application/json", inJSON+`, "b": "aa`), true},
		"JSON key twice":      {only, plan.Exclusion{}, post("application/json", `{"a": "b", "a": "1' OR '1'='1", "a": "c"}`), true},
		"after JSON":          {only, plan.Exclusion{}, post("application/json", `{} '1' OR '1'='1`), true},
		"excluded JSON":       {only, plan.Exclusion{BodyFields: note}, post("application/json", inJSON+"}"), false},
		"JSON's own marks":    {"evaluatePreconfiguredWaf('" + set + "')", plan.Exclusion{}, post("application/json", `{"a": [{"b": "c"}, {"b": "d"}]}`), false},
		"after many fields":   {only, plan.Exclusion{}, post(form, strings.Repeat("a.b=1&", 8000)+"b="+injection), true},
		"after many in query": {only, plan.Exclusion{}, inputOf("GET", "/?"+strings.Repeat("a.b=1&", 8000)+"b="+injection), true},
		"in base 64":          {"evaluatePreconfiguredWaf('cve-canary')", plan.Exclusion{}, inputOf("GET", "/?a=JHtqbmRpOmxkYXA6Ly9hfQ"), true},
		"JSON in SQL":         {"evaluatePreconfiguredWaf('json-sqli-canary')", plan.Exclusion{}, inputOf("GET", "/?a=json_extract(b,c)"), true},
	} {
		c.exclusion.Set = set
		if got := load(t, c.expression, c.exclusion).Matches(c.in); got != c.want || c.in.Budget < 0 {
			t.Errorf("%s: got %t, with %+v and a budget of %d", name, got, c.in.Finding, c.in.Budget)
		}
	}
}

func BenchmarkSignatures(b *testing.B) {
	program, err := Compile("evaluatePreconfiguredWaf('sqli-v422-stable', {'sensitivity': 1})")
	if err != nil || program.Load(nil) != nil {
		b.Fatal("the expression doesn't compile")
	}
	for name, input := range map[string]func() *Input{
		"plain":      func() *Input { return inputOf("GET", "/shop/shoes?size=9", "User-Agent: Mozilla", "Cookie: cart=12") },
		"64 KB body": func() *Input { return post("text/plain", strings.Repeat("some words ", 5957)) },
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				program.Matches(input())
			}
		})
	}
}
