package steps

// endsWithCall is for a source that records when the scheduler has the result.
type endsWithCall struct{}

func (endsWithCall) finished(_ *Scheduler, step *Step) int64 { return step.Returned }

func (endsWithCall) provisional(*Scheduler) bool { return false }

func (endsWithCall) learn(*Scheduler, *Step) {}

func (endsWithCall) result(_ *Scheduler, step *Step) int64 { return step.Returned }
