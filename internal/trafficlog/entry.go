package trafficlog

import (
	"net/netip"
	"strconv"
	"sync"
	"time"
	"unicode/utf16"
	"unicode/utf8"
)

// Entry is a line that is being written. It is all printable ASCII, whatever its texts hold.
// A field whose value is empty, zero or false is left out, as Google does.
type Entry struct {
	log  *Log
	line []byte
}

var entries = sync.Pool{New: func() any { return &Entry{line: make([]byte, 0, 2<<10)} }}

// The severities.
const (
	Info    = "INFO"
	Warning = "WARNING"
	Error   = "ERROR"
)

// Begin starts an entry, and leaves its resource's labels open. Sample or Fail must end it.
func (l *Log) Begin(from *Source, at time.Time, severity string) *Entry {
	e := entries.Get().(*Entry)
	e.log, e.line = l, append(e.line[:0], '{')
	e.Time("timestamp", at)
	e.Text("severity", severity)
	e.key("insertId")
	e.line = append(strconv.AppendUint(append(append(append(e.line, '"'), l.Run...), '-'), l.serial.Add(1), 36), '"', ',')
	e.line = append(e.line, from.fields...)
	return e
}

// Sample adds the entry to those that services ask for.
func (e *Entry) Sample() {
	if l := e.log; e.end(&l.Sampled) {
		l.filling.Raise()
	}
}

// Fail adds the entry to the latest failures.
func (e *Entry) Fail() { e.end(&e.log.Failures) }

func (e *Entry) end(in *Ring) bool {
	defer entries.Put(e)
	e.line = append(e.line, '}', '\n')
	return in.add(e.line)
}

func (e *Entry) key(name string) {
	if last := e.line[len(e.line)-1]; last != '{' && last != '[' && last != ',' {
		e.line = append(e.line, ',')
	}
	if name != "" {
		e.line = append(append(append(e.line, '"'), name...), '"', ':')
	}
}

// Open starts an object. Inside a list its name is empty. A name needs no escaping.
func (e *Entry) Open(name string) {
	e.key(name)
	e.line = append(e.line, '{')
}

// Close ends an object.
func (e *Entry) Close() { e.line = append(e.line, '}') }

// OpenList starts a list.
func (e *Entry) OpenList(name string) {
	e.key(name)
	e.line = append(e.line, '[')
}

// CloseList ends it.
func (e *Entry) CloseList() { e.line = append(e.line, ']') }

// Text adds a field.
func (e *Entry) Text(name, value string) {
	if value != "" {
		e.key(name)
		e.line = append(appendEscaped(append(e.line, '"'), value), '"')
	}
}

// Bytes adds a field whose text is in parts.
func (e *Entry) Bytes(name string, parts ...[]byte) {
	start := len(e.line)
	e.key(name)
	e.line = append(e.line, '"')
	empty := len(e.line)
	for _, part := range parts {
		e.line = appendEscaped(e.line, part)
	}
	if len(e.line) == empty {
		e.line = e.line[:start]
	} else {
		e.line = append(e.line, '"')
	}
}

// Number adds a field, even for 0.
func (e *Entry) Number(name string, n int) {
	e.key(name)
	e.line = strconv.AppendInt(e.line, int64(n), 10)
}

// Fraction adds a finite number.
func (e *Entry) Fraction(name string, n float64) {
	e.key(name)
	e.line = strconv.AppendFloat(e.line, n, 'g', -1, 64)
}

// Size adds a number of 64 bits, which Google's JSON has as text.
func (e *Entry) Size(name string, n int64) {
	if n != 0 {
		e.key(name)
		e.line = append(strconv.AppendInt(append(e.line, '"'), n, 10), '"')
	}
}

// Flag adds a field that is true.
func (e *Entry) Flag(name string, set bool) {
	if set {
		e.key(name)
		e.line = append(e.line, "true"...)
	}
}

// Address adds one that is valid.
func (e *Entry) Address(name string, address netip.Addr) {
	if address.IsValid() {
		e.key(name)
		e.line = append(address.WithZone("").AppendTo(append(e.line, '"')), '"')
	}
}

// AddressAndPort adds one that is valid.
func (e *Entry) AddressAndPort(name string, at netip.AddrPort) {
	if at.IsValid() {
		e.key(name)
		e.line = append(netip.AddrPortFrom(at.Addr().WithZone(""), at.Port()).AppendTo(append(e.line, '"')), '"')
	}
}

// Time adds a time, to the microsecond.
func (e *Entry) Time(name string, at time.Time) {
	e.key(name)
	e.line = at.UTC().AppendFormat(append(e.line, '"'), time.RFC3339) // the one layout that is quick
	e.line = append(appendMicros(e.line[:len(e.line)-1], time.Duration(at.Nanosecond())), 'Z', '"')
}

// Duration adds a length of time, as in "0.001500s".
func (e *Entry) Duration(name string, length time.Duration) {
	e.key(name)
	e.line = strconv.AppendInt(append(e.line, '"'), int64(length/time.Second), 10)
	e.line = append(appendMicros(e.line, length%time.Second), 's', '"')
}

func appendMicros(dst []byte, fraction time.Duration) []byte {
	point := len(dst)
	dst = strconv.AppendInt(dst, 1e6+fraction.Microseconds(), 10)
	dst[point] = '.'
	return dst
}

// LongestText is how many bytes of a value are kept.
const LongestText = 2048

func appendEscaped[Text string | []byte](dst []byte, text Text) []byte {
	text = text[:min(len(text), LongestText)]
	for len(text) > 0 {
		plain := 0
		for plain < len(text) && text[plain] >= ' ' && text[plain] <= '~' && text[plain] != '"' && text[plain] != '\\' {
			plain++
		}
		if dst, text = append(dst, text[:plain]...), text[plain:]; len(text) == 0 {
			break
		}
		r, size := utf8.DecodeRuneInString(string(text[:min(len(text), utf8.UTFMax)]))
		var units [2]uint16
		for _, unit := range utf16.AppendRune(units[:0], r) {
			const digits = "0123456789abcdef"
			dst = append(dst, '\\', 'u', digits[unit>>12], digits[unit>>8&15], digits[unit>>4&15], digits[unit&15])
		}
		text = text[size:]
	}
	return dst
}
