package waf

import (
	"encoding/json"
	"slices"
	"strings"

	"turnout/internal/armor/decode"
)

// MostFields bounds the headers, cookies and parameters of a request, since every signature reads each.
const MostFields = 8192

// Message is a request, taken apart for signatures.
type Message struct {
	method, path            string
	headers, cookies, query []field
	body                    []field
	bodyIsJSON              bool
	size                    int // in bytes
}

type field struct {
	name, value string
	// sentName and sent are the name and the whole field before decoding.
	sentName, sent string
	// repeats marks a JSON value whose name an earlier one had. That is no parameter pollution.
	repeats bool
}

// NewMessage starts a message with its request line.
func NewMessage(method, path, query string) *Message {
	return &Message{method: method, path: path, query: splitPairs(query, "&", decodeURL), size: len(path) + len(query)}
}

// AddHeader adds a line of the head.
func (m *Message) AddHeader(name, value string) {
	if m.size += len(name) + len(value); strings.EqualFold(name, "cookie") {
		m.cookies = append(m.cookies, splitPairs(value, ";", strings.TrimSpace)...)
	} else {
		m.headers = append(m.headers, field{name: name, value: value})
	}
}

// SetBody takes a body, or its start. One that is neither a form nor of jsonTypes is a single value.
func (m *Message) SetBody(content, contentType string, jsonTypes []string) {
	m.size += len(content)
	mediaType, _, _ := strings.Cut(contentType, ";")
	switch mediaType = strings.ToLower(strings.TrimSpace(mediaType)); {
	case content == "":
	case mediaType == "application/x-www-form-urlencoded":
		m.body = splitPairs(content, "&", decodeURL)
	case slices.Contains(jsonTypes, mediaType):
		m.body, m.bodyIsJSON = splitJSON(content), true
	default:
		m.body = []field{{value: content, sent: content}}
	}
}

// IsTooLarge reports whether the message has over MostFields, and so can't be inspected.
func (m *Message) IsTooLarge() bool {
	return len(m.headers)+len(m.cookies)+len(m.query)+len(m.body) > MostFields
}

func decodeURL(text string) string { return string(decode.URL(nil, []byte(text))) }

func splitPairs(text, separator string, decoded func(string) string) (fields []field) {
	for pair := range strings.SplitSeq(text, separator) {
		if name, value, _ := strings.Cut(pair, "="); pair != "" && len(fields) <= MostFields {
			fields = append(fields, field{name: decoded(name), value: decoded(value), sentName: name, sent: pair})
		}
	}
	return fields
}

// splitJSON returns each string under its nearest key, and each key once. What
// follows a mistake, or the last whole token of a body that is cut short, is one more value.
func splitJSON(text string) (fields []field) {
	type level struct {
		key                string
		isObject, awaitKey bool
	}
	decoder, seen := json.NewDecoder(strings.NewReader(text)), map[string]bool{}
	decoder.UseNumber()
	for levels := []level{{}}; len(fields) <= MostFields; {
		at, done := &levels[len(levels)-1], decoder.InputOffset()
		token, err := decoder.Token()
		if err != nil {
			if rest := strings.TrimSpace(text[done:]); rest != "" {
				fields = append(fields, field{value: strings.TrimLeft(rest, `:," `)})
			}
			break
		}
		value, isString := token.(string)
		switch {
		case token == json.Delim('}') || token == json.Delim(']'):
			levels = levels[:len(levels)-1]
			continue
		case at.awaitKey:
			at.key, at.awaitKey = value, false
			continue
		case isString && value != "" || !seen[at.key]:
			fields = append(fields, field{name: at.key, value: value, repeats: seen[at.key]})
			seen[at.key] = true
		}
		at.awaitKey = at.isObject
		if opens, ok := token.(json.Delim); ok {
			levels = append(levels, level{at.key, opens == '{', opens == '{'})
		}
	}
	return fields
}
