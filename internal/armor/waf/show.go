package waf

import (
	"slices"
	"strings"

	"github.com/corazawaf/coraza/v3/experimental/plugins/plugintypes"
	"github.com/corazawaf/coraza/v3/types"

	"turnout/internal/plan"
)

// show gives a transaction the message without the values that are excluded. Their names stay.
func (m *Message) show(tx types.Transaction, exclusions []*plan.Exclusion) {
	var hidden plan.Exclusion
	for _, e := range exclusions {
		hidden.Headers, hidden.Cookies = append(hidden.Headers, e.Headers...), append(hidden.Cookies, e.Cookies...)
		hidden.Parameters, hidden.Paths = append(hidden.Parameters, e.Parameters...), append(hidden.Paths, e.Paths...)
		hidden.BodyFields = append(append(hidden.BodyFields, e.BodyFields...), e.Parameters...)
	}
	target := m.path
	if fits(hidden.Paths, target) {
		target = "/"
	}
	if m.query != nil {
		target += "?" + join(m.query, "&", hidden.Parameters)
	}
	tx.ProcessURI(target, m.method, "HTTP/1.1")

	for _, f := range m.headers {
		if fits(hidden.Headers, strings.ToLower(f.name)) {
			f.value = ""
		}
		tx.AddRequestHeader(f.name, f.value)
	}
	if m.cookies != nil && !fits(hidden.Headers, "cookie") {
		tx.AddRequestHeader("Cookie", join(m.cookies, ";", hidden.Cookies))
	}

	for _, f := range m.body {
		if fits(hidden.BodyFields, f.name) {
			f.value = ""
		}
		if f.repeats {
			f.name = ""
		}
		tx.AddPostRequestArgument(f.name, f.value)
	}
	if m.body != nil && !m.bodyIsJSON {
		whole := tx.(plugintypes.TransactionState).Variables().RequestBody()
		whole.(interface{ Set(string) }).Set(join(m.body, "&", hidden.BodyFields))
	}
}

// join returns fields as they were sent, but for the hidden values.
func join(fields []field, separator string, hidden []plan.TextPattern) string {
	parts := make([]string, len(fields))
	for i, f := range fields {
		if parts[i] = f.sent; fits(hidden, f.name) {
			parts[i] = f.sentName
		}
	}
	return strings.Join(parts, separator)
}

func fits(patterns []plan.TextPattern, text string) bool {
	return slices.ContainsFunc(patterns, func(p plan.TextPattern) bool {
		switch {
		case p.AnyBefore && p.AnyAfter:
			return strings.Contains(text, p.Text)
		case p.AnyBefore:
			return strings.HasSuffix(text, p.Text)
		case p.AnyAfter:
			return strings.HasPrefix(text, p.Text)
		}
		return text == p.Text
	})
}
