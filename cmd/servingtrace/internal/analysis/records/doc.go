// Package records is the one reader of derived spans. A Reader turns them into a
// Request or a Step each, and hands these to its consumers as they come. The summary
// is one consumer. The Collector, which keeps a whole Recording for reports, is another.
//
// Times are nanoseconds since the epoch, and durations are milliseconds.
package records
