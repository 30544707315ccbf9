package bucket

import (
	"io/fs"
	"net/url"
	"strings"
	"unicode"
)

// longestName is Cloud Storage's limit, and S3's, in bytes.
const longestName = 1024

// IsObjectName reports whether a name means the same to every file system and
// store: it is UTF-8, with no empty or dot segment, backslash or control character.
func IsObjectName(name string) bool {
	return len(name) <= longestName && name != "." && fs.ValidPath(name) &&
		!strings.ContainsFunc(name, func(r rune) bool { return r == '\\' || unicode.IsControl(r) })
}

// decodePath returns the name that a request's path asks for, unchecked. The
// name is "." if the path has an encoded slash, which no route took for one.
func decodePath(path string) (name string, wellFormed bool) {
	path, rooted := strings.CutPrefix(path, "/")
	name, err := url.PathUnescape(path)
	if strings.Count(name, "/") != strings.Count(path, "/") {
		name = "."
	}
	return name, rooted && err == nil
}
