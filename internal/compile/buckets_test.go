package compile_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"cloud.google.com/go/compute/apiv1/computepb"

	"turnout/internal/compile"
	"turnout/internal/control"
	"turnout/internal/plan"
	"turnout/internal/resource"
	"turnout/test/fixture"
)

func bucketSettings(roots, grants string) string {
	return fmt.Sprintf("- {apiVersion: turnout/v1, kind: Settings, spec: {buckets: {roots: [%s], grants: [%s]}}}\n", roots, grants)
}

const (
	diskRoot   = "{name: r, directory: /srv}"
	filesGrant = "{root: r, bucketNames: [files], projects: [default]}"
	onlyBucket = "- {kind: compute#backendBucket, name: files, bucketName: files}\n- {kind: compute#urlMap, name: map, defaultService: files}\n"
)

func servedBucket(state *control.State) *plan.Bucket {
	return state.Plan.Whole().Frontends[0].HTTP.Routes.Default.Targets[0].Bucket
}

func TestWhichProductsTakeABucket(t *testing.T) {
	for _, c := range []struct{ region, rule, takes string }{
		{"", "EXTERNAL", "unset EXTERNAL_MANAGED"},
		{"", "EXTERNAL_MANAGED", "unset EXTERNAL_MANAGED"},
		{"", "INTERNAL_MANAGED", "INTERNAL_MANAGED"},
		{"", "INTERNAL_SELF_MANAGED", ""},
		{"region: local, ", "EXTERNAL_MANAGED", "EXTERNAL_MANAGED"},
		{"region: local, ", "INTERNAL_MANAGED", "INTERNAL_MANAGED"},
	} {
		for _, scheme := range []string{"unset", "EXTERNAL_MANAGED", "INTERNAL_MANAGED"} {
			text := onlyBucket + ruleOf(c.rule)
			if scheme != "unset" {
				text = fixture.Edit(t, text, "bucketName:", "loadBalancingScheme: "+scheme+", bucketName:")
			}
			if text = strings.ReplaceAll(text, "- {", "- {"+c.region); slices.Contains(strings.Fields(c.takes), scheme) {
				fixture.Load(t, text)
			} else if c.takes == "" {
				fixture.Contains(t, fixture.Refusal(t, text), `forwardingRule "r"`, "defaultService is a backendBucket, which the service mesh can't serve")
			} else {
				fixture.Contains(t, fixture.Refusal(t, text), `forwardingRule "r"`, "with loadBalancingScheme "+scheme)
			}
		}
	}
}

func TestWhatARouteToABucketRefuses(t *testing.T) {
	retries := fixture.Edit(t, onlyBucket, "defaultService: files", "defaultService: files, defaultRouteAction: {retryPolicy: {numRetries: 2}}")
	fixture.Load(t, retries)
	for text, want := range map[string]string{
		retries + ruleOf("EXTERNAL_MANAGED"):                                                                                   "defaultRouteAction.retryPolicy is on a route to a backendBucket",
		fixture.Edit(t, onlyBucket, "bucketName: files", "bucketName: ../etc"):                                                 "is not a bucket's name",
		fixture.Edit(t, onlyBucket, "bucketName: files", "bucketName: a, customResponseHeaders: [Content-Length:1]"):           "customResponseHeaders[0]",
		fixture.Edit(t, mapWith("EXTERNAL", doing("service: files")), "tests: []", "tests: [{host: a, path: /x, service: a}]"): `gets backendBucket "files"`,
	} {
		fixture.Contains(t, fixture.Refusal(t, text), want)
	}
}

