package state

import (
	"bytes"
	"errors"
	"hash/crc32"
	"os"
	"runtime/debug"
	"time"

	"go.etcd.io/bbolt"
)

// bucketName is that of the file_storage extension's only bucket.
const bucketName = "default"

// check reads the whole file on this goroutine. It leaves what is no damage, such as a
// lock or a missing right, for the extension to report.
func (f stateFile) check() error {
	info, err := os.Stat(string(f))
	if err != nil || info.Size() == 0 {
		return nil //nolint:nilerr // See above.
	}
	db, err := bbolt.Open(string(f), 0, &bbolt.Options{ReadOnly: true, Timeout: 100 * time.Millisecond})
	if _, ofSystem := errors.AsType[*os.PathError](err); ofSystem || isLocked(err) {
		return nil
	}
	if err != nil {
		return Damaged(err.Error())
	}
	defer db.Close()
	return db.View(func(tx *bbolt.Tx) error {
		if tx.Size() > info.Size() {
			return Damaged("its file is cut short")
		}
		if err := checkPages(tx); err != nil {
			return err
		}
		return tx.ForEach(checkBucket)
	})
}

// checkPages bounds what the pages claim, since bbolt counts through that, and allocates it, without a doubt.
// It must come before any cursor, which follows a loop among pages until the memory is gone. Here a loop
// that is not foreseen overflows a small stack, and so ends the start at once.
func checkPages(tx *bbolt.Tx) error {
	defer debug.SetMaxStack(debug.SetMaxStack(32 << 20))
	name := []byte(bucketName)
	if bucket := tx.Bucket(name); bucket != nil && bucket.Root() != 0 && bucket.Bucket(name) != nil {
		return Damaged("its bucket holds itself")
	}
	pageSize, stats := tx.DB().Info().PageSize, tx.Cursor().Bucket().Stats()
	switch {
	case stats.BranchOverflowN+stats.LeafOverflowN > int(tx.Size())/pageSize:
		return Damaged("a page is longer than its file")
	case stats.LeafInuse > stats.LeafAlloc, stats.BranchInuse > stats.BranchAlloc, stats.InlineBucketInuse > pageSize:
		return Damaged("an entry is longer than its page")
	case stats.InlineBucketN > 0 && stats.InlineBucketInuse == 0: // A cursor would take it for its own child.
		return Damaged("its only page is no leaf")
	}
	return nil
}

// checkBucket touches every page, key and value that bbolt's own check or a later write will.
func checkBucket(name []byte, bucket *bbolt.Bucket) error {
	if string(name) != bucketName || bucket == nil {
		return Damaged("its bucket is gone")
	}
	stats := bucket.Stats()
	room := stats.LeafInuse + stats.InlineBucketInuse
	var previous []byte
	return bucket.ForEach(func(key, value []byte) error {
		if room -= len(key) + len(value); room < 0 {
			return Damaged("an entry is longer than its page")
		}
		if bytes.Compare(previous, key) >= 0 || value == nil || !bytes.Equal(bucket.Get(key), value) {
			return Damaged("its keys are out of order")
		}
		crc32.ChecksumIEEE(value) // This faults if it lies outside the file.
		previous = key
		return nil
	})
}
