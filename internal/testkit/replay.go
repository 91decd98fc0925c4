package testkit

import (
	"errors"
	"math"
	"math/rand/v2"
	"time"
)

// Replay writes processes into dir as they were recorded, taking as long. Each
// file is committed at random intervals of up to maxDelay.
func Replay(dir string, processes []Process, random *rand.Rand, maxDelay time.Duration) (err error) {
	type file struct {
		writer *Writer
		rows   []Row
		due    time.Time
	}
	var files []*file
	defer func() {
		for _, f := range files {
			err = errors.Join(err, f.writer.Conn.Close())
		}
	}()
	first := int64(math.MaxInt64)
	for _, p := range processes {
		w, err := p.Create(dir)
		if err != nil {
			return err
		}
		files = append(files, &file{writer: w, rows: p.Rows, due: time.Now()})
		for _, r := range p.Rows {
			first = min(first, r.End)
		}
	}
	for began := time.Now(); ; {
		var next *file
		for _, f := range files {
			if len(f.rows) > 0 && (next == nil || f.due.Before(next.due)) {
				next = f
			}
		}
		if next == nil {
			return nil
		}
		time.Sleep(time.Until(next.due))
		count, now := 0, first+int64(time.Since(began))
		for count < len(next.rows) && next.rows[count].End <= now {
			count++
		}
		if count > 0 {
			if err := next.writer.Append(next.rows[:count]...); err != nil {
				return err
			}
		}
		next.rows, next.due = next.rows[count:], time.Now().Add(time.Duration(1+random.Int64N(int64(maxDelay))))
	}
}
