package compile

import (
	"cmp"
	"fmt"
	"net/netip"
	"net/url"
	"path"
	"slices"
	"strings"

	"turnout/internal/plan"
	"turnout/internal/resource"
	"turnout/internal/resource/turnoutpb"
	"turnout/internal/urlmask"
)

// Only the Settings say where a bucket's name leads, so only an operator aims one.

const (
	// projectMark in a root's directory gives each project a directory of its own.
	projectMark = "<project>"
	// defaultStoreRegion is what stores without regions expect in a signature.
	defaultStoreRegion = "us-east-1"
)

// locateBucket says the same of a bucket that is another project's as of one that is nobody's.
func locateBucket(settings *turnoutpb.Settings_Spec, project, name string) *plan.Bucket {
	grant, root := grantOf(settings.GetBuckets(), name)
	if root == nil || !slices.Contains(grant.Projects, project) && !slices.Contains(grant.Projects, "*") {
		return &plan.Bucket{Fault: fmt.Sprintf("no root has bucket %q for project %q, so its requests fail: have the operator add a grant to the Settings' buckets", name, project)}
	}
	located := &plan.Bucket{
		Name: name, Directory: strings.ReplaceAll(root.GetDirectory(), projectMark, project),
		MainPage: grant.GetMainPageSuffix(), NotFoundPage: grant.GetNotFoundPage(), Timeout: bucketTimeout,
	}
	if at := storeEndpoint(root.GetEndpoint()); at != nil {
		located.Store = &plan.ObjectStore{
			Scheme: at.Scheme, Host: at.Host, VirtualHosted: root.GetVirtualHosted(), Region: cmp.Or(root.GetRegion(), defaultStoreRegion),
			KeyID: root.GetAccessKeyId(), Secret: strings.TrimSpace(root.GetSecretAccessKey()), TrustedCA: root.GetTrustedCa(), Servers: (&unit{}).dnsServers(settings),
		}
	}
	return located
}

// grantOf returns the first grant that has a name, and its root. Either may be nil.
func grantOf(spec *turnoutpb.Buckets, name string) (*turnoutpb.Buckets_Grant, *turnoutpb.Buckets_Root) {
	for _, grant := range spec.GetGrants() {
		if slices.ContainsFunc(grant.BucketNames, func(pattern string) bool { return coversBucket(pattern, name) }) {
			return grant, rootNamed(spec, grant.GetRoot())
		}
	}
	return nil, nil
}

func coversBucket(pattern, name string) bool {
	prefix, open := strings.CutSuffix(pattern, "*")
	return pattern == name || open && strings.HasPrefix(name, prefix)
}

func rootNamed(spec *turnoutpb.Buckets, name string) *turnoutpb.Buckets_Root {
	for _, root := range spec.Roots {
		if root.GetName() == name {
			return root
		}
	}
	return nil
}

// storeEndpoint returns nil unless text is a scheme and a host. It drops the scheme's own port, as signatures do.
func storeEndpoint(text string) *url.URL {
	at, err := url.Parse(text)
	if err != nil || at.Scheme != "http" && at.Scheme != "https" || !strings.EqualFold(strings.TrimSuffix(text, "/"), at.Scheme+"://"+at.Host) {
		return nil
	}
	at.Host = strings.TrimSuffix(strings.ToLower(at.Host), map[string]string{"http": ":80", "https": ":443"}[at.Scheme])
	_, err = netip.ParseAddr(at.Hostname())
	if _, port := splitPort(at.Host); err != nil && !urlmask.IsHostName(at.Hostname()) || port == 0 && at.Port() != "" {
		return nil
	}
	return at
}

func (u *unit) checkBuckets(spec *turnoutpb.Buckets) {
	for i, root := range spec.GetRoots() {
		field := item("spec.buckets.roots", i)
		if err := resource.CheckName(root.GetName()); err != nil {
			u.Refuse(field+".name", "%v", err)
		} else if rootNamed(spec, root.GetName()) != root {
			u.Refuse(field+".name", "another root is named %q: rename one", root.GetName())
		}
		switch {
		case (root.Directory == nil) == (root.Endpoint == nil):
			u.Refuse(field, "is a directory or an S3-compatible store: give one of directory and endpoint")
		case root.Directory != nil:
			u.checkDirectoryRoot(field, root)
		default:
			u.checkStoreRoot(field, root)
		}
	}
	for i := range spec.GetGrants() {
		u.checkGrant(spec, i)
	}
}

