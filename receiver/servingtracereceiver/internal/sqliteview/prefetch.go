package sqliteview

import "slices"

// A read that the writer overtook is tried again with its pages copied first.
// Copying takes microseconds, so the reader advances even if it is short of CPU
// and SQLite takes longer over a query than the writer does between commits.
const (
	// firstPages of an attempt cover the schema, the way down a table, and its first rows.
	firstPages = 48
	// lastPages of the file hold the rows that are newer than the last attempt.
	lastPages = 16
)

// prefetch copies pages, and the file's last ones, into the view.
func (v *view) prefetch(pages []int64) error {
	last := v.size / v.pageSize
	pages = slices.Clone(pages)
	for page := max(last-lastPages, 0) + 1; page <= last; page++ {
		pages = append(pages, page)
	}
	slices.Sort(pages)
	copies := make([]byte, int64(len(pages))*v.pageSize)
	v.prefetched = make(map[int64][]byte, len(pages))
	for i, page := range slices.Compact(pages) {
		if page > last {
			break
		}
		data := copies[int64(i)*v.pageSize:][:v.pageSize]
		if err := v.readPage(data, (page-1)*v.pageSize); err != nil {
			return err
		}
		v.prefetched[page] = data
	}
	return nil
}

// serve reads for SQLite, and notes which pages it wanted first.
func (v *view) serve(p []byte, offset int64) error {
	page := offset/v.pageSize + 1
	if len(v.wanted) < firstPages && !slices.Contains(v.wanted, page) {
		v.wanted = append(v.wanted, page)
	}
	if data, ok := v.prefetched[page]; ok {
		copy(p, data[offset%v.pageSize:])
		return nil
	}
	return v.readPage(p, offset)
}
