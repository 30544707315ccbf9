// Package decode has the rule language's changes to text. Each appends its result to dst, and none fails.
package decode

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"strconv"
	"unicode/utf8"
)

// Lower changes only ASCII letters.
func Lower(dst, text []byte) []byte { return flipCase(dst, text, 'A', 'Z') }

// Upper changes only ASCII letters.
func Upper(dst, text []byte) []byte { return flipCase(dst, text, 'a', 'z') }

func flipCase(dst, text []byte, first, last byte) []byte {
	for _, c := range text {
		if first <= c && c <= last {
			c ^= 'a' - 'A'
		}
		dst = append(dst, c)
	}
	return dst
}

// Base64 takes either alphabet, with or without padding. It adds nothing if the text is invalid.
func Base64(dst, text []byte) []byte {
	start := len(dst)
	for _, c := range bytes.TrimRight(text, "=") {
		switch c {
		case '-':
			c = '+'
		case '_':
			c = '/'
		}
		dst = append(dst, c)
	}
	end := len(dst)
	dst, err := base64.RawStdEncoding.AppendDecode(dst, dst[start:end])
	if err != nil {
		return dst[:start]
	}
	return append(dst[:start], dst[end:]...)
}

// URL decodes %XX and +, and leaves an invalid escape as it is.
func URL(dst, text []byte) []byte { return unescape(dst, text, false) }

// URLWithUnicode also decodes %uXXXX, into UTF-8.
func URLWithUnicode(dst, text []byte) []byte { return unescape(dst, text, true) }

func unescape(dst, text []byte, withUnicode bool) []byte {
	var code [2]byte
	isHex := func(from, to int) bool {
		if to > len(text) {
			return false
		}
		_, err := hex.Decode(code[:], text[from:to])
		return err == nil
	}
	for len(text) > 0 {
		switch c := text[0]; {
		case c == '+':
			dst, text = append(dst, ' '), text[1:]
		case c == '%' && isHex(1, 3):
			dst, text = append(dst, code[0]), text[3:]
		case c == '%' && withUnicode && isHex(2, 6) && (text[1] == 'u' || text[1] == 'U'):
			dst, text = utf8.AppendRune(dst, rune(code[0])<<8|rune(code[1])), text[6:]
		default:
			dst, text = append(dst, c), text[1:]
		}
	}
	return dst
}

// UTF8ToUnicode writes each character beyond ASCII as %uxxxx, and leaves invalid bytes as they are.
func UTF8ToUnicode(dst, text []byte) []byte {
	for len(text) > 0 {
		r, size := utf8.DecodeRune(text)
		if size == 1 {
			dst = append(dst, text[0])
		} else {
			dst = append(dst, "%u"...)
			for place := rune(0x1000); place > r; place >>= 4 {
				dst = append(dst, '0')
			}
			dst = strconv.AppendInt(dst, int64(r), 16)
		}
		text = text[size:]
	}
	return dst
}

// Latin1 makes a character of each byte, so that a pattern of Go's matches bytes.
func Latin1(dst, text []byte) []byte {
	for _, c := range text {
		dst = utf8.AppendRune(dst, rune(c))
	}
	return dst
}