func (u *unit) checkDirectoryRoot(field string, root *turnoutpb.Buckets_Root) {
	switch directory := root.GetDirectory(); {
	case !path.IsAbs(directory) || strings.ContainsFunc(directory, func(r rune) bool { return r < ' ' }):
		u.Refuse(field+".directory", "%.200q is not an absolute path: write one such as /srv/buckets", directory)
	case strings.ContainsAny(strings.ReplaceAll(directory, projectMark, ""), "<>"):
		u.Refuse(field+".directory", "%.200q has an unknown placeholder: use only %s", directory, projectMark)
	}
	if root.Region != nil || root.AccessKeyId != nil || root.SecretAccessKey != nil || root.TrustedCa != nil || root.GetVirtualHosted() {
		u.Refuse(field, "is a directory, so it has no region, key, trustedCa or virtualHosted: remove them")
	}
}

func (u *unit) checkStoreRoot(field string, root *turnoutpb.Buckets_Root) {
	at := storeEndpoint(root.GetEndpoint())
	if at == nil { // which isn't quoted, since it may hold a password
		u.Refuse(field+".endpoint", "must be a URL such as https://s3.example.com:9000, with no user, bucket or query")
		return
	}
	if _, err := netip.ParseAddr(at.Hostname()); err == nil && root.GetVirtualHosted() {
		u.Refuse(field+".virtualHosted", "puts the bucket before the endpoint's name, and this endpoint has an address: remove it")
	}
	for _, part := range []located[string]{locate(".region", root.GetRegion()), locate(".accessKeyId", root.GetAccessKeyId())} {
		if !isVisibleASCII(part.value) || strings.ContainsAny(part.value, "/,") {
			u.Refuse(field+part.field, "has a space, a slash, a comma or another character that a signature can't: correct it")
		}
	}
	switch hasSecret := strings.TrimSpace(root.GetSecretAccessKey()) != ""; {
	case root.AccessKeyId != nil && !hasSecret:
		u.Refuse(field+".secretAccessKey", "is required with accessKeyId, and a stored one is kept only while that and the root's name stay the same: add it")
	case root.AccessKeyId == nil && hasSecret:
		u.Refuse(field+".accessKeyId", "is required with secretAccessKey: add it")
	}
	if root.TrustedCa != nil && at.Scheme != "https" {
		u.Refuse(field+".trustedCa", "is for TLS: remove it, or start the endpoint with https://")
	} else {
		u.checkTrustedCA(field+".trustedCa", root.TrustedCa)
	}
}

func (u *unit) checkGrant(spec *turnoutpb.Buckets, at int) {
	grant, field := spec.Grants[at], item("spec.buckets.grants", at)
	if rootNamed(spec, grant.GetRoot()) == nil {
		u.Refuse(field+".root", "no root is named %.80q: add it to spec.buckets.roots", grant.GetRoot())
	}
	for i, pattern := range grant.BucketNames {
		sample := pattern
		if prefix, open := strings.CutSuffix(pattern, "*"); open {
			sample = prefix + "a"
		}
		if !isBucketName(sample) {
			u.Refuse(item(field+".bucketNames", i), "%.80q is not a bucket's name: write one such as shop-pictures, or its start and then *", pattern)
		} else if first, _ := grantOf(spec, pattern); first != grant {
			u.Refuse(item(field+".bucketNames", i), "%q is covered by an earlier grant, which decides: merge the two, or put this one first", pattern)
		}
	}
	for i, project := range grant.Projects {
		if err := resource.CheckName(project); err != nil && project != "*" {
			u.Refuse(item(field+".projects", i), "%v", err)
		}
	}
	if page := grant.GetMainPageSuffix(); page != "" && !plan.IsObjectName(page) {
		u.Refuse(field+".mainPageSuffix", "%.80q is not an object's name: write one such as index.html, with no / before it", page)
	}
	if page := grant.GetNotFoundPage(); page != "" && !plan.IsObjectName(page) {
		u.Refuse(field+".notFoundPage", "%.80q is not an object's name: write one such as errors/404.html, with no / before it", page)
	}
}
