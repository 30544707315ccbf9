package bucket

import (
	"net/url"
	"strings"
)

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
