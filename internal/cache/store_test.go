package cache

import (
	"os"
	"testing"
)

func TestTinyBlobsAreBoundedInNumber(t *testing.T) {
	s := New(Options{Memory: 1 << 20, Disk: 4 << 20, Directory: t.TempDir()})
	defer s.Close()
	for serial := range uint64(500) {
		blob, _, err := s.Claim(BlobKey{Serial: serial}, 2)
		if err != nil {
			t.Fatal(err)
		}
		blob.Finish(ErrWhole)
		blob.Release()
	}
	if files, err := os.ReadDir(s.disk.folder.Name()); err != nil || len(files) > 100 {
		t.Errorf("4 MiB hold %d files, error %v", len(files), err)
	}
}
