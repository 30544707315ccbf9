package cli

import (
	"cmp"

	"github.com/spf13/cobra"

	"turnout/internal/api"
	"turnout/internal/bucket"
	"turnout/internal/compile"
	"turnout/internal/resource"
)

func bucketTable(t *table, buckets []api.BucketStatus) {
	if len(buckets) == 0 {
		return
	}
	t.row("BACKEND BUCKET", "LOCATION", "STATE", "DETAIL")
	names := labels(buckets, func(b api.BucketStatus) string { return b.ID })
	for i, b := range buckets {
		t.row(names[i], cmp.Or(b.Location, "-"), either(b.Readable, "readable", "unreadable"), b.Problem)
	}
}

// noteUnreadableBuckets looks at directories, and asks no store. It refuses
// nothing, since the files may be for another machine.
func noteUnreadableBuckets(cmd *cobra.Command, set *resource.Set) {
	for r := range set.OfKind(resource.BackendBucket) {
		if config := compile.BucketOf(set, r); config.Directory != "" {
			if err := bucket.CheckDirectory(config); err != nil {
				note(cmd, "on this machine, %v can't be read: %v", r.Key, err)
			}
		}
	}
}
