package plan

import (
	"io/fs"
	"net/netip"
	"strings"
	"time"
	"unicode"
)

// Bucket is where a target's objects are. It has a Directory, a Store or a Fault.
type Bucket struct {
	// Name is safe as one segment of a path.
	Name string
	// Directory holds a directory of that name.
	Directory string
	Store     *ObjectStore
	// Fault is why the bucket leads nowhere.
	Fault string

	// MainPage is the object that stands for the folder that it is in, and
	// NotFoundPage the body of a 404. Either may be empty.
	MainPage, NotFoundPage string
	// Timeout limits a whole reply, unless the route sets its own.
	Timeout time.Duration
}

// ObjectStore is an S3-compatible server, which an operator chose.
type ObjectStore struct {
	Scheme, Host string // as in a URL
	// VirtualHosted names a bucket in the host, and not in the path.
	VirtualHosted bool
	Region        string
	// Without a key, requests aren't signed.
	KeyID, Secret string
	// TrustedCA is PEM. Empty means the system's authorities.
	TrustedCA string
	// Servers are the DNS servers to ask. None means the system's.
	Servers []netip.AddrPort
}

// longestObjectName is Cloud Storage's limit, and S3's, in bytes.
const longestObjectName = 1024

// IsObjectName reports whether a name means the same to every file system and
// store: it is UTF-8, with no empty or dot segment, backslash or control character.
func IsObjectName(name string) bool {
	return len(name) <= longestObjectName && name != "." && fs.ValidPath(name) &&
		!strings.ContainsFunc(name, func(r rune) bool { return r == '\\' || unicode.IsControl(r) })
}