func TestBadBucketSettings(t *testing.T) {
	store := func(fields string) string { return "{name: r, endpoint: 'https://s3.test', " + fields + "}" }
	for roots, want := range map[string]string{
		"{name: r}": "give one of directory and endpoint", store("directory: /srv"): "give one of directory and endpoint",
		diskRoot + "," + diskRoot: "another root is named", "{name: r, directory: srv}": "not an absolute path",
		"{name: r, directory: /srv/<zone>}": "unknown placeholder", "{name: r, directory: /srv, region: a}": "is a directory, so",
		"{name: r, endpoint: s3.test}": "must be a URL", "{name: r, endpoint: 'https://s3.test/files'}": "must be a URL",
		"{name: r, endpoint: 'https://me:hush@s3.test'}": "must be a URL", "{name: r, endpoint: 'https://s3.test:99999'}": "must be a URL",
		"{name: r, endpoint: 'http://192.0.2.1', virtualHosted: true}": "has an address", "{name: r, endpoint: 'http://s3.test', trustedCa: a}": "is for TLS",
		store("accessKeyId: me"): "secretAccessKey: is required", store("secretAccessKey: hush"): "accessKeyId: is required",
		store("region: a b"): "region: has a space", store("trustedCa: a"): "trustedCa: ",
	} {
		refusal := fixture.Refusal(t, bucketSettings(roots, ""))
		if fixture.Contains(t, refusal, want); strings.Contains(refusal, "hush") {
			t.Errorf("a secret is quoted: %s", refusal)
		}
	}
	for edit, want := range map[[2]string]string{
		{"root: r", "root: s"}: `no root is named "s"`, {"[files]", "['a*b']"}: "is not a bucket's name", {"[default]", "[Shop]"}: "projects[0]",
		{", projects: [default]", ""}: "projects: is required", {"}", ", mainPageSuffix: /index.html}"}: "mainPageSuffix", {"}", ", notFoundPage: ../a}"}: "notFoundPage",
		{"{", "{root: r, bucketNames: ['fi*'], projects: [shop]}, {"}: "covered by an earlier grant",
	} {
		fixture.Contains(t, fixture.Refusal(t, bucketSettings(diskRoot, fixture.Edit(t, filesGrant, edit[0], edit[1]))), want)
	}
}

func TestAStoredSecretStaysWithItsRootAndKey(t *testing.T) {
	const root = "{name: r, endpoint: 'HTTPS://S3.test:443/', accessKeyId: me"
	site := onlyBucket + ruleOf("EXTERNAL")
	state := fixture.Load(t, site+bucketSettings(root+`, secretAccessKey: "hush\n"}`, filesGrant))
	moved := fixture.Apply(t, state, site+bucketSettings("{name: first, endpoint: 'http://[::1]:9000'}, "+root+"}", filesGrant))
	if store := servedBucket(moved.After).Store; store.Secret != "hush" || store.Host != "s3.test" || len(moved.PlanChange.Frontends) > 0 {
		t.Errorf("the store is %+v, after %+v", store, moved.PlanChange)
	}
	_, err := state.Try(fixture.Request(site+bucketSettings(root+"2}", filesGrant)), time.Now())
	fixture.Contains(t, fmt.Sprint(err), "secretAccessKey: is required")
	if store := servedBucket(fixture.Apply(t, state, site+bucketSettings("{name: r, endpoint: 'https://s3.test'}", filesGrant)).After).Store; store.Secret != "" {
		t.Errorf("a root without a key has the secret %q", store.Secret)
	}
}

func TestABucketThatWasStoredUncheckedLeadsNowhereAndBlocksNothing(t *testing.T) {
	set := fixture.Load(t, onlyBucket+ruleOf("EXTERNAL")).Set
	var all []resource.Change
	for _, kind := range resource.Kinds {
		for r := range set.OfKind(kind) {
			r = r.Clone()
			if spec, ok := r.Spec.(*computepb.BackendBucket); ok {
				spec.BucketName = new("../etc")
			}
			all = append(all, resource.Change{Key: r.Key, Resource: r})
		}
	}
	state := control.Empty()
	state.Set = state.Set.With(all)
	state.Plan, _, _ = compile.Empty().Next(state.Set, all)

	request := fixture.Request(strings.Replace(onlyBucket, "bucketName: files", "bucketName: ../etc", 1) + ruleOf("EXTERNAL") +
		bucketSettings(diskRoot, "{root: r, bucketNames: ['*'], projects: ['*']}"))
	outcome, err := state.Try(request, time.Now())
	if err != nil {
		t.Fatal(err)
	}
	if bucket := servedBucket(outcome.After); bucket.Directory != "" || !strings.Contains(bucket.Fault, "is not a bucket's name") {
		t.Errorf("it leads to %+v", bucket)
	}
}
