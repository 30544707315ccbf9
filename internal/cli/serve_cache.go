package cli

import (
	"fmt"
	"math"
	"os"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"turnout/internal/cache"
	"turnout/internal/node"
)

const leastCacheMemory = 4 << 20

// cacheFlags returns what reads them, once the memory limit is known.
func cacheFlags(cmd *cobra.Command, options *node.Options) func() error {
	var memory, disk string
	options.Cache = new(cache.Defaults)
	flags := cmd.Flags()
	flags.StringVar(&memory, "cache-memory", "", "the `size` of the CDN's cache in memory; 0 turns the cache off (default: 256MiB, or an eighth of --memory-limit if that is less)")
	flags.StringVar(&disk, "cache-disk", humanize.IBytes(uint64(cache.Defaults.Disk)), "the `size` of the CDN's cache on disk, for bodies over 256 KiB")
	flags.StringVar(&options.Cache.Directory, "cache-dir", "", "the `directory` for the cache on disk (default: the data directory)")
	return func() (err error) {
		cache, limit := options.Cache, int64(min(options.MemoryLimit, math.MaxInt64))
		if cache.Disk, err = cacheSize("--cache-disk", disk); err != nil {
			return err
		}
		if info, err := os.Stat(cache.Directory); cache.Directory != "" && (err != nil || !info.IsDir()) {
			return fmt.Errorf("--cache-dir %q is not a directory: make it, or leave the flag out", cache.Directory)
		}
		if memory == "" {
			if limit > 0 {
				cache.Memory = min(cache.Memory, limit/8)
			}
			return nil
		}
		switch cache.Memory, err = cacheSize("--cache-memory", memory); {
		case err != nil:
			return err
		case cache.Memory > 0 && cache.Memory < leastCacheMemory:
			return fmt.Errorf("--cache-memory %q: write 0, or a size of %s or more", memory, humanize.IBytes(leastCacheMemory))
		case limit > 0 && cache.Memory > limit/3:
			return fmt.Errorf("--cache-memory %q is over a third of the memory limit (%s), so a full cache would have the node shed requests: lower it, or raise --memory-limit",
				memory, humanize.IBytes(options.MemoryLimit))
		}
		return nil
	}
}

func cacheSize(flag, text string) (int64, error) {
	size, err := humanize.ParseBytes(text)
	if err != nil || size > math.MaxInt64 {
		return 0, fmt.Errorf("%s %q: write a size such as 512MiB, or 0", flag, text)
	}
	return int64(size), nil
}
