package http1

import (
	"bytes"
	"iter"
)

// class is a set of the places in the grammar where a byte may stand.
type class uint8

const (
	inToken  class = 1 << iota // RFC 9110 section 5.6.2
	inValue                    // RFC 9110 section 5.5
	inTarget                   // visible, and not the start of a fragment
	inHost                     // reg-name of RFC 3986 section 3.2.2, without escapes or commas
	inIPv6
	inNumber
)

var classes = func() (table [256]class) {
	const digits, letters = "0123456789", "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
	for c := '!'; c <= 0xff; c++ {
		table[c] = inValue | inTarget
	}
	table[0x7f], table['#'], table[' '], table['\t'] = 0, inValue, inValue, inValue
	for set, members := range map[class]string{
		inToken:  digits + letters + "!#$%&'*+-.^_`|~",
		inHost:   digits + letters + "-._~!$&'()*+;=",
		inIPv6:   digits + "abcdefABCDEF:.",
		inNumber: digits,
	} {
		for _, c := range []byte(members) {
			table[c] |= set
		}
	}
	return table
}()

// span returns the length of the longest prefix of text in the class.
func span(text []byte, set class) int {
	for i, c := range text {
		if classes[c]&set == 0 {
			return i
		}
	}
	return len(text)
}

func all(text []byte, set class) bool { return span(text, set) == len(text) }

func isBlank(c byte) bool { return c == ' ' || c == '\t' }

func trimLeft(text []byte) []byte {
	for len(text) > 0 && isBlank(text[0]) {
		text = text[1:]
	}
	return text
}

func trim(text []byte) []byte {
	text = trimLeft(text)
	for len(text) > 0 && isBlank(text[len(text)-1]) {
		text = text[:len(text)-1]
	}
	return text
}

func lower(c byte) byte {
	if 'A' <= c && c <= 'Z' {
		return c + ('a' - 'A')
	}
	return c
}

// EqualFold compares without regard to ASCII case. Unlike bytes.EqualFold, it
// does not take the Kelvin sign for the "k" of "chunked".
func EqualFold[Text string | []byte](a []byte, b Text) bool {
	if len(a) != len(b) {
		return false
	}
	for i, c := range a {
		if c != b[i] && lower(c) != lower(b[i]) {
			return false
		}
	}
	return true
}

// Elements yields the members of a comma-separated list that has no quoted
// strings (RFC 9110 section 5.6.1).
func Elements(list []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for rest := list; len(rest) > 0; {
			var element []byte
			element, rest, _ = bytes.Cut(rest, []byte{','})
			if element = trim(element); len(element) > 0 && !yield(element) {
				return
			}
		}
	}
}

// AppendLower appends text with its ASCII letters in lower case.
func AppendLower(dst, text []byte) []byte {
	for _, c := range text {
		dst = append(dst, lower(c))
	}
	return dst
}

// parseDecimal accepts digits alone, and few enough that they can't overflow.
func parseDecimal(text []byte) (n int64, ok bool) {
	const maxDigits = 18
	if len(text) == 0 || len(text) > maxDigits || !all(text, inNumber) {
		return 0, false
	}
	for _, c := range text {
		n = n*10 + int64(c-'0')
	}
	return n, true
}

// parseVersion reads HTTP-version (RFC 9112 section 2.3). It returns malformed
// for what is no version at all.
func parseVersion(text []byte, malformed error) (http10 bool, err error) {
	switch {
	case string(text) == "HTTP/1.1":
		return false, nil
	case string(text) == "HTTP/1.0":
		return true, nil
	case bytes.HasPrefix(text, []byte("HTTP/")) && all(text, inTarget):
		return false, errVersion
	default:
		return false, malformed
	}
}
