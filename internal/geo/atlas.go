// Package geo says where addresses are, from files in MaxMind's format.
package geo

import (
	"net/netip"
	"strconv"
	"sync/atomic"
	"unicode"

	"github.com/oschwald/maxminddb-golang/v2"
	"golang.org/x/text/unicode/norm"
)

// Atlas answers from the first of its databases that knows. A nil one knows nothing.
type Atlas struct {
	databases atomic.Pointer[[]*maxminddb.Reader]
}

// The places of facts in a record.
var (
	regionPath      = []any{"country", "iso_code"}
	subdivisionPath = []any{"subdivisions", 0, "iso_code"}
	cityPath        = []any{"city", "names", "en"}
	latitudePath    = []any{"location", "latitude"}
	longitudePath   = []any{"location", "longitude"}
	asnPath         = []any{"autonomous_system_number"}
)

func find[T comparable](a *Atlas, address netip.Addr, path []any) (none T) {
	if a == nil || a.databases.Load() == nil {
		return none
	}
	for _, database := range *a.databases.Load() {
		var value T
		if database.Lookup(address.Unmap()).DecodePath(&value, path...) == nil && value != none {
			return value
		}
	}
	return none
}

// Region returns an ISO 3166-1 code such as "NZ", or "".
func (a *Atlas) Region(address netip.Addr) string { return find[string](a, address, regionPath) }

// ASN returns the number of the autonomous system, or 0.
func (a *Atlas) ASN(address netip.Addr) uint32 { return find[uint32](a, address, asnPath) }

// AppendSubdivision adds a CLDR id such as "USCA", if one is known.
func (a *Atlas) AppendSubdivision(dst []byte, address netip.Addr) []byte {
	if code := find[string](a, address, subdivisionPath); code != "" {
		return append(append(dst, a.Region(address)...), code...)
	}
	return dst
}

// AppendCity adds the English name, without accents or anything else outside ASCII.
func (a *Atlas) AppendCity(dst []byte, address netip.Addr) []byte {
	for _, c := range []byte(norm.NFKD.String(find[string](a, address, cityPath))) {
		if c <= unicode.MaxASCII {
			dst = append(dst, c)
		}
	}
	return dst
}

// AppendCoordinates adds "latitude,longitude", if they are known.
func (a *Atlas) AppendCoordinates(dst []byte, address netip.Addr) []byte {
	latitude, longitude := find[float64](a, address, latitudePath), find[float64](a, address, longitudePath)
	if latitude == 0 && longitude == 0 {
		return dst
	}
	return strconv.AppendFloat(append(strconv.AppendFloat(dst, latitude, 'f', 6, 64), ','), longitude, 'f', 6, 64)
}
